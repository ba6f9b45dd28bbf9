"""Refitting a surrogate as its data grow."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from additive_bo.fitting.loss import Fit, Objective, Prior
from additive_bo.fitting.multistart import fit, is_featureless, new_start, refit_sparse, subset
from additive_bo.models.gpr import GPR
from additive_bo.models.priors import Belief
from additive_bo.models.sparse import SGPR

# For each named structure, the priors that replace the model's own, by the parameter's id.
type Structures = Callable[[Any], Mapping[str, dict[int, Belief]]]

_TOLERANCE = 0.03  # nats; far below what changes a prediction
_WARM_STEPS, _FRESH_STEPS = 12, 40
_FRESH_EVERY = 5  # refits, or more once there are 40 points: the basin changes less and less
_WARM_WORK = 4000  # steps × rows: with many rows, steps are dear and the start is already close
_GROWTH = 0.02  # of the data, from one refit to the next
_LOSERS_EVERY = 4
_CLOSE = 3.0  # nats behind the leader, within which a structure is refitted every time
_SCREENING_ROWS = 250  # a fresh start only has to find the basin


def as_built(model: Any) -> dict[str, dict[int, Belief]]:
    """The single structure of a named or supplied kernel."""
    return {"as built": {}}


class Schedule:
    """Parameters hardly move when a large data set gains a point, so refits then become rarer."""

    rows = 0  # at the last refit

    def is_due(self, rows: int) -> bool:
        return not 0 < rows - self.rows < int(_GROWTH * rows)


class Contest:
    """Fits a model under each of some structures, and keeps the one with the most evidence.

    A structure is a prior, which may fix parameters. They all share the model's variables, so that
    traced acquisition functions follow the `leader`. Fits are warm-started, with a fresh start now
    and then, and structures that trail are refitted less often.
    """

    def __init__(self, model: GPR, structures: Structures = as_built) -> None:
        self.model, self.structures = model, structures
        self.fits: dict[str, Fit] = {}
        self.leader: str | None = None
        self._objective: Objective | None = None
        self._priors: dict[str, Prior] = {}
        self._ages: dict[str, int] = {}  # refits since each structure's last fresh start
        self.schedule, self._turn = Schedule(), 0

    def refit(self, rng: np.random.Generator) -> None:
        model = self.model
        if is_featureless(model):
            return
        self.schedule.rows = model.num_data
        if self._objective is None or self._objective.is_stale:
            if not model.trainable_parameters:
                return
            self._objective, self.fits = Objective(model), {}
            changes = self.structures(model)
            self._priors = {name: self._objective.prior(c) for name, c in changes.items()}
        objective, self._turn = self._objective, self._turn + 1
        best = objective.read()
        try:
            fits = (
                self._next_fits(objective, best, rng)
                if self.fits
                else self._first_fits(objective, best, rng)
            )
            leader = min(fits, key=lambda name: fits[name].loss)
            if not self.fits and model.num_data > _SCREENING_ROWS:
                fits[leader] = self._warm(objective, leader, fits[leader].vector, _WARM_STEPS)
            if np.isfinite(fits[leader].loss):
                self.fits, self.leader, best = fits, leader, fits[leader].vector
            else:
                warnings.warn(
                    "The refit failed, so the last fit is kept.", RuntimeWarning, stacklevel=2
                )
        finally:
            objective.write(best)

    def _warm(self, objective: Objective, name: str, start: np.ndarray, steps: int) -> Fit:
        steps = min(steps, max(_WARM_WORK // self.model.num_data, 3))
        return objective.minimise(start, self._priors[name], steps, None, _TOLERANCE)

    def _fresh(
        self, objective: Objective, name: str, start: np.ndarray, rng: np.random.Generator
    ) -> Fit:
        rows = subset(self.model.data, _SCREENING_ROWS, rng)
        steps = _FRESH_STEPS // (2 if self.model.num_data > 2 * _SCREENING_ROWS else 1)
        found = objective.minimise(start, self._priors[name], steps, rows, _TOLERANCE)
        return self._warm(objective, name, found.vector, 0)

    def _first_fits(
        self, objective: Objective, present: np.ndarray, rng: np.random.Generator
    ) -> dict[str, Fit]:
        if len(self._priors) > 1:
            return {n: self._fresh(objective, n, p.mean, rng) for n, p in self._priors.items()}
        ((name, prior),) = self._priors.items()
        starts = [present, *(new_start(objective, prior, present, rng) for _ in range(2))]
        return {name: _least(*(self._fresh(objective, name, start, rng) for start in starts))}

    def _next_fits(
        self, objective: Objective, present: np.ndarray, rng: np.random.Generator
    ) -> dict[str, Fit]:
        fits, lowest = {}, min(f.loss for f in self.fits.values())
        patience = np.clip(self.model.num_data // 8, _FRESH_EVERY, 3 * _FRESH_EVERY)
        for turn, (name, old) in enumerate(self.fits.items(), self._turn):
            leads, prior = name == self.leader, self._priors[name]
            due = old.loss - lowest < _CLOSE or turn % _LOSERS_EVERY == 0
            fits[name] = self._warm(
                objective, name, present if leads else old.vector, due * _WARM_STEPS
            )
            self._ages[name] = self._ages.get(name, turn - self._turn) + 1
            if self._ages[name] >= (patience if leads else 2 * patience):
                self._ages[name] = 0
                start = new_start(objective, prior, old.vector, rng)
                fits[name] = _least(fits[name], self._fresh(objective, name, start, rng))
        return fits


def _least(*fits: Fit) -> Fit:
    return min(fits, key=lambda f: f.loss)


class SparseRefitter:
    """A full fit the first time, and a few steps from there afterwards."""

    def __init__(self, model: SGPR) -> None:
        self.model, self.schedule = model, Schedule()

    def refit(self, rng: np.random.Generator) -> None:
        if is_featureless(self.model):
            return
        first, self.schedule.rows = not self.schedule.rows, self.model.num_data
        if first:
            fit(self.model, rng, num_starts=2)
        elif self.model.trainable_parameters:
            refit_sparse(Objective(self.model), rng, 10)
