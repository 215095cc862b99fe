"""What a command found, as one dictionary that is printed either as JSON or as text."""

import math
from typing import Any

import numpy as np

from gpukmeans import metrics
from gpukmeans.core.arrays import slices
from gpukmeans.files import Dataset
from gpukmeans.methods import ALGORITHMS, Fit, Method, cluster_means
from gpukmeans.support.wording import count
from gpukmeans_cli.console import clipped, columns, columns_in_blocks

Summary = dict[str, Any]

_MOST_CLUSTERS = 50
_MOST_COLUMNS = 50
_COLUMNS_OF_A_WIDE_TABLE = 8


def of_rows(dataset: Dataset, seconds: float) -> Summary:
    n_samples, n_features = dataset.X.shape
    summary: Summary = {"n_samples": n_samples, "n_features": n_features, "seconds": seconds}
    if dataset.is_table:
        summary |= {"columns": dataset.columns, "left_out": dataset.left_out}
    return summary


def of_labels(labels: np.ndarray, k: int, y: np.ndarray | None) -> Summary:
    # bincount widens all that it is given to 64 bits.
    sizes = np.sum([np.bincount(labels[s], minlength=k) for s in slices(len(labels), 1 << 22)], 0)
    summary = {"n_clusters": k, "sizes": sizes.tolist()}
    if y is None:
        return summary
    table = metrics.contingency(y, labels)
    classes, counts = [None] * k, [0] * k  # A cluster may be empty.
    for cluster, label, rows in zip(*(part.tolist() for part in table.majority()), strict=True):
        classes[cluster], counts[cluster] = label, rows
    majorities = {"majority_classes": classes, "majority_counts": counts}
    return {**summary, **metrics.scores(table), **majorities}


def of_fit(method: Method, fit: Fit, dataset: Dataset) -> Summary:
    model, k = fit.model, len(fit.model.cluster_sizes_)
    summary = of_rows(dataset, fit.seconds) | {
        "method": method.algorithm,
        "features": method.features,
        "metric": getattr(model.model, "metric", None),
        "standardized": model.preparation.scale_ is not None,
        "device": model.device_,
        "inertia": float(model.inertia_),
        "n_iter": int(model.n_iter_),
        "converged": bool(model.converged_),
        **of_labels(model.labels_, k, dataset.y),
    }
    if dataset.is_table and method.features == "raw":
        if (centers := fit.centers) is not None:
            summary["centers"] = centers.tolist()
        else:
            means = cluster_means(dataset.X, model.labels_, k)
            summary["means"] = np.where(np.isnan(means), np.array(None), means).tolist()
    return summary


def facts(summary: Summary, source: str, class_noun: str = "class") -> list[str]:
    """A line for each of the single values that the summary has."""
    shape = f"{count(summary['n_samples'], 'row')} x {count(summary['n_features'], 'feature')}"
    lines = [("Data", f"{source}, {shape}")]
    if "method" in summary:
        details = [
            summary["method"],
            summary.get("metric") and f"{summary['metric']} distance",
            summary["features"] != "raw" and f"{summary['features']} features",
            summary["standardized"] and "standardised",
        ]
        lines.append(("Method", ", ".join(filter(None, details))))
    if "device" in summary:
        lines.append(("Device", summary["device"]))
    if "n_iter" in summary:
        ending = "converged" if summary["converged"] else "not converged"
        lines.append(("Iterations", f"{summary['n_iter']}, {ending}"))
    lines.append(("Time", f"{summary['seconds']:.2f} s"))
    if "inertia" in summary:
        embeds = ALGORITHMS[summary["method"]].clusters_an_embedding
        where = " (in the embedding)" if embeds else ""
        lines.append(("Inertia", f"{summary['inertia']:.7g}{where}"))
    if "purity" in summary:
        lines += [
            ("Purity", f"{summary['purity']:.2%} (each cluster takes its majority {class_noun})"),
            ("Accuracy", f"{summary['accuracy']:.2%} (each {class_noun} goes to one cluster)"),
            ("NMI", f"{summary['nmi']:.4f}"),
            ("ARI", f"{summary['ari']:.4f}"),
        ]
    return columns(lines, "<<")


def as_text(summary: Summary, source: str, class_noun: str) -> list[str]:
    sizes = np.array(summary["sizes"])
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS])
    lines = [*facts(summary, source, class_noun), "", *_cluster_table(summary, shown, class_noun)]
    if len(shown) < len(sizes):
        lines.append(f"These are the {len(shown)} largest of {len(sizes):,}. --json lists all.")
    for key, title in ("centers", "Centres"), ("means", "Cluster means"):
        if key in summary:
            values = np.array(summary[key], float)[shown]
            lines += ["", *_center_table(title, values, shown, summary["columns"])]
    return lines


def _cluster_table(summary: Summary, shown: np.ndarray, class_noun: str) -> list[str]:
    sizes = summary["sizes"]
    header = ["Cluster", "Size"]
    rows = [[str(cluster), f"{size:,}"] for cluster, size in enumerate(sizes)]
    if "purity" in summary:
        header += [f"Majority {class_noun}", "Its share"]
        majorities = summary["majority_classes"], summary["majority_counts"]
        for row, size, label, members in zip(rows, sizes, *majorities, strict=True):
            row += [clipped(str(label)), f"{members / size:.1%}"] if size else ["-", "-"]
    return columns([header, *(rows[cluster] for cluster in shown)], ">" * len(header))


def _center_table(title: str, values: np.ndarray, shown: np.ndarray, names: list[str]) -> list[str]:
    places, title = np.arange(len(names)), f"{title}, in the original units"
    if len(names) > _MOST_COLUMNS:
        places = np.sort(
            np.argsort(-np.nanstd(values, axis=0), kind="stable")[:_COLUMNS_OF_A_WIDE_TABLE]
        )
        title += f" (the {len(places)} of {len(names):,} columns that differ most)"
    cells = [[clipped(names[place]), *_aligned_numbers(values[:, place])] for place in places]
    rows = zip(["Cluster", *map(str, shown)], *cells, strict=True)
    return [f"{title}:", *columns_in_blocks(list(rows))]


def _aligned_numbers(values: np.ndarray) -> list[str]:
    """Four digits of the largest, or as many more as it takes to tell the values apart."""
    largest, spread = np.nanmax(abs(values)) or 1.0, np.nanmax(values) - np.nanmin(values)
    power = math.floor(math.log10(largest))
    digits = 4
    if spread > largest * 1e-12:
        digits = max(digits, power - math.floor(math.log10(spread)) + 2)
    grouping = "," if largest >= 10_000 else ""  # A year has no comma.
    form = f"z{grouping}.{max(digits - 1 - power, 0)}f" if -4 <= power < 12 else f"z.{digits - 1}e"
    return ["-" if math.isnan(value) else format(value, form) for value in values]
