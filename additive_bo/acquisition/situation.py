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
        known: [N, D], the observed points and then the pending ones.
        incumbents: [K, D], the known points that a new one has to beat. There are none while no
            known point is likely to be feasible.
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


# The terms that it adds to the log of the acquisition function: none where it does not apply.
type Score = Callable[[Situation], list[Term]]
