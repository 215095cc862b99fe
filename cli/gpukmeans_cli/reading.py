"""The reading options as groups, and the steps from DATA to rows, each saying what it did."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpukmeans import files
from gpukmeans.errors import Parameter
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.files import Dataset
from gpukmeans.files.blocks import gathered
from gpukmeans_cli import console
from gpukmeans_cli.watching import watch

Variable = Annotated[
    str | None,
    Option("--variable", metavar="NAME", help="The array to take from a file that holds several."),
]


class Missing(StrEnum):
    mean = "mean"
    drop = "drop"


@dataclass(frozen=True)
class FileOptions:
    """The parameters of ``read``."""

    n_samples: Annotated[
        int | None, Option("-n", "--samples", metavar="N", help="Use only the first N rows.")
    ] = None
    labels: Annotated[
        str | None,
        Option(
            "--labels",
            metavar="FILE_OR_COLUMN",
            help="Each row's true class, to score the result. Clustering never sees them.",
        ),
    ] = None
    columns: Annotated[
        str | None,
        Option(
            "--columns",
            metavar="LIST",
            help="The features: names, numbers from 1 or ranges, as in a,4-7.",
        ),
    ] = None
    exclude: Annotated[
        str | None, Option("--exclude", metavar="LIST", help="Columns that are not features.")
    ] = None
    missing: Annotated[
        Missing | None,
        Option(
            "--missing",
            help="Fill a missing cell with its column's mean (a table's default), or drop its row.",
        ),
    ] = None
    na: Annotated[
        list[str] | None,
        Option("--na", metavar="VALUE", help="A code for a missing value. It may be repeated."),
    ] = None
    transpose: Annotated[
        bool | None,
        Option("--transpose/--no-transpose", help="Cluster the columns, as in a table of genes."),
    ] = None
    variable: Variable = None
    sheet: Annotated[
        str | None,
        Option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number from 1."),
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row names the columns."),
    ] = None
    sep: Annotated[
        str | None,
        Option("--sep", metavar="CHARACTER", help="What stands between the cells of a row."),
    ] = None
    decimal: Annotated[
        str | None,
        Option("--decimal", metavar="MARK", help="The decimal mark: a point or a comma."),
    ] = None
    encoding: Annotated[
        str | None,
        Option("--encoding", metavar="NAME", help="The text's encoding, such as cp1252."),
    ] = None

    def check_outputs(
        self, data: str, outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()
    ) -> None:
        """Refuse an output that cannot be written, or is DATA, the labels or one of ``inputs``."""
        if wanted := list(filter(None, outputs)):
            protected = [*files.input_paths(data, self.labels), *filter(None, inputs)]
            files.check_outputs(wanted, protected)

    def read(
        self, data: str, reader: Callable[..., Dataset] | None = None, lazy: bool = False
    ) -> Dataset:
        """Read DATA and say what was read. Call it before ``watch``, not inside it."""
        choices: dict[str, Any] = dict(self.as_parameters())
        dataset = watch("Reading", lambda: (reader or files.read)(data, lazy=lazy, **choices))
        console.tell(*dataset.notes)
        return dataset

    def as_parameters(self) -> list[Parameter]:
        """The options that were given."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return [Parameter(name, value) for name, value in values.items() if value not in (None, [])]

    def class_noun(self, data: str) -> str:
        return "digit" if data in files.BUNDLED and self.labels is None else "class"


@dataclass(frozen=True)
class Reading(FileOptions):
    """All of the reading options, for a command that fits a model."""

    standardize: Annotated[
        bool | None,
        Option(
            "--standardize/--no-standardize",
            help="Give every column variance 1, or leave all as they are. By default, a table's "
            "are made comparable if their units differ.",
        ),
    ] = None
    categories: Annotated[
        bool | None, Option("--categories", help="Use categories and dates as features too.")
    ] = None
    log: Annotated[
        str | None,
        Option("--log", metavar="LIST", help="Columns of skewed amounts, to take logarithms of."),
    ] = None

    def as_parameters(self) -> list[Parameter]:
        """The options of ``read`` that were given."""
        return [each for each in super().as_parameters() if each.name not in ("standardize", "log")]

    def preparation(self, features: str = "raw") -> Preparation:
        return Preparation(self.standardize, features, self.log)

    def prepared(self, data: str, features: str = "raw") -> Dataset:
        """Read DATA and say so. ``X`` of the result is standardised, or is the features."""
        dataset, preparation = self.read(data), self.preparation(features)
        rows = watch("Preparing", lambda: gathered(preparation.fit_transform(dataset)))
        self.tell_of(preparation)
        shape = dataset.image_shape if features == "raw" else None
        return replace(dataset, X=rows, columns=preparation.prepared_columns_, image_shape=shape)

    def tell_of(self, preparation: Preparation) -> None:
        console.tell(*preparation.notes_)


@dataclass(frozen=True)
class WeightedReading(Reading):
    """For a command whose fit can weight the rows."""

    weights: Annotated[
        str | None,
        Option("--weights", metavar="COLUMN", help="How many rows each row counts as."),
    ] = None
