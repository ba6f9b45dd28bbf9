"""Fitting one model under each of several structures, as its data grow."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from additive_bo.fitting.vector import ParameterVector, PriorChanges
from additive_bo.models.gpr import GPR
from additive_bo.models.priors import fixed_at
from additive_bo.surrogate.averaging import average, shares_of
from additive_bo.surrogate.outliers import HARMLESS_NOISE, find_write_off
from additive_bo.surrogate.structure_fit import FRESH_ROWS, StructureFit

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

    def priors(self, model: GPR) -> PriorChanges:
        """Where its priors differ from the model's own. They may fix parameters."""


class AsBuilt:
    """The single structure of a named or supplied kernel."""

    name = "as built"

    def priors(self, model: GPR) -> PriorChanges:
        return []


def _best(*fits: StructureFit) -> StructureFit:
    return min(fits, key=lambda fit: fit.loss)


class Contest:
    """Keeps the `fits` of some structures by name. The `leader` has the least loss.

    The model is left with the leader's parameters. Or, if the contest `averages`, it is left with
    the average of all the structures, in which each has one of the `shares`.

    If it `heeds_outliers`, a model that writes a result off as noise gives way to a fit that does
    not, if there is one. A measured violation of a limit is then not predicted to be safe.
    """

    def __init__(
        self,
        model: GPR,
        structures: Sequence[Contender],
        averages: bool = False,
        heeds_outliers: bool = False,
    ) -> None:
        names = [structure.name for structure in structures]
        if len(set(names)) < len(names):
            raise ValueError(f"structures must have different names, got {names}")
        self.model, self.structures, self.averages = model, structures, averages
        self.heeds_outliers = heeds_outliers
        self.fits: dict[str, StructureFit] = {}
        self.leader: str | None = None
        self.shares: dict[str, float] = {}
        self._written = np.empty(0)  # the vector that the last refit left in the model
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
            leader = min(fits, key=lambda name: fits[name].loss)
            if not np.isfinite(fits[leader].loss):
                message = "No structure had a finite likelihood, so the parameters are unchanged."
                warnings.warn(message, RuntimeWarning, stacklevel=2)
                return
            if not self.fits and self.model.num_data > FRESH_ROWS:  # they have not seen every row
                fits[leader] = fits[leader].warm()
            shares, vector = {leader: 1.0}, fits[leader].vector
            if self.averages:
                shares = shares_of({name: fit.loss for name, fit in fits.items()})
                fits |= {name: fits[name].with_variances(rng) for name in shares}
                vector = average(self.model, [fits[name] for name in shares], [*shares.values()])
            present = replace(fits[leader], vector=vector)
            if self.heeds_outliers and (heeding := self._heeding_outliers(present, rng)):
                fits[_HEEDING], leader = heeding, _HEEDING
                shares, vector = {leader: 1.0}, heeding.vector
            self.fits, self.leader, self.shares = fits, leader, shares
            self._written, self._rows = vector, self.model.num_data
            kept = vector
        finally:
            parameters.write(kept)

    def _heeding_outliers(self, fit: StructureFit, rng: np.random.Generator) -> StructureFit | None:
        """If this fit writes a result off as noise, the best that does not."""
        parameters, variance = fit.parameters, self.model.likelihood.variance
        # Reading the vector is far quicker than writing it and looking.
        if not np.any(fit.vector[parameters.entries_of([variance])] > np.log(HARMLESS_NOISE)):
            return None
        parameters.write(fit.vector)
        if (write_off := find_write_off(self.model)) is None:
            return None
        fixed_noise = (variance, fixed_at(np.log(write_off.noise)))
        fits = []
        for structure in self.structures:
            prior = parameters.prior([*structure.priors(self.model), fixed_noise])
            fits.append(StructureFit(parameters, prior, fit.vector).from_the_prior(rng))
        highest_loss = np.inf if write_off.is_certain else fit.loss + _CLOSE
        for candidate in sorted(fits, key=lambda fit: fit.loss):
            parameters.write(candidate.vector)
            if candidate.loss < highest_loss and find_write_off(self.model) is None:
                return candidate
        return None

    def search_vector(self) -> np.ndarray | None:
        """The best structure's own vector, unless the user has since changed the model."""
        if not self.fits or self._parameters is None or self._parameters.is_stale:
            return None
        if not np.allclose(self._parameters.read(), self._written):
            return None
        return _best(*(fit for name, fit in self.fits.items() if name != _HEEDING)).vector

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
        was_assigned = not np.allclose(present, self._written)  # by the user, since the last refit
        fits = {}
        for position, name in enumerate(structure.name for structure in self.structures):
            old, leads = self.fits[name], name == self.leader
            is_close = old.loss - least_loss < _CLOSE
            has_its_turn = (self._refits + position) % _TRAILING_EVERY == 0
            start = present if leads and was_assigned else old.vector
            fit = replace(old, vector=start, age=old.age + 1)
            fit = fit.warm() if is_close or has_its_turn else fit.rescored()
            if fit.age >= (leader_wait if leads else 2 * leader_wait):
                fit = replace(_best(fit, fit.fresh(old.new_start(rng), rng)), age=0)
            fits[name] = fit
        expected_loss = least_loss * self.model.num_data / self._rows
        shock = max(_SHOCK, _SHOCK_PER_ROW * self.model.num_data)
        if min(fit.loss for fit in fits.values()) > expected_loss + shock:
            fits = {name: _best(fit, fit.from_the_prior(rng)) for name, fit in fits.items()}
        return fits
