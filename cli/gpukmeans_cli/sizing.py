"""The options that limit the clusters' sizes."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from gpukmeans.errors import InputError
from gpukmeans.estimators.size_limits import balanced_sizes
from gpukmeans.files import Dataset
from gpukmeans.methods import Method

MinSize = Annotated[
    float | None,
    Option("--min-size", metavar="N", help="The fewest rows, or the least weight, in a cluster."),
]
MaxSize = Annotated[
    float | None,
    Option("--max-size", metavar="N", help="The most rows, or the most weight, in a cluster."),
]
Balanced = Annotated[
    bool, Option("--balanced", help="Give each cluster as many rows, or as much weight.")
]


@dataclass(frozen=True)
class Sizing:
    size_min: MinSize = None
    size_max: MaxSize = None
    balanced: Balanced = False

    def params(self, method: Method) -> dict[str, float]:
        """The limits that were given as numbers."""
        limits = {"size_min": self.size_min, "size_max": self.size_max}
        given = {name: size for name, size in limits.items() if size is not None}
        if self.balanced and given:
            raise InputError("--balanced sets both limits. Leave out --min-size and --max-size.")
        if self.balanced and not method.applicable(limits):
            raise InputError(
                f"--balanced does not apply to {method.algorithm}. "
                "Leave it out, or choose another method."
            )
        return given

    def balancing(self, dataset: Dataset, k: int) -> dict[str, float]:
        """The limits that follow from the data."""
        if not self.balanced:
            return {}
        least, most = balanced_sizes(k, dataset.X.shape[0], dataset.weights)
        return {"size_min": least, "size_max": most}
