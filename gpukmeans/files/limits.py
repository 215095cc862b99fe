"""What a file may claim to hold. docs/files.md states the same figures."""

import math
from collections.abc import Sequence
from numbers import Integral

from gpukmeans.errors import InputError, InputTypeError, Parameter
from gpukmeans.support.atomic import StrPath
from gpukmeans.support.wording import show_shape

MAX_BYTES = 32 << 30
MAX_COLUMNS = 200_000
MAX_SPARSE_SIDE = 4 << 20  # Beyond this, a side may not be longer than the count of values.
MAX_PIXELS = 120_000_000
MAX_DEFLATE_RATIO = 1032  # Deflate spends at least 2 bits on a run of 258 bytes.


def check_size(path: StrPath, shape: Sequence[int], itemsize: int) -> None:
    if math.prod(shape) * itemsize > MAX_BYTES:
        raise InputError(
            f"{path} claims {show_shape(shape)} values, and at most {MAX_BYTES >> 30} GiB are read "
            "into memory. Save it as .npy, which is mapped and has no limit."
        )


def too_many_pixels(name: StrPath) -> InputError:
    return InputError(f"{name} has over {MAX_PIXELS:,} pixels, which is the limit. Scale it down.")


def rows_to_take(n_samples: int | None, n_available: int, source: StrPath) -> int:
    if n_samples is None:
        return n_available
    if isinstance(n_samples, bool) or not isinstance(n_samples, Integral):
        raise InputTypeError(
            Parameter("n_samples"), f" is {n_samples!r}. Give a whole number, or None for all."
        )
    if not 1 <= n_samples <= n_available:
        raise InputError(
            f"Cannot take {n_samples:,} rows from {source}, which has {n_available:,}. "
            f"Ask for 1 to {n_available:,} samples."
        )
    return int(n_samples)
