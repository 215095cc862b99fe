"""Time gpukmeans beside its peers, and give the quality of each answer."""

import argparse
import os
import re
import sys
from pathlib import Path

from bench import report, results

# Nothing holds intelex's or SuperKMeans's own kernels to AVX2, but these hold the BLAS under them.
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "AVX2",  # For builds with a library for each level.
    "FAISS_SIMD_LEVEL": "AVX2",  # For builds that choose as they run.
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
}


def main() -> None:
    options = _parse()
    baseline = results.read([options.baseline]) if options.baseline else None
    found = results.read(options.report) if options.report else _measure(options)
    report.print_report(found)
    if options.plot:
        from bench.plot import plot_indexes  # It loads NumPy, which must wait for --avx2.

        plot_indexes(found, options.plot)
    if baseline:
        report.print_changes(found, baseline)
    sys.exit(any(row.ours.problem for row in found.rows))


def _measure(options: argparse.Namespace) -> results.Results:
    if options.avx2:
        os.environ.update(_AVX2)
    # `python -m` puts the working folder first, where it would hide a checkout on PYTHONPATH.
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:] = [str(Path(each).resolve()) for each in sys.path]  # Jobs run in another folder.
    # The libraries read those settings as they load, so they are imported only now.
    from bench import cases, running

    chosen = cases.select(options.quick, options.only, options.sets, options.fashion)
    if not chosen:
        sys.exit("No row matches. `--only . --list` prints every name.")
    if options.list:
        print(*(case.name for case in chosen), sep="\n")
        sys.exit()
    if options.samples:
        chosen = [case.shrunk(options.samples) for case in chosen]

    found = results.Results(running.describe_machine(options.device, options.avx2), [])
    for row in running.run(chosen, options.device, options.seconds, with_peers=not options.ours):
        found.rows.append(row)
        print(f"[{len(found.rows)}/{len(chosen)}] {report.line(row)}", file=sys.stderr)
        if options.json:
            results.write(found, options.json)  # An interrupted run keeps its finished rows.
    return found


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="only the main rows")
    add("--only", type=re.compile, metavar="PATTERN", help="rows whose names match, long ones too")
    add("--list", action="store_true", help="print the rows' names and stop")
    add("--ours", action="store_true", help="time gpukmeans alone")
    add("--avx2", action="store_true", help="hold every library to AVX2, on an AVX-512 machine")
    add("--device", default="cpu", help="where gpukmeans runs (default: cpu)")
    add("--seconds", type=float, default=0.3, help="how long a peer repeats a row (default: 0.3)")
    add("-n", "--samples", type=int, help="shrink the data to this many rows, for a trial")
    add("--sets", type=_existing, metavar="FOLDER", help="standard sets, as .npz files of X and y")
    add(
        "--fashion",
        type=_existing,
        default=Path("/usr/share/datasets/fashion-mnist"),
        metavar="FOLDER",
        help="Fashion-MNIST's IDX files (default: where Debian's dataset-fashion-mnist puts them)",
    )
    add("--json", type=lambda text: Path(text).resolve(), metavar="FILE", help="save the results")
    add("--report", type=_existing, nargs="+", metavar="FILE", help="print saved results instead")
    add("--plot", type=Path, metavar="FILE", help="draw cost against time for the index rows")
    add("--baseline", type=_existing, metavar="FILE", help="compare ours with saved results")
    return parser.parse_args()


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


if __name__ == "__main__":
    main()
