"""One structure's own parameters, and the ways to improve them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from additive_bo.fitting.laplace import posterior_variances
from additive_bo.fitting.loss import Fit, Loss
from additive_bo.fitting.multistart import new_start, subset
from additive_bo.fitting.vector import ParameterVector, VectorPrior
from additive_bo.models.conditioning import posterior_of
from additive_bo.models.posterior import Posterior

_TOLERANCE = 0.03  # nats; far below what changes a prediction

# A warm fit goes on from the last one. With many rows, steps are dear and the start is close.
_WARM_STEPS, _MIN_WARM_STEPS = 12, 3
_WARM_WORK = 4000  # steps × rows

# A fresh fit starts elsewhere. It only has to find the basin, so some rows are enough.
_FRESH_STEPS = 40
FRESH_ROWS = 250

# Parameters grow surer slowly, so their variances are found again once the data grow by so much.
_VARIANCES_GROWTH = 1.25


@dataclass(frozen=True)
class StructureFit:
    """One structure's own parameter `vector`, with its `loss`: the lower, the better supported."""

    parameters: ParameterVector
    prior: VectorPrior
    vector: np.ndarray
    loss: float = np.inf
    age: int = 0  # refits since its last fresh start
    variances: np.ndarray | float = 0.0  # of the vector's entries
    variances_rows: int = 0  # how many data there were when those were found

    def posterior(self) -> Posterior:
        """Its own posterior, which shares no variable with the model or with another structure."""
        return posterior_of(self.parameters.model_at(self.vector))

    def _at(self, fit: Fit) -> Self:
        return replace(self, vector=fit.vector, loss=fit.loss)

    def rescored(self) -> Self:
        """The same vector, with its loss on the present data."""
        return self._at(Loss(self.parameters, self.prior).minimise(self.vector, steps=0))

    def warm(self) -> Self:
        """A few steps further."""
        affordable = _WARM_WORK // self.parameters.model.num_data
        steps = min(max(affordable, _MIN_WARM_STEPS), _WARM_STEPS)
        return self._at(Loss(self.parameters, self.prior).minimise(self.vector, steps, _TOLERANCE))

    def fresh(self, start: np.ndarray, rng: np.random.Generator) -> Self:
        """A fit from another start."""
        model = self.parameters.model
        steps = _FRESH_STEPS // 2 if model.num_data > 2 * FRESH_ROWS else _FRESH_STEPS
        loss = Loss(self.parameters, self.prior, subset(model.data, FRESH_ROWS, rng))
        found = self._at(loss.minimise(start, steps, _TOLERANCE))
        return found.rescored() if model.num_data > FRESH_ROWS else found

    def from_the_prior(self, rng: np.random.Generator) -> Self:
        return self.fresh(self.prior.mode(otherwise=self.vector), rng)

    def new_start(self, rng: np.random.Generator) -> np.ndarray:
        self.parameters.write(self.vector)
        return new_start(self.parameters, self.prior, rng)

    def with_variances(self, rng: np.random.Generator) -> Self:
        """The same vector, with variances that are recent enough."""
        rows = self.parameters.model.num_data
        if self.variances_rows <= rows < _VARIANCES_GROWTH * self.variances_rows:
            return self
        variances = posterior_variances(Loss(self.parameters, self.prior), self.vector, rng)
        return replace(self, variances=variances, variances_rows=rows)
