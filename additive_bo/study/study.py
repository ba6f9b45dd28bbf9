"""A study: trials over a named space, kept in SQLite, suggested by the default optimiser."""

import copy
import itertools
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast, overload

import numpy as np

from additive_bo import checks
from additive_bo.models.names import AUTO, KERNEL_NAMES, KernelLike, check_kernel
from additive_bo.pareto import non_dominated
from additive_bo.space.description import from_description
from additive_bo.space.parameters import Params
from additive_bo.space.space import MAX_BATCH_SIZE, SpaceExhaustedError
from additive_bo.strategy.default import DefaultStrategy
from additive_bo.study.arguments import (
    SIGNS,
    Constraints,
    Names,
    SpaceLike,
    as_constraints,
    as_directions,
    as_names,
    as_space,
)
from additive_bo.study.asker import Asker
from additive_bo.study.history import values_of
from additive_bo.study.ledger import Ledger
from additive_bo.study.results import as_mapping, read
from additive_bo.study.storage import FilePath, Storage
from additive_bo.study.trial import Measured, Told, Trial, failure

if TYPE_CHECKING:
    import pandas as pd

    from additive_bo.sensitivity.report import Report

_NO_VALUE: Any = object()  # None will not do, because that is a failure


class Study:
    """An optimisation that is driven by `ask` and `tell`. Threads may share it.

    Args:
        space: a dict of `Real`, `Integer` and `Categorical`; a DataFrame whose rows are the only
            candidates; or a Trieste space, whose inputs are named x0, x1 and so on.
        direction: `"minimize"` or `"maximize"`, or a list of them for several objectives.
        seed: the same seed gives the same run. Without one, the file's or a random one is used.
        storage: an SQLite file to create or to resume. Processes on one machine may share it.
        kernel: as for `build_model`.
        constraints: what is known in advance, as `Linear`s, or functions from params to whether
            they are allowed.
    """

    def __init__(
        self,
        space: SpaceLike,
        direction: str | Sequence[str] = "minimize",
        seed: int | None = None,
        storage: FilePath | None = None,
        kernel: KernelLike = AUTO,
        *,
        constraints: Constraints = (),
    ) -> None:
        self.directions = as_directions(direction)
        check_kernel(kernel, (AUTO, *KERNEL_NAMES))
        self.space = as_space(space, constraints)
        seed = None if seed is None else checks.count("seed", seed, 0)
        new_seed = secrets.randbits(32) if seed is None else seed
        self.ledger = Ledger(self.space, self.directions, new_seed, storage)
        self.seed = self.ledger.seed if seed is None else seed
        self._signs = np.array([SIGNS[d] for d in self.directions])
        self._strategy = DefaultStrategy(self.space, kernel, self.seed)
        self.asker = Asker(self.ledger, self.space, self._strategy, self._signs, self.seed)

    @classmethod
    def load(
        cls,
        storage: FilePath,
        kernel: KernelLike = AUTO,
        *,
        constraints: Constraints = (),
    ) -> Self:
        """Open a stored study. Constraint functions are not stored, so give those again."""
        settings = Storage(storage, None).settings
        space = from_description(settings["space"], as_constraints(constraints))
        return cls(space, settings["directions"], None, storage, kernel)

    def __repr__(self) -> str:
        return f"<Study of {self.space.names} with {len(self.ledger.read()[0])} trials>"

    @overload
    def ask(self) -> Trial: ...

    @overload
    def ask(self, count: int) -> list[Trial]: ...

    def ask(self, count: int | None = None) -> Trial | list[Trial]:
        """A new pending trial, or a list of `count`, which is shorter if the space runs out.

        Raises:
            SpaceExhaustedError: if every point has been tried or is pending.
        """
        if count is None:
            return self.asker.for_user()
        trials = []
        for _ in range(checks.count("count", count, 1, MAX_BATCH_SIZE)):
            try:
                trials.append(self.asker.for_user())
            except SpaceExhaustedError:
                if not trials:
                    raise
                break
        return trials

    def tell(
        self, trial: Trial | int, value: Told, constraints: Mapping[str, Measured] | None = None
    ) -> Trial:
        """Finish a pending trial. A value of None, NaN or infinity records a failure.

        `constraints` are measured ones, by name. Each is met at or below zero. If one of them, or
        some of several objectives, are None or NaN, the result is partial: tell the rest later.
        """
        return self.ledger.tell(trial, read(value, len(self.directions), constraints))

    def fail(self, trial: Trial | int, reason: str = "", *, avoid: bool = True) -> Trial:
        """Mark a pending trial as failed. Clear `avoid` if its params were not to blame."""
        return self.ledger.fail(trial, failure(reason or "failed by the user", avoid))

    @overload
    def add(
        self, params: Params, value: Told, constraints: Mapping[str, Measured] | None = None
    ) -> Trial: ...

    @overload
    def add(
        self, params: "pd.DataFrame", value: Names = ..., constraints: Names | None = None
    ) -> list[Trial]: ...

    def add(
        self,
        params: "Params | pd.DataFrame",
        value: Told | Names = _NO_VALUE,
        constraints: Mapping[str, Measured] | Names | None = None,
    ) -> Trial | list[Trial]:
        """Record earlier results, which may lie outside the space. Returns the trial or trials.

        Either give one result, as params, a value and measured constraints; or give a DataFrame,
        the name of its result column (or a list of them), and the names of its constraint
        columns. A table from `to_dataframe` needs no names. A table is added whole or not at all.
        """
        objectives = len(self.directions)
        if hasattr(params, "columns"):
            from additive_bo.study.tables import read_results

            self.ledger.check_room(len(params))
            columns = None if value is _NO_VALUE else as_names("value", value)
            limits = None if constraints is None else as_names("constraints", constraints)
            with self.ledger.transaction():
                entries = read_results(params, self.space, self.ledger, objectives, columns, limits)
                return self.ledger.add(entries)
        if not isinstance(row := as_mapping(params), Mapping):
            raise TypeError(f"params must be a dict or a DataFrame, got {type(params)}")
        if value is _NO_VALUE:
            raise TypeError("add needs a value for these params")
        parsed, measured = self.space.parse(row), cast(Mapping[str, Measured] | None, constraints)
        with self.ledger.transaction():
            reading = self.ledger.ordered(read(value, objectives, measured))
            return self.ledger.add([(parsed, reading.outcome())])[0]

    @property
    def trials(self) -> list[Trial]:
        """Every trial in order, pending and failed ones included."""
        return copy.deepcopy(self.ledger.read()[0])

    @property
    def feasible_trials(self) -> list[Trial]:
        """The complete trials that lie within the space and meet every constraint."""
        return copy.deepcopy(self._feasible())

    def _feasible(self) -> list[Trial]:
        trials, points = self.ledger.read()
        names, inside = (
            self.ledger.constraint_names() or [],
            self.space.contains(points, recorded=True),
        )
        return [
            trial
            for trial in itertools.compress(trials, inside)
            if trial.has_all(names) and all(cast(float, trial.constraints[n]) <= 0 for n in names)
        ]

    def _eligible(self) -> list[Trial]:
        if len(self.directions) > 1:
            raise ValueError("a study with several objectives has no single best: use pareto_front")
        trials = self._feasible()
        if not trials:
            raise ValueError(
                "no trial has a whole result, lies within the space and meets the constraints"
            )
        return trials

    @property
    def best_trial(self) -> Trial:
        """The feasible trial with the best observed value."""
        trials = self._eligible()
        return copy.deepcopy(trials[np.argmin(self._signs * values_of(trials, 1))])

    @property
    def best_params(self) -> Params:
        """The params of `best_trial`."""
        return self.best_trial.params

    @property
    def best_value(self) -> float:
        """The value of `best_trial`."""
        return cast(float, self.best_trial.value)

    @property
    def pareto_front(self) -> list[Trial]:
        """The feasible trials that no other beats in every objective."""
        trials = self._feasible()
        on_front = non_dominated(self._signs * values_of(trials, len(self.directions)))
        return copy.deepcopy([t for t, keep in zip(trials, on_front, strict=True) if keep])

    def recommend(self) -> Trial:
        """The feasible trial that the model expects most of, with that estimate as its value.

        Under noise, the best observation is mostly the luckiest one.
        """
        eligible, history = self._eligible(), self.asker.history()
        points = history.points[[trial.number for trial in eligible]]
        means = self._strategy.describer.estimates(history, points)
        best = copy.deepcopy(eligible[means.argmin()])
        return replace(best, value=float(self._signs[0] * means.min()))

    def explain(self, objective: int = 0, *, seed: int = 0) -> "Report":
        """What the model has learned about an objective. See `additive_bo.explain`."""
        checks.count("objective", objective, 0, len(self.directions) - 1)
        history = self.asker.history()
        if np.isfinite(history.values[:, objective]).sum() < 2:
            raise ValueError("explain needs at least two complete trials")
        return self._strategy.describer.explain(history, objective, self._signs[objective], seed)

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each trial: its params, value, measured constraints, state and reason.

        Several objectives are value_0, value_1 and so on. If a parameter has the name of one of
        the other columns, that column is prefixed with "trial_".
        """
        from additive_bo.study.export import trials_table

        return trials_table(self.trials, self.space, len(self.directions))
