"""The instruction set that each library uses, and the variables that hold it to AVX2."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bench.measure import print_table
from bench.peers import MISSING

_BLAS_OVERRIDES = ("OPENBLAS_", "GOTO_", "GOTOBLAS_")
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "AVX2",  # For builds with a library for each level.
    "FAISS_SIMD_LEVEL": "AVX2",  # For builds that choose as they run.
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
}


def has_avx2() -> bool:
    return bool({"AVX2", "X86_V3"} & set(_numpy_features()))


def environment(avx2: bool) -> dict[str, str]:
    kept = {name: text for name, text in os.environ.items() if not name.startswith(_BLAS_OVERRIDES)}
    if not avx2:
        return kept
    wider = [name for name in _numpy_features() if name.startswith(("AVX512", "X86_V4"))]
    return kept | _AVX2 | {"NPY_DISABLE_CPU_FEATURES": " ".join(wider)}


def print_reports() -> None:
    from numba.core.registry import cpu_target
    from threadpoolctl import threadpool_info

    _, processor, features = cpu_target.target_context.codegen().magic_tuple()
    vectors = [name[1:] for name in features.split(",") if name.startswith(("+avx", "+neon"))]
    reports = {
        "gpukmeans (Numba)": f"{processor}: {' '.join(vectors)}",
        "NumPy": " ".join(_numpy_features()),
    }
    if find_spec("faiss"):
        import faiss

        reports["faiss"] = faiss.get_compile_options()
    if find_spec("cv2"):
        import cv2

        usable = [name for name in cv2.getCPUFeaturesLine().split() if not name.endswith("?")]
        reports["OpenCV"] = " ".join(usable).replace("*", "")
    if find_spec("sklearnex"):
        reports["intelex"] = "nothing; a variable holds its MKL, but none holds its own kernels"
    if find_spec("superkmeans"):
        import superkmeans  # noqa: F401  It loads its own OpenBLAS.

        reports["SuperKMeans"] = "nothing; a variable holds its BLAS, but none its own kernels"
    for pool in threadpool_info():
        if "architecture" in pool:
            path = Path(pool["filepath"])
            reports[f"{path.parent.name}/{path.name}"] = pool["architecture"]
    reports |= dict.fromkeys(MISSING, "not installed")
    print_table("Instructions", [{"Library": name, "Reports": it} for name, it in reports.items()])


def _numpy_features() -> list[str]:
    features = np.show_config("dicts")["SIMD Extensions"]
    return [*features.get("baseline", []), *features.get("found", [])]
