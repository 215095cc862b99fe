"""What a fit found, as one dictionary that is printed either as JSON or as text."""

from typing import Any

from gpukmeans import metrics
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import Dataset
from gpukmeans_cli.console import columns, count

Summary = dict[str, Any]


def summarize(model: Prepared, dataset: Dataset, seconds: float) -> Summary:
    n_samples, n_features = dataset.X.shape
    sizes = model.cluster_sizes_.tolist()
    summary = {
        "n_samples": n_samples,
        "n_features": n_features,
        "n_clusters": len(sizes),
        "device": model.device_,
        "inertia": float(model.inertia_),
        "n_iter": int(model.n_iter_),
        "converged": bool(model.converged_),
        "seconds": seconds,
        "sizes": sizes,
    }
    if dataset.y is not None:
        table = metrics.contingency(dataset.y, model.labels_)
        classes, counts = [None] * len(sizes), [0] * len(sizes)  # A cluster may be empty.
        for cluster, label, rows in zip(*(part.tolist() for part in table.majority()), strict=True):
            classes[cluster], counts[cluster] = label, rows
        summary |= metrics.scores(table) | {"majority_classes": classes, "majority_counts": counts}
    return summary


def as_text(summary: Summary, source: str, class_noun: str) -> list[str]:
    shape = f"{count(summary['n_samples'], 'row')} x {count(summary['n_features'], 'feature')}"
    ending = "converged" if summary["converged"] else "not converged"
    facts = [
        ("Data", f"{source}, {shape}"),
        ("Device", summary["device"]),
        ("Iterations", f"{summary['n_iter']}, {ending}"),
        ("Time", f"{summary['seconds']:.2f} s"),
        ("Inertia", f"{summary['inertia']:.7g}"),
    ]
    if "purity" in summary:
        facts += [
            ("Purity", f"{summary['purity']:.2%} (each cluster takes its majority {class_noun})"),
            ("Accuracy", f"{summary['accuracy']:.2%} (each {class_noun} goes to one cluster)"),
            ("NMI", f"{summary['nmi']:.4f}"),
            ("ARI", f"{summary['ari']:.4f}"),
        ]
    return [*columns(facts, "<<"), "", *_cluster_table(summary, class_noun)]


def _cluster_table(summary: Summary, class_noun: str) -> list[str]:
    sizes = summary["sizes"]
    header = ["Cluster", "Size"]
    rows = [[str(cluster), f"{size:,}"] for cluster, size in enumerate(sizes)]
    if "purity" in summary:
        header += [f"Majority {class_noun}", "Its share"]
        majorities = summary["majority_classes"], summary["majority_counts"]
        for row, size, label, members in zip(rows, sizes, *majorities, strict=True):
            row += [str(label), f"{members / size:.1%}"] if size else ["-", "-"]
    return columns([header, *rows], ">" * len(header))
