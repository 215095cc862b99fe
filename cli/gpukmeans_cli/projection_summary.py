"""What ``project``, and ``predict`` with a saved projection, say of the points."""

from typing import Any

from gpukmeans.methods import PROJECTIONS, name_of
from gpukmeans_cli.console import columns
from gpukmeans_cli.summary import Summary

_MOST_AXES = 20


def of_axes(model: Any) -> Summary:
    prefix = PROJECTIONS[name_of(model)].axis_prefix
    return {
        "n_components": model.n_components_,
        "axes": [f"{prefix}{number}" for number in range(1, model.n_components_ + 1)],
        "explained_variance_ratio": model.explained_variance_ratio_.tolist(),
    }


def axis_table(summary: Summary) -> list[str]:
    heading = PROJECTIONS[summary["method"]].variance_name
    rows, total = [], 0.0
    for name, share in zip(summary["axes"], summary["explained_variance_ratio"], strict=True):
        total += share
        rows.append([name, f"{share:.2%}", f"{total:.2%}"])
    if len(rows) > _MOST_AXES:
        rows[_MOST_AXES - 2 : -1] = [["...", "", ""]]
    return columns([["Axis", heading, "So far"], *rows], "<>>")
