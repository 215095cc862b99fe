"""Passes over the rows as they are stored, dense or sparse, for work made of matrix products."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, namespace, slices
from gpukmeans.core.points import Points

BATCH_CELLS = 1 << 22

# Bytes less 128 have products of at most 2**14, and float32 holds integers up to 2**24.
BYTE_MIDDLE = 128
EXACT_BYTE_TERMS = 1 << 10

Parts = tuple[Array, ...]
Place = slice | np.ndarray


def sum_batches(points: Points, f: Callable[[Array, Place], Parts], cells: int) -> Parts:
    """Add up the parts that ``f`` makes of each batch of stored rows and its place among them.

    A block of wide rows is smaller than the sums that it yields, so blocks wait until they have
    this many ``cells`` between them.
    """
    pending = points.reduce(
        lambda block, place: _Pending(f, cells, [block], [place]).settled(cells), dtype=None
    )
    return pending.settled(0).total


def stored_rows(points: Points, indices: np.ndarray) -> Array:
    """Some rows in one array, which is sparse if they are."""
    chosen = points.subset(points.xp.asarray(indices))
    return _stack(chosen.reduce(lambda block, _: [block], dtype=None))


def is_csr(block: Array) -> bool:
    return hasattr(block, "indptr")


def dense(block: Array) -> Array:
    return block.toarray() if is_csr(block) else block


def are_wide_host_bytes(block: Array) -> bool:
    """Whether products gain from ``centred_bytes``.

    A GPU stays in float64, which no setting of the user's can turn into TF32.
    """
    return isinstance(block, np.ndarray) and block.dtype == np.uint8 and block.shape[1] >= 32


def centred_bytes(block: np.ndarray) -> np.ndarray:
    return block - np.float32(BYTE_MIDDLE)


def row_squares(block: Array) -> Array:
    """Each row's squared length."""
    if is_csr(block):
        return block.multiply(block).sum(axis=1)
    return namespace(block).einsum("ij,ij->i", block, block)


def sum_by_group(block: Array, codes: np.ndarray, n_groups: int) -> Array:
    """The dense sum of each group's rows. ``codes`` is on the host, with one group for each row."""
    xp, n_rows = namespace(block), block.shape[0]
    if n_groups == 1:
        return xp.ones((1, n_rows), block.dtype) @ block
    if xp is np:
        from scipy.sparse import csc_array

        ones = np.ones(n_rows, block.dtype), codes, np.arange(n_rows + 1)
        return dense(csc_array(ones, (n_groups, n_rows)) @ block)
    # A product, because a GPU's scattered additions come in no fixed order.
    groups, codes = xp.arange(n_groups)[:, None], xp.asarray(codes)
    parts = slices(n_rows, BATCH_CELLS // n_groups)
    return sum((groups == codes[part]).astype(block.dtype) @ block[part] for part in parts)


def _stack(blocks: list[Array]) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    if is_csr(blocks[0]):
        from scipy.sparse import vstack

        return vstack(blocks, format="csr")
    return namespace(blocks[0]).concatenate(blocks)


@dataclass(frozen=True)
class _Pending:
    """A total, and the blocks that have yet to join it."""

    f: Callable[[Array, Place], Parts]
    cells: int
    blocks: list[Array]
    places: list[slice]
    total: Any = ()

    def __add__(self, other: _Pending) -> _Pending:
        blocks, places = self.blocks + other.blocks, self.places + other.places
        total = _add(self.total, other.total)
        return replace(self, blocks=blocks, places=places, total=total).settled(self.cells)

    def settled(self, cells: int) -> _Pending:
        if not self.blocks or sum(block.size for block in self.blocks) < cells:
            return self
        place = self.places[0] if len(self.places) == 1 else np.r_[*self.places]
        total = _add(self.total, self.f(_stack(self.blocks), place))
        return replace(self, blocks=[], places=[], total=total)


def _add(left: Parts, right: Parts) -> Parts:
    if not (left and right):
        return left or right
    return tuple(a + b for a, b in zip(left, right, strict=True))
