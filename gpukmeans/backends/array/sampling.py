"""Drawing rows by weight, on the host."""

import numpy as np


class Sampler:
    """Rows of no weight change nothing in what is drawn."""

    def __init__(self, n_rows: int, weights: np.ndarray | None) -> None:
        self._n_held, self._held, self._chances = n_rows, None, None
        if weights is not None:
            chances = weights / weights.sum()
            self._held = np.flatnonzero(chances)
            self._n_held, chances = len(self._held), chances[self._held]
            # NumPy draws in another way when it is given chances, even equal ones.
            self._chances = None if (chances == chances[0]).all() else chances
        self.first_held = 0 if weights is None else int((weights > 0).argmax())

    def sample(self, count: int, rng: np.random.Generator, replace: bool) -> np.ndarray:
        size = count if replace else min(count, self._n_held)
        drawn = rng.choice(self._n_held, size, replace, self._chances)
        return np.resize(drawn if self._held is None else self._held[drawn], count)
