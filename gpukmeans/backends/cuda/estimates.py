"""Whether a job on host rows would be quicker on a GPU.

The figures are rough, and lean towards the CPU. A wrong one costs time, and never changes a result.
"""

import os
from contextlib import suppress
from pathlib import Path

from gpukmeans.backends.cuda import driver
from gpukmeans.backends.cuda.driver import Card
from gpukmeans.backends.cuda.faults import SWITCH, usable_card
from gpukmeans.backends.threads import thread_count
from gpukmeans.core.arrays import Array
from gpukmeans.errors import DeviceError

_COLD_SECONDS, _WARM_SECONDS = 1.0, 0.005
_COMPILING_KERNELS, _COMPILING_ARRAY_CODE = 3.0, 6.0
_UPLOAD_BYTES_A_SECOND = 8e9
_THREAD_TERMS_A_SECOND = 3e10

# The terms a second of one multiprocessor: in the tuned kernels, and in float64 array code.
_DATA_CENTER_RATES, _OTHER_RATES = (2e11, 8e9), (5e10, 3e8)
_BEST_CARD = Card(0, "", 90, 132)

_finished: set[str] = set()


def would_gain(rows: Array, work: float, in_kernels: bool) -> bool:
    """Whether there seems to be a GPU, and the job would repay starting and loading it."""
    in_kernels &= os.environ.get(SWITCH) != "plain"
    start = _WARM_SECONDS if _finished else _COLD_SECONDS
    fixed = start + rows.nbytes / _UPLOAD_BYTES_A_SECOND
    if fixed >= (on_one_thread := work / _THREAD_TERMS_A_SECOND):
        return False
    if not _is_compiled(_kind(rows, in_kernels)):
        fixed += _COMPILING_KERNELS if in_kernels else _COMPILING_ARRAY_CODE

    def gains_on(card: Card) -> bool:
        return fixed + work / _rate(card, in_kernels) < on_one_thread / thread_count()

    # To ask about the card is to start CUDA, so it is done only for a job that some card would win.
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not gains_on(_BEST_CARD) or hidden or driver.driver_version() is None:
        return False
    try:
        return gains_on(usable_card(0))
    except DeviceError:
        return True  # The attempt tells the user what keeps the GPU from them.


def note_finished(rows: Array, in_kernels: bool) -> None:
    """Record that CuPy has compiled such a job, in its own cache, so that both are lost at once."""
    kind = _kind(rows, in_kernels and os.environ.get(SWITCH) != "plain")
    if kind not in _finished:
        _finished.add(kind)
        with suppress(OSError):
            _record(kind).touch()


def _rate(card: Card, in_kernels: bool) -> float:
    rates = _DATA_CENTER_RATES if card.has_fast_float64 else _OTHER_RATES
    return card.multiprocessors * rates[0 if in_kernels else 1]


def _kind(rows: Array, in_kernels: bool) -> str:
    return f"{'kernels' if in_kernels else 'arrays'}-{rows.dtype.type.__name__}"


def _is_compiled(kind: str) -> bool:
    return kind in _finished or os.access(_record(kind), os.F_OK)


def _record(kind: str) -> Path:
    folder = os.environ.get("CUPY_CACHE_DIR") or "~/.cupy/kernel_cache"
    return Path(os.path.expanduser(folder), f"gpukmeans-{kind}")  # noqa: PTH111 (it never raises)
