"""Bayesian optimisation: fit a surrogate to each thing that is measured, and propose a point."""

import copy
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from additive_bo.acquisition import scores
from additive_bo.acquisition.predictors import Predictors
from additive_bo.acquisition.propose import propose
from additive_bo.models.arguments import Arrays
from additive_bo.models.gap import without_gap
from additive_bo.models.names import AUTO, KernelLike
from additive_bo.models.scale import safe_unit
from additive_bo.ops.runtime.devices import on_the_cpu
from additive_bo.space.space import Space
from additive_bo.strategy.history import History
from additive_bo.surrogate.builder import SPARSE_FROM, Plan
from additive_bo.surrogate.model import Surrogate


class Bayesian:
    """The surrogates are kept between calls, so that each refit starts from the last."""

    def __init__(self, space: Space, kernel: KernelLike, seed: int) -> None:
        self.space, self.kernel, self.seed = space, kernel, seed
        self._surrogates: dict[Hashable, tuple[Plan, Surrogate]] = {}

    def suggest(self, history: History, rng: np.random.Generator) -> np.ndarray:
        with on_the_cpu():
            return self._suggest(history, rng)

    def _suggest(self, history: History, rng: np.random.Generator) -> np.ndarray:
        objectives = [self._objective(history, m) for m in range(history.values.shape[1])]
        measured = [name for name, c in history.constraints.items() if np.isfinite(c).any()]
        constraints = [self._constraint(history, name) for name in measured]
        failures = [self._failure(history)] if history.avoided.any() else []
        predictors = Predictors(
            [surrogate.posterior for surrogate in objectives],
            [surrogate.posterior for surrogate in constraints],
            [surrogate.posterior for surrogate in failures],
        )
        observed = history.points[history.complete]
        # A failed point counts as pending, so that its unknown value stops attracting the search.
        pending = history.points[history.pending | history.avoided]
        return propose(self.space, predictors, observed, pending, history.tried, rng, scores.SCORES)

    def _objective(self, history: History, index: int) -> Surrogate:
        sparse = _is_large(history)
        # A warp sharpens the lowest values, but a front lies elsewhere too.
        warp = self.kernel == AUTO and history.values.shape[1] == 1 and not sparse
        data = _tamed(history.measured(history.values[:, index]))
        return self._fitted(index, Plan(self.kernel, warp, sparse, for_search=True), data)

    def _constraint(self, history: History, name: str) -> Surrogate:
        sparse = _is_large(history)
        plan = Plan(self.kernel, warp=False, sparse=sparse, for_search=True, heeds_outliers=True)
        data = _tamed(history.measured(history.constraints[name]), limit=0.0)
        return self._fitted(("constraint", name), plan, data)

    def _failure(self, history: History) -> Surrogate:
        plan = Plan("matern", warp=False, sparse=_is_large(history))
        data = history.measured(np.select([history.avoided, history.complete], [1, -1], np.nan))
        return self._fitted("failure", plan, data)

    def _fitted(self, key: Hashable, plan: Plan, data: Arrays) -> Surrogate:
        """The surrogate for these data: the one that is kept under `key`, if it is of this plan."""
        # It is put back only once it is fitted, so that an interrupted fit is never taken for done.
        kept_plan, surrogate = self._surrogates.pop(key, (None, None))
        if surrogate is None or kept_plan != plan:
            own_kernel = replace(plan, kernel=copy.deepcopy(plan.kernel))
            surrogate = own_kernel.build(data, self.space, np.random.default_rng(self.seed))
            surrogate.optimize_encoded(data)
        elif not surrogate.has_data(data):
            surrogate.optimize_encoded(data)
        self._surrogates[key] = (plan, surrogate)
        return surrogate


def _tamed(data: Arrays, limit: float = -np.inf) -> Arrays:
    """The same order of results, at a size that can be modelled. No user sees these values."""
    values = without_gap(data[1], limit)
    return data[0], values / safe_unit(values)


def _is_large(history: History) -> bool:
    return bool((history.complete | history.avoided).sum() > SPARSE_FROM)
