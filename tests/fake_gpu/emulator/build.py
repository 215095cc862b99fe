"""Compiles a kernel with g++ into a library, cached by content."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from tests.fake_gpu.errors import CompileException
from tests.fake_gpu.requirements import require_emulator

HERE = Path(__file__).parent
COMMON_FLAGS = ("-std=c++17", "-fPIC", "-fno-strict-aliasing", "-ffp-contract=off", "-w")
KERNEL_FLAGS = (
    "-O1",
    "-g1",
    "-fvisibility-inlines-hidden",
    "-fno-gnu-unique",
    "-fno-exceptions",
    "-fno-builtin",
    "-fsanitize=thread,alignment,bounds,signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize=shift-exponent",
    "--param=tsan-instrument-func-entry-exit=0",
)

NESTED_TEXT = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
ALIGNMENT = rf"(?:__align__|alignas)\s*\({NESTED_TEXT}\)"
SHARED = re.compile(rf"((?:(?:extern|static|volatile|{ALIGNMENT})\s+)*)\b__shared__\b([^;]*);")
LAUNCH_BOUNDS = re.compile(rf"__launch_bounds__\s*\(({NESTED_TEXT})\)([^{{;]*)\{{")


def build_kernel(source: str, name: str, options: tuple[str, ...], arch: int, c_name: bool) -> Path:
    """The library whose `entry` describes kernel `name`, which may be a template instance."""
    runtime = build_runtime()
    text = _translate(source, options, arch) + '\n#line 1 "entry"\n'
    if c_name:  # fails unless the kernel has C linkage, as the driver's look-up would
        text += f'extern "C" decltype({name}) {name};\n'
    text += f'extern "C" const emu::Entry entry = emu::describe<{name}>({name});\n'

    def compile_into(library: Path) -> None:
        # Linked in a second step, or g++ would add the real sanitizer libraries.
        code = library.with_suffix(".o")
        prelude = ("-include", HERE / "include" / "cuda.h", f"-D__CUDA_ARCH__={arch}0")
        _gxx(*COMMON_FLAGS, *KERNEL_FLAGS, *prelude, "-c", "-xc++", "-", "-o", code, stdin=text)
        _gxx("-shared", "-Wl,-Bsymbolic,--no-undefined", code, runtime, "-o", library)

    headers = _read(*sorted(HERE.glob("include/*")))
    return _cached(f"{runtime}{KERNEL_FLAGS}{arch}{headers}{text}", compile_into)


@functools.cache
def build_runtime() -> Path:
    require_emulator()
    # One translation unit lets the checks inline into the hooks.
    text = "".join(f'#include "{path}"\n' for path in sorted(HERE.glob("runtime/*.cpp")))
    flags = (*COMMON_FLAGS, "-O2", "-shared", "-fno-semantic-interposition", "-fcf-protection=none")
    sources = _read(HERE / "include" / "emulator.h", *sorted(HERE.glob("runtime/*")))
    return _cached(
        f"{_gxx('--version')}{flags}{sources}",
        lambda library: _gxx(*flags, "-xc++", "-", "-o", library, stdin=text),
    )


@functools.cache
def _translate(source: str, options: tuple[str, ...], arch: int) -> str:
    """Expand macros, then rewrite the two constructs that no macro can express."""
    macros = [option for option in options if option.startswith(("-D", "-U", "-I"))]
    macros += ["-DCUDA_EMULATOR", "-D__CUDACC__", "-D__CUDACC_RTC__", f"-D__CUDA_ARCH__={arch}0"]
    numbered = f'#line 1 "kernel.cu"\n{source}'
    text = _gxx("-E", "-std=c++17", "-nostdinc", *macros, "-xc++", "-", stdin=numbered)
    text = LAUNCH_BOUNDS.sub(r"\2{ emu::launch_bounds(\1);", text)
    return SHARED.sub(_bind_shared, text)


def _bind_shared(match: re.Match[str]) -> str:
    """Turn a __shared__ declaration into references to memory that the runtime watches."""
    declaration = re.sub(r"\b(extern|static)\b", "", match[1] + match[2])
    declarators = re.sub(rf"{ALIGNMENT}|\[[^\]]*\]", "", declaration)
    declarators = re.sub(r"<.*>", " ", declarators, flags=re.DOTALL)
    names = [re.findall(r"\w+", declarator)[-1] for declarator in declarators.split(",")]
    holder = f"shared_{match.start()}"
    if "extern" in match[1]:
        array = f"decltype({holder}::{names[0]})"
        return (
            f"struct {holder} {{ char first; {declaration}; }};"
            f"auto* const {names[0]} = (std::decay_t<{array}>)emu::dynamic_shared();"
        )
    text = f"struct {holder} {{ {declaration}; }}; static char {holder}_keys[{len(names)}];"
    for index, name in enumerate(names):
        member = f"{holder}::{name}"
        text += (
            f"auto& {name} = *(decltype({member})*)emu::static_shared("
            f'{holder}_keys + {index}, "{name}", sizeof({member}), __alignof__({member}));'
        )
    return text


def _cached(key: str, compile_into) -> Path:
    cache = Path(tempfile.gettempdir()) / f"gpukmeans-emulator-{os.getuid()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    if cache.stat().st_uid != os.getuid():
        raise PermissionError(f"{cache} belongs to another user, so its libraries are not loaded")
    library = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.so"
    if not library.exists():
        # Renamed into place, so that another test process never loads half a file.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch) / library.name
            compile_into(draft)
            draft.replace(library)
    return library


def _read(*paths: Path) -> str:
    return "".join(path.read_text() for path in paths)


def _gxx(*arguments: str | Path, stdin: str = "") -> str:
    result = subprocess.run(["g++", *arguments], input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise CompileException(result.stderr)
    return result.stdout
