"""The two lowest scores so far, and the slot with the lowest, for a row in each lane."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd.vectors import maximum, minimum, splat, where_less


@inline
def empty_top_two(zero: Any) -> Any:
    """The type of ``zero`` is that of the scores, and of the slots too."""
    infinity = splat(zero) + np.inf
    return infinity, infinity, splat(zero)


@inline
def update_top_two(top_two: Any, scores: Any, slots: Any) -> Any:
    """Of equal scores, the one that came first stays the best."""
    best, second, best_slots = top_two
    return (
        minimum(scores, best),
        minimum(maximum(best, scores), second),
        where_less(scores, best, slots, best_slots),
    )
