"""Fitting one model under each of several structures, as its data grow."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from additive_bo.fitting.loss import Fit, Loss
from additive_bo.fitting.multistart import new_start, subset
from additive_bo.fitting.vector import ParameterVector, PriorChanges, VectorPrior
from additive_bo.models.conditioning import posterior_of
from additive_bo.models.gpr import GPR
from additive_bo.models.posterior import Posterior
from additive_bo.models.priors import fixed_at
from additive_bo.surrogate.outliers import could_write_off, find_write_off

_TOLERANCE = 0.03  # nats; far below what changes a prediction

# A warm fit goes on from the last one. With many rows, steps are dear and the start is close.
_WARM_STEPS, _MIN_WARM_STEPS = 12, 3
_WARM_WORK = 4000  # steps × rows

# A fresh fit starts elsewhere. It only has to find the basin, so some rows are enough.
_FRESH_STEPS = 40
_FRESH_ROWS = 250
_FIRST_STARTS = 3  # for a lone structure; several are each other's other starts
# The basin changes less and less, so the wait for a fresh fit grows with the data.
_MIN_WAIT, _MAX_WAIT = 5, 15  # refits
_ROWS_PER_WAIT = 8
# Nats by which new results can raise the loss before it is plain that warm fits are stuck. The
# loss of many rows drifts further, so for those it is so much for each row.
_SHOCK, _SHOCK_PER_ROW = 50.0, 0.5

_CLOSE = 3.0  # nats behind the leader, within which a structure is refitted every time
_TRAILING_EVERY = 4  # the others are refitted once in so many times

_HEEDING = "heeding outliers"  # the name of a fit whose noise is held at that of typical results


class Contender(Protocol):
    """What a contest needs of a structure."""

    @property
    def name(self) -> str: ...

    @property
    def height_noise(self) -> bool:
        """Whether it takes high results for noise."""

    def priors(self, model: GPR) -> PriorChanges:
        """Where its priors differ from the model's own. They may fix parameters."""


class AsBuilt:
    """The single structure of a named or supplied kernel."""

    name, height_noise = "as built", False

    def priors(self, model: GPR) -> PriorChanges:
        return []


@dataclass(frozen=True)
class StructureFit:
    """One structure's own parameter `vector`, with its `loss`: the lower, the better supported."""

    parameters: ParameterVector
    prior: VectorPrior
    vector: np.ndarray
    loss: float = np.inf
    age: int = 0  # refits since its last fresh start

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
        steps = _FRESH_STEPS // 2 if model.num_data > 2 * _FRESH_ROWS else _FRESH_STEPS
        loss = Loss(self.parameters, self.prior, subset(model.data, _FRESH_ROWS, rng))
        found = self._at(loss.minimise(start, steps, _TOLERANCE))
        return found.rescored() if model.num_data > _FRESH_ROWS else found

    def from_the_prior(self, rng: np.random.Generator) -> Self:
        return self.fresh(self.prior.mode(otherwise=self.vector), rng)

    def new_start(self, rng: np.random.Generator) -> np.ndarray:
        self.parameters.write(self.vector)
        return new_start(self.parameters, self.prior, rng)


def _best(*fits: StructureFit) -> StructureFit:
    return min(fits, key=lambda fit: fit.loss)


