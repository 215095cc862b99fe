"""What a command found, as one dictionary that is printed either as JSON or as text."""

from typing import Any

import numpy as np

from gpukmeans import metrics
from gpukmeans.core.arrays import slices
from gpukmeans.files import Dataset
from gpukmeans.methods import ALGORITHMS, Fit, Method, cluster_means
from gpukmeans.support.wording import count, percent
from gpukmeans.workflows import profiles
from gpukmeans_cli.console import clipped, columns
from gpukmeans_cli.profile_text import profile_lines

Summary = dict[str, Any]

_MOST_CLUSTERS = 50
_MOST_PROFILES_SHOWN = 20
_MOST_PROFILED = 100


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


def profile_to_show(fit: Fit, dataset: Dataset) -> profiles.Profile | None:
    """An array has no names to describe clusters by, and nobody reads of hundreds of them."""
    is_wanted = dataset.is_table and not fit.model.preparation.image_shape_
    if is_wanted and len(fit.model.cluster_sizes_) <= _MOST_PROFILED:
        return profiles.profile(dataset, fit)
    return None


def of_fit(method: Method, fit: Fit, dataset: Dataset, profile: profiles.Profile | None) -> Summary:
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
        centers = fit.centers
        key, values = ("means", _means(fit, dataset)) if centers is None else ("centers", centers)
        rows = zip(*model.preparation.readable(values).values(), strict=True)
        summary[key] = [[None if cell != cell else cell for cell in row] for row in rows]  # NaN
    return summary | (profile.to_dict() if profile else {})


def _means(fit: Fit, dataset: Dataset) -> np.ndarray:
    """Levels' indices and longitudes have no plain mean, so theirs is taken in prepared units."""
    preparation, labels, k = fit.model.preparation, fit.model.labels_, len(fit.model.cluster_sizes_)
    means = cluster_means(dataset.X, labels, k)
    if encoded := [at for each in preparation.encoders_ for at in each.columns]:
        used = np.flatnonzero(np.bincount(labels))
        decoded = preparation.original_centers(cluster_means(fit.rows, labels, k)[used])
        means[used[:, None], encoded] = decoded[:, encoded]
    return means


def facts(summary: Summary, source: str, class_noun: str = "class") -> list[str]:
    return columns(named_facts(summary, source, class_noun), "<<")


def named_facts(summary: Summary, source: str, class_noun: str) -> list[tuple[str, str]]:
    """A name and a text for each of the single values that the summary has."""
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
    return lines


def as_text(
    summary: Summary, source: str, class_noun: str, profile: profiles.Profile | None = None
) -> list[str]:
    sizes = np.array(summary["sizes"])
    most = _MOST_PROFILES_SHOWN if profile else _MOST_CLUSTERS
    shown = np.sort(np.argsort(-sizes, kind="stable")[:most]).tolist()
    lines = [*facts(summary, source, class_noun), ""]
    if profile:
        lines += profile_lines(profile, shown, _majorities(summary))
    else:
        lines += _cluster_table(summary, shown, class_noun)
    if len(shown) < len(sizes):
        lines.append(f"These are the {len(shown)} largest of {len(sizes):,}. --json lists all.")
    return lines


def _majorities(summary: Summary) -> list[tuple[str, str]]:
    """Each cluster's most frequent class and that class's share, where classes are known."""
    if "purity" not in summary:
        return []
    found = zip(
        *(summary[key] for key in ("sizes", "majority_classes", "majority_counts")), strict=True
    )
    return [
        (clipped(str(label)), f"{members / size:.1%}") if size else ("-", "-")
        for size, label, members in found
    ]


def _cluster_table(summary: Summary, shown: list[int], class_noun: str) -> list[str]:
    sizes = summary["sizes"]
    table = {"Cluster": list(map(str, range(len(sizes)))), "Size": [f"{size:,}" for size in sizes]}
    for key, heading in ("shares", "Share"), ("fitted_shares", "At the fit"):
        if key in summary:
            table[heading] = list(map(percent, summary[key]))
    if majorities := _majorities(summary):
        table[f"Majority {class_noun}"], table["Its share"] = map(
            list, zip(*majorities, strict=True)
        )
    rows = [[cells[cluster] for cells in table.values()] for cluster in shown]
    return columns([list(table), *rows], ">" * len(table))
