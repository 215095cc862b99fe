"""The records of sweeps and demos as aligned text."""

from collections.abc import Sequence

from gpukmeans.files.records import Record, as_text
from gpukmeans_cli.console import columns

# The heading and the format of each field that is shown. Words have no format, and go left.
_FIELDS = {
    "case": ("Case", ""),
    "n_samples": ("Rows", ","),
    "method": ("Method", ""),
    "repeats": ("Runs", ","),
    "purity_mean": ("Mean purity", ".2%"),
    "purity_max": ("Best", ".2%"),
    "purity_min": ("Worst", ".2%"),
    "purity_var": ("Variance", ".5f"),
    "score_mean": ("Split correctly", ".1%"),
    "score_min": ("Worst", ".1%"),
    "score_max": ("Best", ".1%"),
    "center_error": ("Centres off by", ".2f"),
    "purity": ("Purity", ".2%"),
    "n_iter": ("Iterations", ","),
    "n_iter_mean": ("Iterations", ".1f"),
    "seconds": ("Seconds", ".4f"),
    "seconds_mean": ("Seconds", ".4f"),
    "majority_classes": ("Majority digits", ""),
    "levels": ("Grey levels", ""),
    "error_mean": ("Mean error", ".2f"),
    "error_rms": ("RMS error", ".2f"),
}


def as_table(records: Sequence[Record]) -> list[str]:
    fields = {key: field for key, field in _FIELDS.items() if key in records[0]}
    lines = [[_cell(record, key, form) for key, (_, form) in fields.items()] for record in records]
    alignment = "".join(">" if form else "<" for _, form in fields.values())
    return columns([[heading for heading, _ in fields.values()], *lines], alignment)


def _cell(record: Record, key: str, form: str) -> str:
    if key == "purity_var" and record["repeats"] == 1:
        return "-"
    return format(record[key], form) if form else as_text(record[key])
