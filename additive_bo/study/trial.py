"""Trials, and the outcomes that finish them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

from additive_bo.space.parameters import Params

type State = Literal["pending", "complete", "failed"]
type Measured = float | None  # None if it is not known, or not yet
type Told = ArrayLike | Result | None  # what an evaluation returns


@dataclass(frozen=True)
class Result:
    """A value with measured `constraints`, each of which is met at or below zero."""

    value: ArrayLike | None
    constraints: Mapping[str, Measured]


@dataclass(frozen=True)
class Trial:
    """One evaluation, as it stood when it was read from the study.

    `value` is None unless the trial is complete, and a tuple if there are several objectives.
    In a partial result, some of the objectives or `constraints` are None.
    A failed trial has a `reason`; if `avoid` is set, the search steers away from it.
    """

    number: int
    params: Params
    state: State = "pending"
    value: Measured | tuple[Measured, ...] = None
    constraints: dict[str, Measured] = field(default_factory=dict)
    reason: str | None = None
    avoid: bool = False

    def has_all(self, constraints: Iterable[str]) -> bool:
        """Whether every objective, and each of these constraints, has been measured."""
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        return None not in (*values, *map(self.constraints.get, constraints))


class Outcome(TypedDict, total=False):
    """The fields of a `Trial` that say how it ended. A pending trial has none."""

    state: State
    value: Measured | tuple[Measured, ...]
    constraints: dict[str, Measured]
    reason: str
    avoid: bool


def failure(reason: str, avoid: bool = True) -> Outcome:
    """The fields of a failed trial."""
    return {"state": "failed", "reason": str(reason), "avoid": bool(avoid)}
