import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpukmeans import files, segmentation
from gpukmeans.segmentation import Segmentation
from gpukmeans.support.atomic import Writer
from gpukmeans.support.wording import count
from gpukmeans_cli import console, options
from gpukmeans_cli.reading import Variable
from gpukmeans_cli.results import write_and_show
from gpukmeans_cli.watching import watch

ImagePath = Annotated[
    Path, Argument(metavar="IMAGE", help="An image, or a .mat, .npy or .npz file that holds one.")
]
Segments = Annotated[
    int, Option("-k", "--clusters", metavar="K", min=1, help="How many grey levels or colours.")
]
MethodName = Annotated[str, options.method_option(segmentation.METHODS)]
Gray = Annotated[bool, Option("--gray", "--grey", help="Turn a colour image grey first.")]
Out = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="Write the painted image (.png, .tif, .gif and others)."),
]
LabelMap = Annotated[
    Path | None,
    Option(
        "--label-map", metavar="FILE", help="Write each pixel's segment (.npy, .csv, .png or .tif)."
    ),
]
Palette = Annotated[
    Path | None, Option("--palette", metavar="FILE", help="Write the k values (.csv or .npy).")
]


def segment(
    image: ImagePath,
    *,
    k: Segments,
    method: MethodName = "kmeans",
    gray: Gray = False,
    out: Out = None,
    label_map: LabelMap = None,
    palette: Palette = None,
    variable: Variable = None,
    as_json: options.Json = False,
    n_init: options.NInit = None,
    device: options.Device = "auto",
    random_state: options.Seed = options.DEFAULT_SEED,
) -> None:
    """Reduce an image to k grey levels or colours."""
    kinds = [
        (out, segmentation.check_image_name, segmentation.image_writer),
        (label_map, segmentation.check_label_map_name, segmentation.label_map_writer),
        (palette, files.check_table_name, segmentation.palette_writer),
    ]
    wanted = [(path, check, writer) for path, check, writer in kinds if path]
    for path, check, _ in wanted:
        check(path)
    files.check_outputs([path for path, _, _ in wanted], [image])
    params = options.Fitting(n_init=n_init).params()
    params |= {"random_state": random_state, "device": device}

    def work() -> tuple[Segmentation, float, list[tuple[Path, Writer]]]:
        began = time.perf_counter()
        found = segmentation.segment(
            image, k, method=method, gray=gray, variable=variable, **params
        )
        seconds = time.perf_counter() - began
        return found, seconds, [(path, writer(path, found)) for path, _, writer in wanted]

    result, seconds, outputs = watch("Segmenting", work)

    height, width = result.labels.shape
    summary = {
        "width": width,
        "height": height,
        "n_distinct": result.n_distinct,
        "n_clusters": len(result.palette),
        "method": method,
        "device": result.device,
        "inertia": result.inertia,
        "seconds": seconds,
        "palette": result.palette.tolist(),
        "sizes": result.sizes.tolist(),
    }
    text = _as_text(summary, image, is_grey=result.palette.ndim == 1)
    write_and_show(outputs, summary, text, as_json)
    if not outputs:
        console.note("No image was written. Name one with --out.")


def _as_text(summary: dict[str, Any], image: Path, is_grey: bool) -> list[str]:
    values = count(summary["n_distinct"], "grey level" if is_grey else "colour")
    facts = [
        ("Image", f"{image}, {summary['width']:,} wide and {summary['height']:,} high, {values}"),
        ("Device", summary["device"]),
        ("Time", f"{summary['seconds']:.2f} s"),
        ("Inertia", f"{summary['inertia']:.7g}{', the least possible' if is_grey else ''}"),
    ]
    table = [["Segment", *(["Grey"] if is_grey else ["Red", "Green", "Blue"]), "Pixels", "Share"]]
    total = sum(summary["sizes"])
    for place, (value, size) in enumerate(zip(summary["palette"], summary["sizes"], strict=True)):
        cells = [f"{each:.6g}" for each in ([value] if is_grey else value)]
        table.append([str(place), *cells, f"{size:,}", f"{size / total:.1%}"])
    return [*console.columns(facts, "<<"), "", *console.columns(table, ">" * len(table[0]))]
