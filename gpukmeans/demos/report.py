"""What a demo found, and its files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpukmeans.errors import InputError
from gpukmeans.files.records import Record, records_writer
from gpukmeans.plots import figure_writer
from gpukmeans.plots.figure import Figure
from gpukmeans.support.atomic import StrPath, Writer, check_outputs, write_together


@dataclass(frozen=True)
class Report:
    """``tables`` are short enough to print, and ``files`` are those that are not."""

    name: str
    title: str
    tables: dict[str, Sequence[Record]]
    figure: Figure
    more_figures: dict[str, Figure] = field(default_factory=dict)
    files: dict[str, Writer] = field(default_factory=dict)

    def writers(self) -> dict[str, Writer]:
        """A writer for each of its files, by name."""
        figures = {f"{self.name}.png": self.figure}
        figures |= {f"{self.name}-{key}.png": each for key, each in self.more_figures.items()}
        writers = {f"{key}.csv": records_writer(each) for key, each in self.tables.items()}
        return {name: figure_writer(name, each) for name, each in figures.items()} | {
            f"{self.name}-{name}": writer for name, writer in (writers | self.files).items()
        }


def prepare_folder(folder: StrPath, names: Iterable[str], inputs: Iterable[StrPath] = ()) -> None:
    """Create the folder, and raise InputError now if these demos could not write in it."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another path."
        ) from None
    check_outputs([Path(folder, f"{name}.png") for name in names], inputs)


def save(reports: Sequence[Report], folder: StrPath) -> list[Path]:
    """Write every figure and table into ``folder``, or none of them. Returns the paths."""
    prepare_folder(folder, [report.name for report in reports])
    outputs = {Path(folder, name): w for each in reports for name, w in each.writers().items()}
    write_together(outputs.items())
    return list(outputs)
