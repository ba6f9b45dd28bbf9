"""Trials, and the outcomes that finish them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from additive_bo.space.parameters import Params

type State = Literal["pending", "complete", "failed"]
type Told = ArrayLike | Result | None  # what an evaluation returns


@dataclass(frozen=True)
class Result:
    """A value with measured `constraints`, each of which is met at or below zero."""

    value: ArrayLike | None
    constraints: Mapping[str, float]


@dataclass(frozen=True)
class Trial:
    """One evaluation, as it stood when it was read from the study.

    `value` is None unless the trial is complete, and a tuple if there are several objectives.
    A failed trial has a `reason`; if `avoid` is set, the search steers away from it.
    """

    number: int
    params: Params
    state: State = "pending"
    value: float | tuple[float, ...] | None = None
    constraints: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    avoid: bool = False


class Outcome(TypedDict, total=False):
    """The fields of a `Trial` that say how it ended. A pending trial has none."""

    state: State
    value: float | tuple[float, ...]
    constraints: dict[str, float]
    reason: str
    avoid: bool


def outcome(told: Told, objectives: int, constraints: Mapping[str, float] | None = None) -> Outcome:
    """The fields of a trial that ended so. None, NaN and infinity make it a failure."""
    if isinstance(told, Result) and constraints is not None:
        raise TypeError("give constraints either in the Result or beside the value, not both")
    value, measured = (told.value, told.constraints) if isinstance(told, Result) else (told, {})
    if constraints is not None:
        measured = constraints
    if not isinstance(measured, Mapping) or not all(isinstance(name, str) for name in measured):
        raise TypeError(f"constraints must map names to numbers, got {measured!r}")
    try:
        numbers = np.ravel(np.array(value, float))
        limits = {name: np.array(limit, float).item() for name, limit in measured.items()}
    except (TypeError, ValueError):
        raise TypeError(f"a result must hold numbers, got {value!r} and {measured!r}") from None
    plain = numbers.item() if len(numbers) == 1 else tuple(numbers.tolist())
    if not np.isfinite(numbers).all():
        return failure(f"the value was {None if value is None else plain}")
    if not np.isfinite(list(limits.values())).all():
        return failure(f"the constraints were {limits!r}")
    if len(numbers) != objectives:
        raise ValueError(f"the study has {objectives} objective(s), got the value {value!r}")
    return {"state": "complete", "value": plain, "constraints": limits}


def failure(reason: str, avoid: bool = True) -> Outcome:
    """The fields of a failed trial."""
    return {"state": "failed", "reason": str(reason), "avoid": bool(avoid)}
