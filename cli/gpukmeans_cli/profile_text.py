"""A profile on the terminal: two lines for each cluster, and then the clusters side by side."""

import shutil
from collections.abc import Iterable, Sequence

from gpukmeans.workflows.profiles import Profile, Trait
from gpukmeans.workflows.profiles.comparisons import SMALL_EFFECT
from gpukmeans_cli.console import clipped, columns

_MOST_COMPARISONS = 16
_LONGEST_NAME = 35


def profile_lines(
    profile: Profile, shown: Sequence[int], majorities: Sequence[tuple[str, str]]
) -> list[str]:
    width = shutil.get_terminal_size((100, 24)).columns - 1
    table = _side_by_side(profile, shown, width)
    lines = ["What sets each cluster apart (overall values in brackets):"] * bool(
        profile.comparisons
    )
    for each in (profile.clusters[cluster] for cluster in shown):
        heading = [profile.heading(each)]
        if majorities and each.size:
            heading.append("{1} of class {0}".format(*majorities[each.cluster]))
        if each.rows:
            heading.append(profile.examples(each))
        lines.append(", ".join(heading))
        lines += _wrapped("", (trait for trait in each.traits if trait.comparison.used), width)
        if not table:
            others = (trait for trait in each.traits if not trait.comparison.used)
            lines += _wrapped("not clustered: ", others, width)
    return [*lines, "", *table] if table else lines


def _wrapped(start: str, traits: Iterable[Trait], width: int) -> list[str]:
    lines: list[str] = []
    for name, value, overall in (trait.texts() for trait in traits):
        text = f"{clipped(name, _LONGEST_NAME)}: {value} ({overall})"
        if lines and len(lines[-1]) + 2 + len(text) <= width:
            lines[-1] += f", {text}"
        else:
            lines.append(f"    {start * (not lines)}{text}")
    return lines


def _side_by_side(profile: Profile, shown: Sequence[int], width: int) -> list[str]:
    """A column for each cluster, or nothing if the terminal is too narrow for them."""
    rows, was_used = [["Means", "Overall", *map(str, shown)]], True
    for each in profile.strongest(_MOST_COMPARISONS, least_effect=SMALL_EFFECT):
        if was_used and not (was_used := each.used):
            rows.append(["Not clustered:", *[""] * (1 + len(shown))])
        values = [each.overall, *each.values[list(shown)]]
        rows.append([f"  {clipped(each.name, _LONGEST_NAME)}", *map(each.text, values)])
    lines = columns(rows, "<" + ">" * (1 + len(shown)))
    return lines if len(rows) > 1 and len(lines[0]) <= width else []
