"""The grid as Markdown."""

import math

from bench.grid.limits import Limits
from bench.grid.running import Entry, Row
from bench.measure import print_table
from bench.peers import PEERS

_PROBLEM_WIDTH = 100


def line(row: Row, limits: Limits | None) -> str:
    problems = [f"{peer.name} {_time(peer)}" for peer in row.peers if peer.problem]
    return " | ".join(filter(None, [*_summary(row, limits).values(), *problems]))


def print_tables(rows: list[Row], limits: Limits | None, device: str) -> None:
    rows = sorted(rows, key=lambda row: (row.ratio or math.inf) if row.ours.seconds else 0)
    summaries = [_summary(row, limits) for row in rows]
    print_table(f"Beside the fastest peer, worst first, on {device}", summaries)
    raced = [row for row in rows if row.ratio]
    met = sum(row.ratio >= row.case.target for row in raced)
    print(f"\n{met} of the {len(raced)} rows that have a peer meet their targets.\n")
    print("- Times are the best of several. Costs are in float64; for a metric, it is the value.")
    print("- Unless noted, peers get our start and our number of iterations.")
    print("- Peers get narrower types as float32, converted before the clock starts.")
    if narrow := [name for name, peer in PEERS.items() if peer.dense_float32_only]:
        print(f"- These get float64 as float32 too, and no sparse rows: {', '.join(narrow)}.")
    for name, peer in PEERS.items():
        if peer.caveat:
            print(f"- In a fit, {name} {peer.caveat}.")
    if limits:
        print(f"- {limits.describe()}")
    entries = [
        {
            "Row": row.case.name if entry is row.ours else "",
            "Library": entry.name,
            "Time": _time(entry),
            "Cost": _cost(entry),
            "Iterations": entry.n_iter or "",
        }
        for row in rows
        for entry in (row.ours, *row.peers)
    ]
    print_table("Every contender", entries)


def _summary(row: Row, limits: Limits | None) -> dict[str, str]:
    peer, ratio = row.fastest or Entry("no peer"), row.ratio
    verdict = "met" if ratio and ratio >= row.case.target else "MISSED"
    return {
        "Row": row.case.name,
        "Ratio": f"{ratio:.2f}x" if ratio else "",
        "Target": f"{row.case.target}x {verdict}" if ratio else "",
        "Our time": _time(row.ours),
        "Our cost": _cost(row.ours),
        "Peer": peer.name,
        "Its time": _time(peer),
        "Its cost": _cost(peer),
        "Iterations": f"{row.ours.n_iter} and {peer.n_iter}" if peer.n_iter else "",
        "Limit": limits.nearness(row.work, row.ours.seconds) if limits and row.work else "",
        "Note": row.note,
    }


def _time(entry: Entry) -> str:
    if entry.seconds is None:
        return entry.problem[:_PROBLEM_WIDTH].replace("|", "/")
    return f"{entry.seconds:.2f} s" if entry.seconds >= 1 else f"{1000 * entry.seconds:.3g} ms"


def _cost(entry: Entry) -> str:
    return "" if entry.cost is None else f"{entry.cost:.8g}"
