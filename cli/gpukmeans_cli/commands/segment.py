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

_MOST_BANDS_SHOWN = 16

ImagePath = Annotated[
    Path, Argument(metavar="IMAGE", help="An image, or a .mat, .npy or .npz file that holds one.")
]
Segments = Annotated[
    int, Option("-k", "--clusters", metavar="K", min=1, help="How many grey levels or colours.")
]
MethodName = Annotated[str, options.method_option(segmentation.METHODS)]
Gray = Annotated[bool, Option("--gray", "--grey", help="Turn a colour image grey first.")]
Alpha = Annotated[
    bool,
    Option("--alpha/--no-alpha", help="Take an alpha channel as transparency, or as a band."),
]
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
    alpha: Alpha = True,
    out: Out = None,
    label_map: LabelMap = None,
    palette: Palette = None,
    variable: Variable = None,
    as_json: options.Json = False,
    n_init: options.NInit = None,
    device: options.Device = "auto",
    random_state: options.Seed = options.DEFAULT_SEED,
) -> None:
    """Reduce an image to k grey levels or colours, or a raster of any bands to k values."""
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
            image, k, method=method, gray=gray, alpha=alpha, variable=variable, **params
        )
        seconds = time.perf_counter() - began
        return found, seconds, [(path, writer(path, found)) for path, _, writer in wanted]

    result, seconds, outputs = watch("Segmenting", work)

    height, width = result.labels.shape
    summary = {
        "width": width,
        "height": height,
        "bands": list(result.bands),
        "n_left_out": int(result.labels.size - result.sizes.sum()),
        "n_distinct": result.n_distinct,
        "n_clusters": len(result.palette),
        "method": method,
        "device": result.device,
        "inertia": result.inertia,
        "seconds": seconds,
        "palette": result.palette.tolist(),
        "hex": result.hex_codes,
        "sizes": result.sizes.tolist(),
    }
    text = _as_text(summary, image)
    write_and_show(outputs, summary, text, as_json)
    if not outputs:
        console.note("No image was written. Name one with --out.")


def _as_text(summary: dict[str, Any], image: Path) -> list[str]:
    bands, sizes = summary["bands"], summary["sizes"]
    is_grey = len(bands) == 1
    if noun := {"grey": "grey level", "red": "colour"}.get(bands[0]):
        values = count(summary["n_distinct"], noun)
    else:
        values = count(len(bands), "band")
    left_out = f"{count(summary['n_left_out'], 'pixel')}, transparent or without data"
    facts = [
        ("Image", f"{image}, {summary['width']:,} wide and {summary['height']:,} high, {values}"),
        *([("Left out", left_out)] if summary["n_left_out"] else []),
        ("Device", summary["device"]),
        ("Time", f"{summary['seconds']:.2f} s"),
        ("Inertia", f"{summary['inertia']:.7g}{', the least possible' if is_grey else ''}"),
    ]
    by_band = [summary["palette"]] if is_grey else zip(*summary["palette"], strict=True)
    columns = {"Segment": [str(place) for place in range(len(sizes))]}
    for name, levels in list(zip(bands, by_band, strict=True))[:_MOST_BANDS_SHOWN]:
        columns[name.capitalize()] = [f"{level:.6g}" for level in levels]
    if summary["hex"]:
        columns["Hex"] = summary["hex"]
    columns["Pixels"] = [f"{size:,}" for size in sizes]
    columns["Share"] = [f"{size / sum(sizes):.1%}" for size in sizes]
    table = console.columns_in_blocks([list(columns), *zip(*columns.values(), strict=True)])
    if len(bands) > _MOST_BANDS_SHOWN:
        table.append(f"These are the first {_MOST_BANDS_SHOWN} bands. --palette writes them all.")
    return [*console.columns(facts, "<<"), "", *table]
