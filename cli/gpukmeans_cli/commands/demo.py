from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpukmeans import demos
from gpukmeans.errors import InputError, Parameter
from gpukmeans_cli import console, options
from gpukmeans_cli.record_table import as_table
from gpukmeans_cli.watching import watch

Name = Annotated[
    str | None,
    Argument(metavar="NAME", help=f"{', '.join(demos.NAMES)}. By default, the first six."),
]
Folder = Annotated[
    Path, Option("--out", metavar="FOLDER", help="Where to write the figures and tables.")
]
Repeats = Annotated[
    int | None,
    Option(
        "--repeats",
        metavar="R",
        min=1,
        help="Runs for each case: by default 40, or 100 for digits.",
    ),
]
Samples = Annotated[
    int | None,
    Option("-n", "--samples", metavar="N", min=100, help="For digits: use at most N images."),
]
Image = Annotated[
    Path | None, Option("--image", metavar="FILE", help="For segment: your own photograph.")
]


def demo(
    name: Name = None,
    *,
    out: Folder = Path("demo"),
    repeats: Repeats = None,
    n_samples: Samples = None,
    image: Image = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    random_state: options.Seed = options.DEFAULT_SEED,
) -> None:
    """Run the experiments of the two studies, and write their figures.

    The first six cluster points in the plane. digits clusters MNIST, which takes a few minutes,
    and segment reduces a photograph to a few grey levels.
    """
    names = list(demos.PLANE) if name is None else [name]
    choices = {"repeats": repeats, "n_samples": n_samples, "image": image}
    given: dict[str, Any] = {key: value for key, value in choices.items() if value is not None}
    for each in names:
        if unused := sorted(set(given) - demos.parameters(each)):
            raise InputError(
                Parameter(unused[0]), f" does not apply to the demo {each}. Leave it out."
            )
    options.check_device(device)
    demos.prepare_folder(out, names, [image] if image else [])

    run = partial(demos.run, random_state=random_state, device=device, **given)
    reports = [watch(f"Running {each}", partial(run, each)) for each in names]
    written = demos.save(reports, out)

    if as_json:
        console.show_json(
            [{"name": each.name, "title": each.title, **each.tables} for each in reports]
        )
    else:
        lines = []
        for report in reports:
            lines += ["", report.title]
            for records in report.tables.values():
                lines += [*(f"  {line}" for line in as_table(records)), ""]
            lines.pop()
        console.show(*lines[1:])
    console.tell(f"Wrote {', '.join(path.name for path in written)} in {out}")
    if name is None:
        console.tell("There are two more: 'gpukmeans demo digits' and 'gpukmeans demo segment'.")
