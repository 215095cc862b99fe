"""The search for wide rows and few centres: one row against one centre at a time."""

import numpy as np

from gpukmeans.backends.cpu.search.bounds import Bounds, Scratch, begin, consider, finish, is_open
from gpukmeans.backends.cpu.search.filters import score_slot, stage
from gpukmeans.backends.cpu.search.settle import settle
from gpukmeans.backends.cpu.search.sieve import INFINITY, Sieve
from gpukmeans.backends.cpu.storage import prefetch

_AHEAD = 2


def search(
    rows: np.ndarray, scales: np.ndarray, sieve: Sieve, bounds: Bounds, scratch: Scratch, count: int
) -> int:
    record, line, picks = scratch.records[0], scratch.staged[0], scratch.picks
    n_scores, third = count, rows.shape[1] // 3
    for done in range(count):
        record.row, coming = scratch.active[done], scratch.active[min(done + _AHEAD, count - 1)]
        # A row is fetched in parts between the sums, since a core has few loads in flight at once.
        prefetch(rows, coming, 0, third)
        stage(sieve, rows, scales, record, line, scratch.spare)
        prefetch(rows, coming, third, 2 * third)
        begin(sieve, bounds, record, line)
        prefetch(rows, coming, 2 * third, rows.shape[1])
        n_picks = 0
        for slot in range(len(bounds.lower)):
            picks[np.uintp(n_picks)] = slot
            n_picks += is_open(bounds, record, slot)
        for slot in picks[:n_picks]:
            found = score_slot(sieve, line, record, slot), slot, INFINITY
            consider(sieve, bounds, record, slot, found)
        n_scores += n_picks
        if finish(sieve, bounds, record):
            settle(rows, scales, sieve, bounds, record, line)
    return n_scores
