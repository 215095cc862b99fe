"""Silhouettes (Rousseeuw, 1987), from square tiles of the table of distances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, slices, to_host
from gpukmeans.core.batches import BATCH_CELLS, dense, is_csr, sum_by_group
from gpukmeans.core.pairwise import Anchors
from gpukmeans.core.points import Points

_HOST_TILE = 512
_WIDE_HOST_TILE = 1024
_DEVICE_TILE = 4096
_WIDE = 128
_TABLE_CELLS = 1 << 18
_SUM_CELLS = 1 << 23
"""The most sums, one for each row and cluster, that are kept at once."""


class _Tile(NamedTuple):
    place: slice
    clusters: Array
    """Those that its rows belong to, in any labelling."""
    members: Array
    """For each row and labelling, a place in ``clusters``."""


def silhouettes(points: Points, labellings: Sequence[np.ndarray], cosine: bool) -> np.ndarray:
    """Each row's silhouette under each labelling, on the host, of shape (labellings, n).

    A labelling numbers its clusters from 1, with no gaps. Rows that it gives 0 are left out, and
    their scores mean nothing. Distances are those of the points' metric, or 1 - cosine.
    """
    xp, n_rows = points.xp, points.shape[0]
    # In this order a tile holds few clusters, and rows that are near each other.
    order = np.lexsort(labellings)
    sizes = [np.bincount(codes) for codes in labellings]
    starts = np.cumsum([0, *map(len, sizes)])
    codes = np.stack([each[order] for each in labellings], axis=1)
    side = _tile_side(points, int(starts[-1]))
    tiles = [_tile(points, place, codes[place] + starts[:-1]) for place in slices(n_rows, side)]

    result = np.empty((len(labellings), n_rows))
    for strip in slices(len(tiles), _SUM_CELLS // (side * starts[-1])):
        inside = range(strip.start, strip.stop)
        sums = {i: xp.zeros((starts[-1], len(tiles[i].members))) for i in inside}
        for i in inside:
            ours = Anchors(points, order[tiles[i].place], cosine)
            our_members = _ones(points, tiles[i])
            for j, tile in enumerate(tiles):
                if strip.start <= j < i:
                    continue  # Its mirror image has served for it.
                table = ours.distances(order[tile.place])
                sums[i][tile.clusters] += _ones(points, tile) @ table.T
                if i < j < strip.stop:
                    sums[j][tiles[i].clusters] += our_members @ table
            totals, place = np.split(to_host(sums.pop(i)), starts[1:-1]), tiles[i].place
            for which, total in enumerate(totals):
                result[which, order[place]] = _scores(total, sizes[which], codes[place, which])
    return result


def silhouettes_from_table(
    table: Points, chosen: np.ndarray, labellings: Sequence[np.ndarray]
) -> np.ndarray:
    """``silhouettes`` of the ``chosen`` rows, where the points are a table of all the distances."""
    xp, result = table.xp, np.empty((len(labellings), len(chosen)))
    columns = slice(None) if len(chosen) == table.shape[1] else xp.asarray(chosen)
    sizes = [np.bincount(codes) for codes in labellings]

    def score(part: slice) -> None:
        lines = dense(table.stored_rows(chosen[part])[:, columns]).astype(np.float64, copy=False)
        for which, codes in enumerate(labellings):
            totals = to_host(sum_by_group(lines.T, codes, len(sizes[which])))
            result[which, part] = _scores(totals, sizes[which], codes[part])

    cells = _TABLE_CELLS if xp is np else BATCH_CELLS
    table.each(score, slices(len(chosen), cells // table.shape[1]))
    return result


def _tile_side(points: Points, n_clusters: int) -> int:
    n_columns = points.shape[1]
    side = _WIDE_HOST_TILE if n_columns >= _WIDE else _HOST_TILE
    side = min(side if points.xp is np else _DEVICE_TILE, _SUM_CELLS // n_clusters)
    if not points.metric.is_l2 or not is_csr(points.stored_rows(np.arange(1))):
        side = min(side, 4 * BATCH_CELLS // n_columns)
    return max(side, 1)


def _tile(points: Points, place: slice, codes: np.ndarray) -> _Tile:
    clusters, members = np.unique(codes, return_inverse=True)
    return _Tile(place, *map(points.xp.asarray, (clusters, members.reshape(codes.shape))))


def _ones(points: Points, tile: _Tile) -> Array:
    """A line for each of a tile's clusters, with a 1 for each of its rows."""
    ones = points.xp.zeros((len(tile.clusters), len(tile.members)))
    ones[tile.members, points.xp.arange(len(tile.members))[:, None]] = 1
    return ones


def _scores(totals: np.ndarray, sizes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    own, mates = (codes, np.arange(len(codes))), sizes[codes] - 1
    within = totals[own] / np.maximum(mates, 1)
    totals[own] = np.inf
    nearest = (totals[1:] / sizes[1:, None]).min(axis=0)
    larger = np.maximum(within, nearest)
    return (nearest - within) / np.where((mates > 0) & (larger > 0), larger, np.inf)
