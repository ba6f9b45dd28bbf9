"""What a score is told."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from additive_bo.acquisition.predictors import Predictors
from additive_bo.acquisition.terms import Term
from additive_bo.space.space import Space


@dataclass(frozen=True)
class Situation:
    """Where an optimisation stands as it chooses one point. Points are in the space's coordinates.

    Attributes:
        space: to search.
        predictors: which already take the pending points into account.
        known: [N, D], the points with a result, and then those without: pending or failed.
        incumbents: [K, D], all the known points that are likely to be feasible, in no order. A
            new point has to beat these. There may be none.
        incumbent_means: [K, M], the objectives' means there, on the latent scale.
    """

    space: Space
    predictors: Predictors
    known: np.ndarray
    incumbents: np.ndarray
    incumbent_means: np.ndarray

    @property
    def num_objectives(self) -> int:
        return self.incumbent_means.shape[1]


# The terms that it adds to the log of the acquisition function. The list may be empty.
type Score = Callable[[Situation], list[Term]]
