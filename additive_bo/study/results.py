"""From what an evaluation returns to what a trial records."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from additive_bo import checks
from additive_bo.space.choices import loose
from additive_bo.study.trial import Measured, Outcome, Result, Told, Trial, failure


@dataclass(frozen=True)
class Reading:
    """A result as plain floats, with None for what was not measured.

    Values that came as a pandas Series have `labels`, which say what objective each belongs to.
    """

    values: tuple[Measured, ...]
    constraints: dict[str, Measured] = field(default_factory=dict)
    labels: tuple[str, ...] | None = None

    def in_order(self, labels: Sequence[str]) -> Self:
        """With its values in the order of these labels."""
        positions = positions_of(labels, self.labels or ())
        if positions is None:
            raise ValueError(
                f"the objectives have had the labels {list(labels)}, got {list(self.labels or ())}."
                " Use those, or give a list"
            )
        return replace(self, values=tuple(self.values[i] for i in positions))

    def completing(self, trial: Trial) -> Self:
        """Together with what a partial result already holds, which it must not contradict."""
        known = trial.value if isinstance(trial.value, tuple) else (trial.value,)

        def merged(old: Measured, new: Measured) -> Measured:
            if None not in (old, new) and old != new:
                raise ValueError(f"trial {trial.number} was already told {old}, not {new}")
            return new if old is None else old

        if any(value is not None and math.isinf(value) for value in self.values):
            raise ValueError(f"trial {trial.number} has a result, so it can no longer fail")
        constraints = {
            name: merged(trial.constraints.get(name), self.constraints.get(name))
            for name in trial.constraints | self.constraints
        }
        return replace(self, values=tuple(map(merged, known, self.values)), constraints=constraints)

    def outcome(self) -> Outcome:
        """It is a failure if there is no value at all, or an infinite one."""
        value = self.values[0] if len(self.values) == 1 else self.values
        known = [v for v in self.values if v is not None]
        if known and all(map(math.isfinite, known)):
            return {"state": "complete", "value": value, "constraints": self.constraints}
        measured = {name: c for name, c in self.constraints.items() if c is not None}
        reason = f"the value was {value if known else 'missing'}"
        return {**failure(reason), "constraints": {**measured}}


def positions_of(wanted: Sequence[str], labels: Sequence[str]) -> list[int] | None:
    """Where each wanted label stands, whatever its case. None unless the two sets are the same."""
    for normal in (str, loose):
        found = [normal(label) for label in labels]
        if sorted(found) == sorted(set(map(normal, wanted))):
            return [found.index(normal(label)) for label in wanted]
    return None


def read(told: Told, objectives: int, constraints: Mapping[str, Measured] | None = None) -> Reading:
    """Check a result. The TypeError or ValueError for an odd one shows what it was."""
    if isinstance(told, Result) and constraints is not None:
        raise TypeError("give constraints either in the Result or beside the value, not both")
    value, limits = (
        (told.value, told.constraints) if isinstance(told, Result) else (told, constraints)
    )
    values = tuple(_measured("a result", entry) for entry in _entries(value))
    labels = _labels(value) if objectives > 1 else None
    if len(values) != objectives:
        if not values or any(v is not None and math.isfinite(v) for v in values):
            raise ValueError(f"the study has {objectives} objective(s), got the value {value!r}")
        # One NaN or infinity will do to say that an evaluation has failed.
        infinite = [v for v in values if v is not None and math.isinf(v)]
        values, labels = (infinite[0] if infinite else None,) * objectives, None
    return Reading(values, _read_constraints(limits), labels)


def salvage(told: Told, objectives: int) -> Reading | None:
    """Of a result that `read` refuses, the value and those constraints that are numbers."""
    if not isinstance(told, Result) or not isinstance(told.constraints, Mapping):
        return None
    try:
        reading = read(told.value, objectives, dict.fromkeys(told.constraints))
    except (TypeError, ValueError):
        return None
    for name, value in told.constraints.items():
        with suppress(TypeError):
            reading.constraints.update(_read_constraints({name: value}))
    return reading


def _read_constraints(constraints: object) -> dict[str, Measured]:
    named = {} if constraints is None else as_mapping(constraints)
    if not isinstance(named, Mapping) or not all(isinstance(name, str) for name in named):
        raise TypeError(f"constraints must map names to numbers, got {constraints!r}")
    measured = {}
    for name, value in named.items():
        what, entries = f"the constraint {name!r}, which is met at or below 0,", _entries(value)
        if len(entries) != 1:
            raise TypeError(f"{what} must be one number, got {value!r}")
        measured[name] = _measured(what, entries[0])
    return measured


def _is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and np.ndim(value) == 1


def _labels(value: Any) -> tuple[str, ...] | None:
    """Those of a Series, or of a DataFrame's one row."""
    is_row = hasattr(value, "columns") and len(value) == 1
    return tuple(map(str, value.keys())) if is_row or _is_series(value) else None


def as_mapping(value: Any) -> Any:
    """A dict for a pandas Series, such as a table's row. Anything else is left as it is."""
    return dict(value.items()) if _is_series(value) else value


def _entries(value: Any) -> list[object]:
    """The single entries of nested lists, arrays and tensors, each still of its own type."""
    if isinstance(value, list | tuple) or _is_series(value):
        return [entry for item in value for entry in _entries(item)]
    if hasattr(value, "columns"):
        return list(value.to_numpy(object).flat)
    if hasattr(value, "detach"):  # NumPy cannot read a PyTorch loss that still has its gradient
        return _entries(value.tolist())
    try:
        return list(np.asanyarray(value).flat) if np.ndim(value) else [value]
    except Exception:  # its own conversion may raise anything, which `_measured` then reports
        return [value]


def _measured(what: str, entry: object) -> Measured:
    try:
        number = checks.number(entry)
    except Exception as error:  # the entry's own conversion may raise anything
        raise TypeError(f"{what} must hold numbers, got {reprlib.repr(entry)}: {error}") from None
    return None if math.isnan(number) else number
