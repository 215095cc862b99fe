"""The results as Markdown. The last two tables are those of docs/benchmarks.md."""

from bench.measure import print_table
from bench.results import Entry, Results, Row

_SHARES = ("accuracy", "purity", "recall", "excess", "same labels")
_PROBLEM_WIDTH = 120


def line(row: Row) -> str:
    return " | ".join(filter(None, [row.name, *_summary(row).values()]))


def print_report(results: Results) -> None:
    print(results.machine)
    print_table("Every contender", [cells for row in results.rows for cells in _contenders(row)])
    raced = [row for row in results.rows if row.ratio]
    if main := [{"Job": row.title, **_summary(row)} for row in raced if row.title]:
        print_table("The main jobs", main)
    missed = sorted((row for row in raced if row.missed), key=lambda row: row.ratio)
    if missed:
        print_table(
            f"{len(missed)} of {len(raced)} rows miss their targets",
            [{"Row": row.name, "Target": f"{row.target:g}x", **_summary(row)} for row in missed],
        )


def print_changes(results: Results, baseline: Results) -> None:
    earlier = {row.name: row.ours for row in baseline.rows}
    changes = [
        {
            "Row": row.name,
            "Baseline": _time(old),
            "Now": _time(row.ours),
            "Times faster": _ratio(row.ours, old),
            "Answer": _compare(row.ours, old),
        }
        for row in results.rows
        if (old := earlier.get(row.name))
    ]
    print_table(f"Beside the baseline: {baseline.machine}", changes)


def _summary(row: Row) -> dict[str, str]:
    peer = row.peer or Entry("")
    return {
        "Times faster": _ratio(row.ours, peer),
        "Our time": _time(row.ours),
        "Peer": peer.name,
        "Its time": _time(peer),
        "Our answer": _compare(row.ours, peer),
    }


def _contenders(row: Row) -> list[dict[str, str]]:
    return [
        {
            "Row": row.name if entry is row.ours else "",
            "Library": entry.name,
            "Time": _time(entry),
            "Over ours": "" if entry is row.ours else _ratio(row.ours, entry),
            "Quality": ", ".join(f"{name} {_figure(entry, name)}" for name in entry.quality),
        }
        for entry in (row.ours, *row.peers)
    ]


def _compare(ours: Entry, other: Entry) -> str:
    """Our answer beside the other's, by the main measure of quality."""
    if ours.digest and ours.digest == other.digest:
        return "identical"
    name = next((name for name in ours.quality if name in other.quality), None)
    if name is None:
        return ""
    if name == "cost" and other.quality[name]:
        return f"cost {ours.quality[name] / other.quality[name] - 1:+z.2%}"
    return f"{name} {_figure(ours, name)} against {_figure(other, name)}"


def _figure(entry: Entry, name: str) -> str:
    return format(entry.quality[name], "z.2%" if name.startswith(_SHARES) else ".6g")


def _ratio(ours: Entry, other: Entry) -> str:
    return f"{other.seconds / ours.seconds:.2f}x" if ours.seconds and other.seconds else ""


def _time(entry: Entry) -> str:
    if entry.seconds is None:
        return entry.problem[:_PROBLEM_WIDTH].replace("|", "/")
    return (
        f"{entry.seconds:.2f} s"
        if round(entry.seconds, 3) >= 1
        else f"{1000 * entry.seconds:.3g} ms"
    )
