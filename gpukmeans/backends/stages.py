"""Running the independent tasks of a long stage of array code."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from gpukmeans import progress
from gpukmeans.backends.threads import for_each, thread_count
from gpukmeans.core.arrays import Namespace, slices

Item = TypeVar("Item")

_TASKS_PER_THREAD = 16


def run_stage(
    stage: progress.Stage, xp: Namespace, task: Callable[[Item], object], items: Iterable[Item]
) -> None:
    """Tasks share the CPU's threads, or take turns on a GPU. Only this thread reports progress."""
    tasks = list(items)
    progress.report(stage, 0, len(tasks))
    for batch in slices(len(tasks), _TASKS_PER_THREAD * thread_count() if xp is np else 1):
        for_each(task, tasks[batch])
        progress.report(stage, batch.stop, len(tasks))
