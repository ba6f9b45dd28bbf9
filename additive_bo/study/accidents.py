"""Failures for which the params may not be to blame: a typo, a full disk, a server that was down.

Only running a trial again can tell. If it then succeeds, the failures of its kind are forgiven.
"""

import builtins
import re
from collections.abc import Sequence

from additive_bo.study.trial import Trial

_BUGS = (AttributeError, ImportError, LookupError, NameError, SyntaxError, TypeError)
_OUTAGES = (MemoryError, OSError)  # these can pass without any change to the objective
_STREAK = 3  # errors in a row at the end of a run, whatever their kind
_AFFORDABLE_FROM = (
    10  # trials in a run, which can then spare one for a doubt that was tested before
)


def describe(error: BaseException) -> str:
    """The reason that a trial gets. `kind_of` reads it."""
    return f"{type(error).__name__}: {error}"


def kind_of(trial: Trial) -> str | None:
    """The name of the exception for which this trial's params are avoided, if there was one."""
    match = re.match(r"(\w+): ", trial.reason or "")
    return match[1] if trial.avoid and match else None


def _is(kind: str, errors: tuple[type[BaseException], ...]) -> bool:
    error = getattr(builtins, kind, None)
    return isinstance(error, type) and issubclass(error, errors)


class Doubts:
    """The failures that one call of `minimize` will test, at most one of each kind at a time."""

    def __init__(self, earlier: Sequence[Trial], budget: float) -> None:
        finished = [trial for trial in earlier if trial.state == "complete" or trial.avoid]
        self._failures: dict[str, list[Trial]] = {}
        for trial in finished:
            if kind := kind_of(trial):
                self._failures.setdefault(kind, []).append(trial)
        last = [kind_of(trial) for trial in finished[-_STREAK:]]
        self._due: list[str] = []  # kinds to test now
        self._tests: dict[int, str] = {}  # the kind that each trial under way is testing
        self._confirmed: set[str] = set()
        for kind, trials in self._failures.items():
            was_tested = len({repr(trial.params) for trial in trials}) < len(trials)
            if was_tested and budget < _AFFORDABLE_FROM:
                self._confirmed.add(kind)
            elif _is(kind, _BUGS + _OUTAGES) or last.count(kind) == _STREAK:
                self._due.append(kind)

    def next(self) -> Trial | None:
        """A failed trial to run again now, if there is one."""
        return self._failures[self._due[0]][-1] if self._due else None

    def started(self, number: int) -> None:
        """This trial repeats the `next` one."""
        self._tests[number] = self._due.pop(0)

    def finished(self, trial: Trial) -> list[int]:
        """Take note of an outcome. Returns the numbers of the failures that it has cleared."""
        tested, cleared = self._tests.pop(trial.number, None), []
        if tested and trial.state == "complete":
            cleared = self._failures.pop(tested)
        elif tested:
            self._confirmed.add(tested)
        if kind := kind_of(trial):
            self._failures.setdefault(kind, []).append(trial)
        if trial.state == "complete":  # so any outage is over
            settled = {*self._confirmed, *self._due, *self._tests.values()}
            self._due += [k for k in self._failures if _is(k, _OUTAGES) and k not in settled]
        return [failure.number for failure in cleared]