class Contest:
    """Keeps the `fits` of some structures by name. The `best` has the least loss.

    A structure with height noise finds a minimum sooner, but is wrong about high results. So the
    `leader` is the best of the others, unless the model is `for_search` alone. The model is left
    with the leader's parameters, so that Trieste's graphs follow the leader.

    If it `heeds_outliers`, a leader that writes a result off as noise gives way to a fit that does
    not, if there is one. A measured violation of a limit is then not predicted to be safe.
    """

    def __init__(
        self,
        model: GPR,
        structures: Sequence[Contender],
        for_search: bool = False,
        heeds_outliers: bool = False,
    ) -> None:
        names = [structure.name for structure in structures]
        if len(set(names)) < len(names):
            raise ValueError(f"structures must have different names, got {names}")
        self.model, self.structures, self.for_search = model, structures, for_search
        self.heeds_outliers = heeds_outliers
        self.fits: dict[str, StructureFit] = {}
        self.leader: str | None = None
        self.best: str | None = None
        self._parameters: ParameterVector | None = None
        self._refits = self._rows = 0

    def refit(self, rng: np.random.Generator) -> None:
        if self._parameters is None or self._parameters.is_stale:
            if not self.model.trainable_parameters:
                return
            self._parameters, self.fits = ParameterVector(self.model), {}
        self._refits += 1
        parameters = self._parameters
        kept = parameters.read()
        try:
            fits = self._next_fits(kept, rng) if self.fits else self._first_fits(parameters, rng)
            ranked = sorted(self.structures, key=lambda structure: fits[structure.name].loss)
            best = ranked[0].name
            leader = next((s.name for s in ranked if self.for_search or not s.height_noise), best)
            if not self.fits and self.model.num_data > _FRESH_ROWS:  # they have not seen every row
                fits |= {name: fits[name].warm() for name in {best, leader}}
            if self.heeds_outliers and (heeding := self._heeding_outliers(fits[leader], rng)):
                fits[_HEEDING], leader = heeding, _HEEDING
            if np.isfinite(fits[leader].loss):
                self.fits, self.leader, self.best, kept = fits, leader, best, fits[leader].vector
                self._rows = self.model.num_data
            else:
                message = "No structure had a finite likelihood, so the parameters are unchanged."
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        finally:
            parameters.write(kept)

    def _heeding_outliers(self, fit: StructureFit, rng: np.random.Generator) -> StructureFit | None:
        """If this fit writes a result off as noise, the best that does not."""
        parameters, variance = fit.parameters, self.model.likelihood.variance
        if not np.isfinite(fit.loss):
            return None
        parameters.write(fit.vector)
        if not could_write_off(self.model) or (write_off := find_write_off(self.model)) is None:
            return None
        fixed_noise = (variance, fixed_at(np.log(write_off.noise)))
        fits = []
        for structure in self.structures:
            if not structure.height_noise:
                prior = parameters.prior([*structure.priors(self.model), fixed_noise])
                fits.append(StructureFit(parameters, prior, fit.vector).from_the_prior(rng))
        highest_loss = np.inf if write_off.is_certain else fit.loss + _CLOSE
        for candidate in sorted(fits, key=lambda fit: fit.loss):
            parameters.write(candidate.vector)
            if candidate.loss < highest_loss and find_write_off(self.model) is None:
                return candidate
        return None

    def search_vector(self) -> np.ndarray | None:
        """The best structure's vector, unless it leads or the user has since changed the model."""
        if self.best == self.leader or self.best is None or self.leader is None:
            return None
        leader = self.fits[self.leader]
        if leader.parameters.is_stale or not np.allclose(leader.parameters.read(), leader.vector):
            return None
        return self.fits[self.best].vector

    def _first_fits(
        self, parameters: ParameterVector, rng: np.random.Generator
    ) -> dict[str, StructureFit]:
        present, typical, fits = parameters.read(), parameters.typical(), {}
        # Fitting moves the model's parameters, so all the priors are taken first.
        priors = {s.name: parameters.prior(s.priors(self.model)) for s in self.structures}
        for position, (name, prior) in enumerate(priors.items()):
            # Different ages spread the structures' fresh starts over different refits.
            unfitted = StructureFit(parameters, prior, present, age=position)
            if len(self.structures) > 1:
                starts = [prior.mode(otherwise=present)]
            else:
                starts = [present, *(unfitted.new_start(rng) for _ in range(_FIRST_STARTS - 1))]
            if not np.array_equal(typical, present):  # a supplied kernel may be in other units
                starts.append(typical)
            fits[name] = _best(*(unfitted.fresh(start, rng) for start in starts))
        return fits

    def _next_fits(self, present: np.ndarray, rng: np.random.Generator) -> dict[str, StructureFit]:
        least_loss = min(self.fits[structure.name].loss for structure in self.structures)
        leader_wait = min(max(self.model.num_data // _ROWS_PER_WAIT, _MIN_WAIT), _MAX_WAIT)
        fits = {}
        for position, name in enumerate(structure.name for structure in self.structures):
            old, leads = self.fits[name], name == self.leader
            is_close = old.loss - least_loss < _CLOSE
            has_its_turn = (self._refits + position) % _TRAILING_EVERY == 0
            # The user may have assigned to the leader's parameters since the last refit.
            fit = replace(old, vector=present if leads else old.vector, age=old.age + 1)
            fit = fit.warm() if is_close or has_its_turn else fit.rescored()
            if fit.age >= (leader_wait if name == self.best else 2 * leader_wait):
                fit = replace(_best(fit, fit.fresh(old.new_start(rng), rng)), age=0)
            fits[name] = fit
        expected_loss = least_loss * self.model.num_data / self._rows
        shock = max(_SHOCK, _SHOCK_PER_ROW * self.model.num_data)
        if min(fit.loss for fit in fits.values()) > expected_loss + shock:
            fits = {name: _best(fit, fit.from_the_prior(rng)) for name, fit in fits.items()}
        return fits
