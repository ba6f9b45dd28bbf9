"""When a surrogate is refitted, and by what."""

from typing import Protocol

import numpy as np

from additive_bo.fitting.multistart import fit, refit_sparse
from additive_bo.models.sparse import SGPR

_GROWTH = 0.02  # of the data, from one refit to the next


class Schedule:
    """Parameters hardly move when a large data set gains a point, so refits then become rarer."""

    def __init__(self) -> None:
        self._rows = 0

    def is_due(self, rows: int) -> bool:
        added = rows - self._rows
        # Data that have not grown are other data, or the user wants another fit.
        return added <= 0 or added >= int(_GROWTH * rows)

    def record_refit(self, rows: int) -> None:
        self._rows = rows


class Refitter(Protocol):
    def refit(self, rng: np.random.Generator) -> None:
        """Fit the model to its present data, in place."""


class SparseRefitter:
    """A full fit the first time, and a few steps from there afterwards."""

    def __init__(self, model: SGPR) -> None:
        self.model, self._is_fitted = model, False

    def refit(self, rng: np.random.Generator) -> None:
        if not self._is_fitted:
            fit(self.model, rng, num_starts=2)
            self._is_fitted = True
        elif self.model.trainable_parameters:
            refit_sparse(self.model, rng, steps=10)
