"""Run one row: warm up, time us, then time each peer that has a chance."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from bench.grid.cases import Case
from bench.grid.data import first_rows
from bench.grid.limits import Work
from bench.grid.race import Race, Run, Unfit
from bench.measure import best_of
from bench.peers import OURS, Fit
from bench.settings import Settings

# Peers are first tried on these shares of the rows, unless we take less than _TRIAL_SECONDS.
_TRIAL_SHARES = (1 / 64, 1 / 8)
_TRIAL_SECONDS = 0.02
# A peer is hopeless if it would take this long, and this many times as long as the best so far.
_HOPELESS_SECONDS = 1.0
_HOPELESS_RATIO = 3


class Entry(NamedTuple):
    name: str
    seconds: float | None = None
    cost: float | None = None
    n_iter: int | None = None
    problem: str = ""


class Row(NamedTuple):
    case: Case
    ours: Entry
    peers: list[Entry]
    work: Work | None = None
    note: str = ""

    @property
    def fastest(self) -> Entry | None:
        finished = (peer for peer in self.peers if peer.seconds)
        return min(finished, key=lambda peer: peer.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        return self.fastest.seconds / self.ours.seconds if self.fastest else None


def run_case(case: Case, settings: Settings, budget: float) -> Row:
    if case.data and settings.n_samples:
        n = min(case.data.n, settings.n_samples)
        case = case._replace(data=case.data._replace(n=n), k=min(case.k, max(2, n // 4)))
    X = case.data.make(case.k, settings) if case.data else None
    try:
        race = case.job(X, case.k, settings.device)
        race.ours()  # It loads the kernels.
    except Exception as error:
        return Row(case, _failed(OURS, error), [])
    # Our time divides every ratio, so it gets more runs.
    ours = _enter(OURS, lambda: race.ours, race, 3 * budget)
    if ours.seconds is None:
        return Row(case, ours, [])

    expected = dict.fromkeys(race.peers, 0.0)
    if len(race.peers) > 1 and ours.seconds > _TRIAL_SECONDS:
        expected |= _forecast(case, X, settings.device)
    peers, best = [], math.inf
    for name in sorted(expected, key=expected.__getitem__):
        if expected[name] > max(_HOPELESS_SECONDS, _HOPELESS_RATIO * best):
            peers.append(Entry(name, problem=f"skipped: about {expected[name]:.1f} s"))
        else:
            peers.append(_enter(name, race.peers[name], race, budget))
            best = min(best, peers[-1].seconds or math.inf)
    return Row(case, ours, peers, race.work, race.note)


def _enter(name: str, prepare: Callable[[], Run], race: Race, budget: float) -> Entry:
    try:
        seconds, result = best_of(prepare(), budget)
        cost = race.cost(result) if race.cost else None
    except Unfit as reason:
        return Entry(name, problem=f"skipped: {reason}")
    except Exception as error:
        return _failed(name, error)
    fits = result if isinstance(result, list) else [result]
    return Entry(name, seconds, cost, sum(f.n_iter for f in fits if isinstance(f, Fit)) or None)


def _failed(name: str, error: Exception) -> Entry:
    return Entry(name, problem=f"failed: {type(error).__name__}: {' '.join(str(error).split())}")


def _forecast(case: Case, X: Any, device: str) -> dict[str, float]:
    """Each peer's seconds, along the line through two small trials, which also warm it up."""
    n = X.shape[0]
    few, more = (max(2 * case.k, int(share * n)) for share in _TRIAL_SHARES)
    if not few < more < n / 2:
        return {}
    small, large = (case.job(first_rows(X, size), case.k, device).peers for size in (few, more))
    expected = {}
    for name in large:
        try:
            first, second = _seconds(small[name]()), _seconds(large[name]())
        except Exception:
            continue  # The real run reports it.
        expected[name] = second + max(0, second - first) * (n - more) / (more - few)
    return expected


def _seconds(run: Run) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began
