import time
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from gpukmeans import KMeans, devices, files
from gpukmeans.errors import InputError
from gpukmeans_cli import console, options
from gpukmeans_cli.summary import Summary, as_text, summarize
from gpukmeans_cli.work import watch

Out = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Write each row's cluster (.csv or .npy).")
]
Centers = Annotated[
    Path | None, Option("--centers", metavar="FILE", help="Write the centres (.csv or .npy).")
]


def cluster(
    data: options.Data = options.DEFAULT_DATA,
    k: options.Clusters = None,
    samples: options.Samples = None,
    labels: options.Labels = None,
    init: options.Init = "k-means++",
    n_init: options.NInit = "auto",
    max_iter: options.MaxIter = 300,
    tol: options.Tol = 1e-4,
    device: options.Device = "auto",
    seed: options.Seed = options.DEFAULT_SEED,
    out: Out = None,
    centers: Centers = None,
    as_json: options.Json = False,
) -> None:
    """Cluster rows with k-means, and summarise the result.

    With no arguments, it clusters all 60,000 training images of MNIST.
    """
    bundled = data in files.BUNDLED
    start_file = Path(init) if init.lower().endswith(".npy") else None
    outputs = [path for path in (out, centers) if path]
    inputs = [path for path in (None if bundled else Path(data), labels, start_file) if path]
    for path in outputs:
        files.check_table_name(path)
    files.check_outputs(outputs, inputs)

    def fit() -> tuple[KMeans, files.Dataset, Summary]:
        with options.errors_in_option_names():
            devices.check(device)
        dataset = files.read(data, n_samples=samples, labels=labels)
        start = files.read(start_file, missing="keep").X if start_file else None
        model = KMeans(
            _default_k(start, dataset.y) if k is None else k,
            init=init if start is None else start,
            n_init=int(n_init) if n_init.removeprefix("-").isdecimal() else n_init,
            max_iter=max_iter,
            tol=tol,
            random_state=seed,
            device=device,
        )
        began = time.perf_counter()
        with options.errors_in_option_names(data):
            model.fit(dataset.X)
        return model, dataset, summarize(model, dataset, time.perf_counter() - began)

    model, dataset, summary = watch("Clustering", fit)

    results = [
        (out, partial(files.labels_writer, data=dataset), model.labels_),
        (centers, partial(files.centers_writer, columns=dataset.columns), model.cluster_centers_),
    ]
    files.write_together((path, writer(path, values)) for path, writer, values in results if path)

    if as_json:
        console.show_json(summary)
    else:
        console.show(*as_text(summary, data, "digit" if bundled and not labels else "class"))
    for path in outputs:
        console.tell(f"Wrote {path}")
    if not model.converged_:
        console.note(f"The centres were still moving at --max-iter {max_iter}. Raise it to go on.")
    if device == "auto" and (hint := devices.install_hint()):
        console.note(hint)


def _default_k(start: np.ndarray | None, classes: np.ndarray | None) -> int:
    if start is not None:
        return len(start)
    if classes is not None:
        return len(np.unique(classes))
    raise InputError(
        "The number of clusters is not known. Give it with -k, or give true classes with --labels."
    )
