"""What a strategy is given, and what it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class History:
    """Every trial so far, in order, as arrays with a row for each.

    Attributes:
        points: [N, D], in the space's coordinates.
        values: [N, M], signed so that lower is better; NaN where nothing was measured.
        constraints: [N] by name, each met at or below zero; NaN where nothing was measured.
        complete: [N], which trials have a result, which may be partial.
        pending: [N], which are waiting for one.
        avoided: [N], which have failed because of their params. Other failures are ignored.
    """

    points: np.ndarray
    values: np.ndarray
    constraints: Mapping[str, np.ndarray]
    complete: np.ndarray
    pending: np.ndarray
    avoided: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def measured(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points [K, D] at which some `values` [N] are known, and those values [K, 1]."""
        known = ~np.isnan(values)
        return self.points[known], values[known, None]

    @property
    def tried(self) -> np.ndarray:
        """The points that must not be suggested again."""
        return self.points[self.complete | self.pending | self.avoided]


class Strategy(Protocol):
    """Chooses the next point from the history alone. It may keep earlier work, to save time."""

    def suggest(self, history: History, rng: np.random.Generator) -> np.ndarray:
        """A point [D] that has not been tried. Raises SpaceExhaustedError if there is none."""
