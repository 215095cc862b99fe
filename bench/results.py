"""What a run finds, and its form as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Entry:
    """One contender's result on one row. With a ``problem``, it has no other."""

    name: str
    seconds: float | None = None
    quality: dict[str, float] = field(default_factory=dict)
    digest: str = ""
    problem: str = ""


@dataclass
class Row:
    """The first four fields are those of its ``Case``."""

    name: str
    title: str
    target: float | None
    rival: str
    ours: Entry
    peers: list[Entry]

    @property
    def peer(self) -> Entry | None:
        """The peer that the target is set against."""
        finished = [peer for peer in self.peers if peer.seconds and self.rival in ("", peer.name)]
        return min(finished, key=lambda peer: peer.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        return self.peer.seconds / self.ours.seconds if self.peer else None

    @property
    def missed(self) -> bool:
        return bool(self.ratio and self.target and self.ratio < self.target)


@dataclass
class Results:
    machine: str
    rows: list[Row]


def write(results: Results, path: Path) -> None:
    path.write_text(json.dumps(asdict(results), indent=1))


def read(paths: list[Path]) -> Results:
    """A row in a later file replaces the row of that name in an earlier one."""
    saved = [json.loads(path.read_text()) for path in paths]
    rows = {row["name"]: row for each in saved for row in each["rows"]}
    for row in rows.values():
        row.update(ours=Entry(**row["ours"]), peers=[Entry(**peer) for peer in row["peers"]])
    machines = dict.fromkeys(each["machine"] for each in saved)
    return Results("\n".join(machines), [Row(**row) for row in rows.values()])
