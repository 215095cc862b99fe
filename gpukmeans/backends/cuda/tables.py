"""What would take a float64 table of rows by centres, with the same bits, but found in float32."""

import numpy as np

from gpukmeans.backends.cuda.launch import TALLEST_GRID, Kernel, ceil_div
from gpukmeans.backends.cuda.normalization import FilterRows
from gpukmeans.backends.cuda.rows import KernelRows
from gpukmeans.core.arcs import SHORTLIST, Arcs
from gpukmeans.core.arrays import Array, namespace, slices, to_host
from gpukmeans.core.metric import Conversion

MOST_RANKS = 16
"""A thread keeps its row's list in registers."""

_ROWS_AT_ONCE = 1 << 20  # Each needs room for all its arcs.
_DEAREST = 1e30


def table_grid(n_rows: int, k: int) -> tuple[int, int]:
    """The blocks for a kernel of distances.cu."""
    return ceil_div(n_rows, 128), min(ceil_div(k, 16), TALLEST_GRID)


def ranking_kernel(rows: KernelRows, name: str, count: int) -> Kernel:
    """Lists have a length that is a power of two, so that few variants are compiled."""
    return rows.metric_kernel("ranking.cu", name, (("COUNT", 1 << (count - 1).bit_length()),))


def float32_distances(filter_rows: FilterRows, centers: Array, conversion: Conversion) -> Array:
    """The table (n, k) that ``InFloat32`` gives, for cells that float32 holds."""
    rows, k = filter_rows.rows, len(centers)
    out = namespace(centers).empty((len(rows.cells), k), np.float32)
    asked = *filter_rows.against(centers), k, conversion, conversion(np.float64(filter_rows.unit))
    rows.metric_kernel("distances.cu", "float32_distances")(
        table_grid(*out.shape), 128, *asked, out
    )
    return out


def ranked(filter_rows: FilterRows, centers: Array, n: int) -> Array:
    """As ``Points.ranked``."""
    out = namespace(centers).empty((len(filter_rows.norms), 2, n))
    asked = *filter_rows.against(centers), len(centers), filter_rows.unit, n
    ranking_kernel(filter_rows.rows, "rank", n).over(len(out), 128, *asked, out)
    return out


def shortlist(
    filter_rows: FilterRows,
    cost: Conversion,
    centers: Array,
    prices: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
) -> Arcs:
    """As ``Points.shortlist``. Only the arcs come back to the host."""
    xp, unit = namespace(centers), filter_rows.unit
    unit = unit**0.5 if cost is Conversion.ROOT else unit
    rough_prices = (np.minimum(prices, min(_DEAREST * unit, 1e308)) / unit).astype(np.float32)
    priced = len(centers), cost, unit, xp.asarray(rough_prices), xp.asarray(prices)
    room, parts = (SHORTLIST + 1) * min(len(labels), _ROWS_AT_ONCE), []
    arcs = xp.empty(room, np.int64), xp.empty(room, np.int32), xp.empty(room)
    for block in slices(len(labels), _ROWS_AT_ONCE):
        n_arcs, own = xp.zeros(1, np.uint32), xp.asarray(labels[block], np.int32)
        ranking_kernel(filter_rows.rows, "list_arcs", SHORTLIST).over(
            len(own),
            128,
            *(*filter_rows.against(centers, block), *priced),
            *(own, xp.asarray(margins), n_arcs, *arcs),
        )
        count = to_host(n_arcs)[0]
        found = Arcs(*(to_host(values[:count]) for values in arcs))
        found = found.at((found.rows * len(centers) + found.clusters).argsort())
        parts.append(found._replace(rows=block.start + found.rows))
    return Arcs.joined(parts)
