"""The initial design, which needs no model."""

import numpy as np
from scipy.stats import qmc

from additive_bo.acquisition.search import maximise
from additive_bo.space import sampling
from additive_bo.space.discrete import among
from additive_bo.space.space import Space
from additive_bo.strategy.history import History

_SPARE_POINTS = 64  # random ones, for when the Sobol point is taken or cannot be repaired


class SobolDesign:
    """Trial n gets point n of one scrambled Sobol sequence, or failing that any untried point."""

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.seed = space, seed

    def suggest(self, history: History, rng: np.random.Generator) -> np.ndarray:
        space, number, tried = self.space, len(history), history.tried
        sobol = qmc.Sobol(space.dimension, rng=np.random.default_rng(self.seed))
        # SciPy draws a power of two at a time.
        unit = sobol.random_base2(max(number.bit_length(), 1))[[number]]
        spares = sampling.sample(space, _SPARE_POINTS, rng)
        candidates = np.vstack([sampling.from_unit(space, unit), spares])
        untried = candidates[~among(candidates, tried)]
        return untried[0] if len(untried) else maximise(_Flat(), space, tried[:0], tried, rng)


class _Flat:
    """A score under which the search returns any feasible, untried point."""

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.zeros(len(points))

    def with_gradient(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self(points), np.zeros_like(points)
