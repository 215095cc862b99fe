"""Compiling and caching, where files, signals and forks go wrong."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numba
import numpy as np
import pytest
from llvmlite.binding import ffi

from gpukmeans import KMeans, progress
from gpukmeans.backends import deferral
from gpukmeans.backends.cpu.jit import kernel

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and forks")


def double(cells):
    return 2 * cells[0]


def compilations(dtype=np.float64):
    """How often a kernel that is new to this process has to be compiled."""
    events = []
    with progress.follow(events.append):
        assert kernel(double)(np.full(1, 3, dtype)) == 6
    return sum(event.stage == "compiling" for event in events)


def python(script, **environment):
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path}\n{script}"]
    finished = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    numba.config.reload_config()
    yield lambda: sorted(path for path in tmp_path.rglob("*") if path.is_file())
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda b: b[: len(b) // 2], lambda b: b[:1024] + bytes(1024) + b[2048:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_again_once(cache, damage):
    assert [compilations(), compilations()] == [1, 0]
    (file,) = cache()
    file.write_bytes(damage(file.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_one_kernels_code_never_passes_for_anothers(cache):
    compilations(np.float32), compilations(np.float64)
    first, second = cache()
    second.write_bytes(first.read_bytes())
    assert compilations(np.float32) + compilations(np.float64) == 1


def test_each_cpu_has_its_own_file(cache, monkeypatch):
    compilations()
    with monkeypatch.context() as elsewhere:
        codegen = type(kernel(double).targetctx.codegen())
        elsewhere.setattr(codegen, "magic_tuple", lambda _: ("x86_64", "another", ""))
        assert compilations() == 1
    assert (compilations(), len(cache())) == (0, 2)


def test_what_earlier_releases_left_is_removed(cache):
    compilations()
    (current,) = cache()
    names = "old.kernel", "old.wanted", "foreign.pyc", "recent.kernel"
    *aged, recent = others = [current.with_name(name) for name in names]
    recent.touch()
    for path in current, *aged:
        path.touch()
        os.utime(path, (0, 0))
    compilations(np.float32)
    assert [path.exists() for path in (current, *others)] == [True, False, False, True, True]


def test_a_full_disk_costs_only_the_caching(cache, monkeypatch):
    def write_bytes(path, _):
        path.touch()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    assert (compilations(), cache()) == (1, [])


def test_a_kernel_that_may_not_be_compiled_can_still_be_loaded(cache):
    token = deferral.may_compile.set(False)
    try:
        with pytest.raises(deferral.NotCompiled):
            compilations()
        deferral.may_compile.set(True)
        compilations()
        deferral.may_compile.set(False)
        assert compilations() == 0
    finally:
        deferral.may_compile.reset(token)


@posix_only
def test_ctrl_c_waits_for_the_kernel_and_is_not_lost(cache):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        interrupting = progress.follow(lambda _: signal.raise_signal(signal.SIGINT))
        with interrupting, pytest.raises(KeyboardInterrupt):
            compilations()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert compilations() == 0


def compile_a_kernel(began):
    with progress.follow(lambda _: began.set()):
        compilations()


def use_llvm(began):
    """As the collector does, when it frees what a compilation has left."""
    with ffi.lib._lock:
        began.set()
        time.sleep(0.2)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("work", [compile_a_kernel, use_llvm])
def test_a_child_forked_during_a_compilation_can_compile(cache, work):
    began = threading.Event()
    (thread := threading.Thread(target=work, args=[began])).start()
    began.wait()
    child = multiprocessing.get_context("fork").Process(target=compilations, args=[np.int32])
    child.start()
    thread.join()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


FIT = """
import numpy as np, gpukmeans
X = np.random.default_rng(0).normal(size=(200, 4))
fit = lambda: print(gpukmeans.KMeans(3, random_state=0).fit(X).inertia_)
"""


@pytest.fixture
def inertia():
    """It also fills the cache."""
    X = np.random.default_rng(0).normal(size=(200, 4))
    return f"{KMeans(3, random_state=0).fit(X).inertia_}\n"


@posix_only
def test_ctrl_c_while_numba_is_imported_spoils_no_later_fit(inertia):
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numba.core.types.npytypes":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
try:
    fit()
except KeyboardInterrupt:
    print("stopped")
fit()
assert "numba" in sys.modules and "scipy.linalg" not in sys.modules, "Loading needs no compiler."
"""
    assert python(FIT + script) == f"stopped\n{inertia}"


def test_a_small_script_imports_no_numba(inertia):
    assert python(FIT + "fit(); assert 'numba' not in sys.modules", GPUKMEANS_CPU="") == inertia


def test_without_numbas_compiler_everything_runs_in_numpy(inertia):
    grey = "print(gpukmeans.segment(np.array([[0, 2, 10, 12]], np.uint8), 2).palette)"
    assert python(f"{FIT}fit(); {grey}", NUMBA_DISABLE_JIT="1") == f"{inertia}[ 1 11]\n"
