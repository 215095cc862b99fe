"""A data set with the cluster of each row, from whatever the caller has."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.errors import InputError
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.preparation.intake import with_its_gaps
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import Dataset, read
from gpukmeans.files.blocks import gathered
from gpukmeans.inputs.frames import is_frame
from gpukmeans.methods import Fit

_SAMPLE_CELLS = 1 << 21
_FEWEST_FROM_A_CLUSTER = 500


class Labelled(NamedTuple):
    data: Dataset
    preparation: Preparation
    rows: Array
    """As they were clustered."""
    labels: np.ndarray
    k: int
    model: Any
    """The estimator, if it has centres among ``rows``."""


def labelled(data: Any, result: Any) -> Labelled:
    """The arguments are those of ``profile``."""
    prepared = result.model if isinstance(result, Fit) else result
    if is_frame(data):
        data = prepared.read(data) if isinstance(prepared, Prepared) else read(data)
    if not isinstance(data, Dataset):
        raise InputError(f"Give a result of read, or a data frame, not {type(data).__name__}.")
    if isinstance(prepared, Prepared):
        preparation, model = prepared.preparation, prepared.model
        rows = result.rows if isinstance(result, Fit) else preparation.transform(data)
    else:
        preparation, model = Preparation(), None
        rows = preparation.fit_transform(data)
    model = model if hasattr(model, "cluster_centers_") else None
    if model is None or isinstance(result, Fit):
        labels = np.asarray(gathered(getattr(prepared, "labels_", prepared)))
    else:
        labels = gathered(model.predict(rows))
    n_rows = data.X.shape[0]
    if labels.shape != (n_rows,) or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise InputError(
            f"Give a fitted clustering model, or a cluster from 0 for each of the {n_rows:,} "
            f"rows that were read from {data.source}."
        )
    k = int(labels.max()) + 1 if model is None else len(model.cluster_centers_)
    return Labelled(data, preparation, rows, labels, k, model)


def sampled(whole: Labelled, input_rows: np.ndarray) -> tuple[Labelled, np.ndarray]:
    """Some of each cluster's lazy rows, on this machine, and where they are in the input.

    They are weighted to stand for the rest. Using all would send every label to every worker.
    """
    import pyarrow as pa

    data, rng = whole.data, np.random.default_rng(0)
    most = max(_SAMPLE_CELLS // whole.rows.shape[1] // whole.k, _FEWEST_FROM_A_CLUSTER)
    sizes = np.bincount(whole.labels)
    chances = np.minimum(most / np.maximum(sizes, 1), 1).astype(np.float32)
    sample = np.flatnonzero(rng.random(len(whole.labels), np.float32) < chances[whole.labels])
    labels, input_rows = whole.labels[sample], input_rows[sample]
    weights = None if data.weights is None else data.weights[sample]
    if len(sample) < len(whole.labels):
        weights = (1 if weights is None else weights) * sizes[labels] / np.bincount(labels)[labels]
    texts = {name: pa.array(to_host(each[input_rows])) for name, each in data.identifiers.items()}
    local = replace(
        data, X=to_host(with_its_gaps(data)[sample]), weights=weights, identifiers=texts
    )
    local.filled, local.rows_left_out, local.read_again = None, {}, None
    return whole._replace(data=local, rows=to_host(whole.rows[sample]), labels=labels), input_rows
