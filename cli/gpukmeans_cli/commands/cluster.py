from pathlib import Path
from typing import Annotated

from typer import Option

from gpukmeans import files
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.methods import Method
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import Reading
from gpukmeans_cli.rewording import errors_in_option_names
from gpukmeans_cli.summary import as_text, summarize
from gpukmeans_cli.work import watch

MethodName = Annotated[
    str, Option("--method", metavar="NAME", help="kmeans, kmedians, minibatch or spectral.")
]
Centers = Annotated[
    Path | None, Option("--centers", metavar="FILE", help="Write the centres (.csv or .npy).")
]


def cluster(
    data: options.Data = options.DEFAULT_DATA,
    *,
    k: options.Clusters = None,
    method_name: MethodName = "kmeans",
    features: options.Features = None,
    out: options.LabelsOut = None,
    centers: Centers = None,
    save: options.Save = None,
    as_json: options.Json = False,
    fitting: options.Fitting,
    device: options.Device = "auto",
    seed: options.Seed = options.DEFAULT_SEED,
    reading: Reading,
) -> None:
    """Cluster rows, and summarise the result.

    With no arguments, it clusters all 60,000 training images of MNIST.
    """
    for path in filter(None, (out, centers)):
        files.check_table_name(path)
    reading.check_outputs(data, [out, centers, save], [fitting.start_file])
    params = fitting.params() | {"random_state": seed, "device": device}
    with errors_in_option_names():
        method = Method.parse(method_name, features)
        estimator = method.estimator(**params)
    if save:
        Prepared(estimator).check_savable()
    options.check_device(device)

    dataset = reading.read(data)
    with errors_in_option_names(dataset.source):
        model, _, seconds = watch(
            "Clustering", lambda: method.fit(dataset, k, standardize=reading.standardize, **params)
        )
    reading.tell_of(model.preparation)
    summary = summarize(model, dataset, seconds)

    outputs = []
    if out:
        outputs.append((out, files.labels_writer(out, model.labels_, dataset)))
    if centers:
        names = model.preparation.columns_
        outputs.append((centers, files.centers_writer(centers, model.original_centers_, names)))
    if save:
        outputs.append((save, model.writer()))
    files.write_together(outputs)

    if as_json:
        console.show_json(summary)
    else:
        console.show(*as_text(summary, data, reading.class_noun(data)))
    console.tell(*(f"Wrote {path}" for path, _ in outputs))
    if not model.converged_:
        console.note(f"The centres were still moving at --max-iter {fitting.max_iter}.")
    options.hint_at_idle_gpu(device)
