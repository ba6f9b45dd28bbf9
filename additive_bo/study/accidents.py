"""Failures for which the params may not be to blame: a typo, a full disk, a server that was down.

Only running a trial again can tell. If it then succeeds, the failures of its kind are forgiven.
"""

import builtins
import re
from collections.abc import Sequence
from pickle import PicklingError

from additive_bo.study.trial import Trial

_BUGS = (AttributeError, ImportError, LookupError, NameError, PicklingError, SyntaxError, TypeError)
_OUTAGES = (MemoryError, OSError)  # these can pass without any change to the objective
_KNOWN = {**vars(builtins), "PicklingError": PicklingError}
_STREAK = 3  # errors in a row at the end of a run, whatever their kind
# Trials in a run, which can then spare one for a doubt that was tested before.
_AFFORDABLE_FROM = 10
# A solver's colours and other control characters, which no spreadsheet can hold.
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f]")

RETURNED = "it returned"  # begins the reason for a return value that is no result
RETURNED_NONE = "the value was None"  # this may be meant as a failure, or be a forgotten `return`


def describe(error: BaseException) -> str:
    """The reason that a trial gets. `kind_of` reads it.

    A library's own kind of bug or outage is followed by Python's: "URLError (OSError): ...".
    """
    kind = type(error).__name__
    if isinstance(error, _BUGS + _OUTAGES) and kind not in _KNOWN:
        bases = (base.__name__ for base in type(error).__mro__)
        kind += f" ({next(base for base in bases if _is(base, _BUGS + _OUTAGES))})"
    return _UNPRINTABLE.sub("", f"{kind}: {error}")


def kind_of(trial: Trial) -> str | None:
    """The exception or the return value for which this trial's params are avoided, if any."""
    if not trial.avoid or not trial.reason:
        return None
    if trial.reason == RETURNED_NONE:
        return RETURNED_NONE
    if trial.reason.startswith(RETURNED):
        return TypeError.__name__
    match = re.match(r"(\w+)(?: \((\w+)\))?: ", trial.reason)
    return match and (match[2] or match[1])


def _is(kind: str, errors: tuple[type[BaseException], ...]) -> bool:
    error = _KNOWN.get(kind)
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
        self._unlikely: list[str] = []  # kinds to test only if there is nothing else to run
        for kind, trials in self._failures.items():
            was_tested = len({repr(trial.params) for trial in trials}) < len(trials)
            if was_tested and budget < _AFFORDABLE_FROM:
                self._confirmed.add(kind)
            elif _is(kind, _BUGS + _OUTAGES) or last.count(kind) == _STREAK:
                self._due.append(kind)
            elif not was_tested and kind != RETURNED_NONE:
                self._unlikely.append(kind)

    def widen(self) -> bool:
        """Doubt every error of an earlier call that was never tested. Returns whether any is."""
        self._due += self._unlikely
        self._unlikely = []
        return bool(self._due)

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
