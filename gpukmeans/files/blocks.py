"""Array code over rows that may be in memory, in a mapped file or in a Dask array.

``fold`` takes sparse rows too, and makes one block at a time dense.
"""

import functools
import itertools
import mmap
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gpukmeans.backends.threads import for_each, gather
from gpukmeans.core.arrays import Array, is_dask, slices, to_host
from gpukmeans.core.batches import dense
from gpukmeans.errors import InputError

Part = TypeVar("Part")

MOST_BYTES_IN_MEMORY = 1 << 27
"""A larger result goes to a temporary file, unless its source was in memory too."""

_BLOCK_CELLS = 1 << 18
_BLOCKS_IN_A_CHUNK = 16
_MOST_THREADS = 4
_CHUNKS_AT_ONCE = 64
_NO_ROWS = np.empty(0, np.intp)


def blocks_of(X: Array) -> list[slice]:
    return _chunks_of(X) if is_dask(X) else list(slices(X.shape[0], _block_rows(X.shape[1])))


def chunk_rows(n_columns: int) -> int:
    """How many rows a Dask chunk should have, so that ``fold`` need not rechunk it."""
    return _BLOCKS_IN_A_CHUNK * _block_rows(n_columns)


def fold(
    f: Callable[[np.ndarray, int], Part], combine: Callable[[Part, Part], Part], X: Array
) -> Part:
    """Combine ``f(block, first_row)`` in one order for any chunking, so that floats round alike."""
    return fold_beside(lambda block, rows: f(block, rows.start), combine, X, range(X.shape[0]))


def fold_beside(
    f: Callable[[np.ndarray, Any], Part], combine: Callable[[Part, Part], Part], X: Array, each: Any
) -> Part:
    """``fold`` of ``f(block, its rows of each)``, where ``each`` may be ``None``.

    A Dask task then carries only its own rows' labels or weights, where a closure would carry all.
    """
    size = chunk_rows(X.shape[1])
    most_threads = 1 if is_dask(X) else _MOST_THREADS  # Dask has threads of its own.
    spans = list(slices(X.shape[0], size))
    tasks = [partial(_fold_chunk, f, combine, most_threads, _rows_of(each, at)) for at in spans]
    if not is_dask(X):
        parts = (task(X[at]) for task, at in zip(tasks, spans, strict=True))
        return functools.reduce(combine, parts)
    import dask

    chunks = X.rechunk((size, -1), method="tasks").to_delayed().ravel()
    lazy = (dask.delayed(task)(chunk) for task, chunk in zip(tasks, chunks, strict=True))
    return functools.reduce(combine, dask.compute(*lazy))


def map_blocks(
    f: Callable[[np.ndarray, int], np.ndarray],
    X: Array,
    without: np.ndarray = _NO_ROWS,
    in_threads: bool = True,
) -> Array:
    """Stack ``f(block, first_row)``, less the sorted rows ``without``. A Dask array stays lazy."""
    apply = partial(_map_block, f, without)
    if is_dask(X):
        X, meta = X.rechunk({1: -1}), f(np.zeros((1, X.shape[1]), X.dtype), 0)[:0]
        gone = np.diff(without.searchsorted(np.cumsum([0, *X.chunks[0]])))
        chunks = tuple((X.chunks[0] - gone).tolist()), (meta.shape[1],)
        return X.map_blocks(partial(_map_chunk, apply, meta), chunks=chunks, meta=meta)
    spans = blocks_of(X)
    if len(spans) == 1 or len(without) or _is_mapped(X) or not in_threads:
        blocks = (apply(X[rows], rows.start) for rows in spans)
        return stacked(blocks, len(X) - len(without), may_spill=_is_mapped(X))
    first = f(X[:1], 0)
    whole = np.empty((len(X), *first.shape[1:]), first.dtype)
    for_each(lambda rows: np.copyto(whole[rows], f(X[rows], rows.start)), spans, _MOST_THREADS)
    return whole


def gathered(X: Array) -> np.ndarray:
    """``X`` on this machine: in memory or, if it is a large Dask array, in a mapped file."""
    if not is_dask(X) or X.nbytes <= MOST_BYTES_IN_MEMORY:
        return to_host(X)
    batches = slices(X.numblocks[0], _CHUNKS_AT_ONCE)
    return stacked((to_host(X.blocks[each]) for each in batches), len(X), may_spill=True)


def _block_rows(n_columns: int) -> int:
    return max(_BLOCK_CELLS // max(n_columns, 1), 1)


def _chunks_of(X: Any) -> list[slice]:
    ends = itertools.accumulate(X.chunks[0], initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _rows_of(each: Any, at: slice) -> Any:
    return None if each is None else each[at]


def _fold_chunk(f: Callable, combine: Callable, most_threads: int, each: Any, chunk: Array) -> Any:
    rows = to_host(chunk)

    def part(at: slice) -> Any:
        # The order of a sum follows the layout.
        return f(np.ascontiguousarray(dense(rows[at])), _rows_of(each, at))

    return functools.reduce(combine, gather(part, blocks_of(rows), most_threads))


def _map_block(f: Callable, without: np.ndarray, block: np.ndarray, start: int) -> np.ndarray:
    gone = without[slice(*without.searchsorted([start, start + len(block)]))] - start
    return np.delete(f(block, start), gone, axis=0) if len(gone) else f(block, start)


def _map_chunk(apply: Callable, empty: np.ndarray, chunk: Array, block_info: Any = None) -> Any:
    return apply(to_host(chunk), block_info[0]["array-location"][0][0]) if len(chunk) else empty


def _is_mapped(X: Any) -> bool:
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def stacked(blocks: Iterable[np.ndarray], n_rows: int, may_spill: bool) -> np.ndarray:
    first = next(blocks := iter(blocks))
    shape, blocks = (n_rows, *first.shape[1:]), itertools.chain([first], blocks)
    if may_spill and np.prod(shape) * first.itemsize > MOST_BYTES_IN_MEMORY:
        with tempfile.TemporaryFile(buffering=0) as file:
            for block in blocks:
                _spill(file, block)
            return np.asarray(np.memmap(file, first.dtype, "r", shape=shape))
    whole, end = np.empty(shape, first.dtype), 0
    for block in blocks:
        whole[end : (end := end + len(block))] = block
    return whole


def _spill(file: Any, block: np.ndarray) -> None:
    """Append the block. Assigning it to a memory map would kill the process on a full disk."""
    rest = np.ascontiguousarray(block).reshape(-1).view(np.uint8)
    try:
        while len(rest):
            rest = rest[file.write(rest) :]
    except OSError as error:
        raise InputError(
            f"Cannot keep the working rows in {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or set TMPDIR to a folder on a larger disk."
        ) from None
