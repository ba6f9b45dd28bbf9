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
        values: [N, M], signed so that lower is better; NaN unless the trial is complete.
        constraints: [N] by name, each met at or below zero; NaN unless the trial is complete.
        complete: [N], which trials have a result.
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

    @property
    def tried(self) -> np.ndarray:
        """The points that must not be suggested again."""
        return self.points[self.complete | self.pending | self.avoided]


class Strategy(Protocol):
    """Chooses the next point from the history alone. It may keep earlier work, to save time."""

    def suggest(self, history: History, rng: np.random.Generator) -> np.ndarray:
        """A point [D] that has not been tried. Raises SpaceExhaustedError if there is none."""
