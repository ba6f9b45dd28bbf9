"""A study's record of trials: a view of the storage that is kept up to date, and its rules."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from additive_bo import checks
from additive_bo.space.description import describe
from additive_bo.space.parameters import Params
from additive_bo.space.recorded import identify
from additive_bo.space.space import Space
from additive_bo.study.owners import Identity
from additive_bo.study.results import Reading
from additive_bo.study.settings import check_same
from additive_bo.study.storage import FilePath, Settings, Storage
from additive_bo.study.trial import Outcome, Trial

MAX_TRIALS = 100_000
_NEW_CONSTRAINT = (
    "To bring in another, give the table from to_dataframe() a column for it, and add that to a "
    "new study with the names of all the constraints"
)


class Ledger:
    """Trials are written to the storage alone and read back from it, so the two cannot differ."""

    def __init__(
        self, space: Space, directions: list[str], seed: int, path: FilePath | None
    ) -> None:
        settings: Settings = {"space": describe(space), "directions": directions, "seed": seed}
        self._storage, self._space = Storage(path, settings), space
        check_same(self._storage.settings, settings, path)
        self.seed: int = self._storage.settings["seed"]
        self._trials: dict[int, Trial] = {}
        self._points: dict[int, np.ndarray] = {}
        self._pending: set[int] = set()
        self._measured: list[str] | None = None
        self._revision = 0
        self._identity, self._lock = Identity(), threading.RLock()

    def _refresh(self) -> None:
        changed, latest = self._storage.changes(self._revision)
        if not changed:
            return
        trials = [replace(trial, params=self._space.parse(trial.params)) for trial in changed]
        # Format 1 kept a rounded candidate as it was told.
        points = self._space.encode(identify(self._space, [trial.params for trial in trials]))
        for trial, point in zip(trials, points, strict=True):
            self._trials[trial.number], self._points[trial.number] = trial, point
            (self._pending.add if trial.state == "pending" else self._pending.discard)(trial.number)
            if trial.state == "complete":
                self._measured = list(dict.fromkeys([*(self._measured or ()), *trial.constraints]))
        self._revision = latest  # last, so that an interrupted refresh is repeated

    def constraint_names(self) -> list[str] | None:
        """Those of any complete trial, or None until there is one."""
        with self._lock:
            self._refresh()
            return self._measured

    def read(self) -> tuple[list[Trial], np.ndarray]:
        """All trials in order, which callers must not change, and their points."""
        with self._lock:
            self._refresh()
            points = np.reshape(list(self._points.values()), (-1, self._space.dimension))
            return list(self._trials.values()), points

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other threads and processes out. Nothing may be read after a write inside it."""
        with self._lock, self._storage.transaction():
            self._refresh()
            yield

    def check_room(self, count: int) -> None:
        if len(self._trials) + count > MAX_TRIALS:
            raise ValueError(
                f"a study holds at most {MAX_TRIALS} trials; this one has {len(self._trials)}, "
                f"and {count} more were asked for"
            )

    def ordered(self, reading: Reading) -> Reading:
        """With its values in the order of the objectives. The first labels that come set that."""
        if reading.labels is None:
            return reading
        for pattern in ("{}", "value_{}"):  # these say their own order
            numbered = [pattern.format(i) for i in range(len(reading.labels))]
            if sorted(reading.labels) == sorted(numbered):
                return reading.in_order(numbered)
        return reading.in_order(self.labels(reading.labels))

    def labels(self, otherwise: Sequence[str]) -> list[str]:
        """The labels of the objectives. If there are none yet, these are taken.

        Ask within the `transaction` that writes their result, so that a refused one leaves none.
        """
        if len(set(otherwise)) < len(otherwise):
            raise ValueError(f"the labels of the objectives must differ, got {list(otherwise)}")
        with self.transaction():
            settings = self._storage.read_settings()
            if "labels" not in settings:
                settings["labels"] = list(otherwise)
                self._storage.write_settings(settings)
            return settings["labels"]

    def add(self, entries: Sequence[tuple[Params, Outcome]]) -> list[Trial]:
        """Earlier results, all or none."""
        rows = identify(self._space, [params for params, _ in entries])
        with self.transaction():
            self.check_room(len(entries))
            numbered = enumerate(zip(rows, entries, strict=True), len(self._trials))
            trials = [Trial(n, params, **outcome) for n, (params, (_, outcome)) in numbered]
            for trial in trials:
                self._check_constraints(trial)
            return self._write(trials)

    def tell(self, trial: Trial | int, reading: Reading) -> Trial:
        """Give a pending trial its result, or a partial result some of what it lacks."""
        with self.transaction():
            stored, reading = self._find(trial, bool(reading.constraints)), self.ordered(reading)
            if stored.state == "complete" and not stored.has_all(self._measured or ()):
                reading = reading.completing(stored)
            else:
                _check_pending(stored)
            told = replace(stored, **reading.outcome())
            self._check_constraints(told)
            return self._write([told])[0]

    def fail(self, trial: Trial | int, outcome: Outcome) -> Trial:
        """Give a pending trial the outcome of a failure."""
        with self.transaction():
            stored = self._find(trial)
            _check_pending(stored)
            return self.rewrite([stored.number], outcome)[0]

    def keep(self, number: int, outcome: Outcome) -> Trial:
        """Record what an evaluation gave. If another has told its trial, it gets a new one."""
        with self.transaction():
            stored = self._trials[number]
            if stored.state == "pending":
                return self.rewrite([number], outcome)[0]
            if outcome["state"] == "failed" or replace(stored, **outcome) == stored:
                return copy.deepcopy(stored)
            return self._write([Trial(len(self._trials), stored.params, **outcome)])[0]

    def forgive(self, numbers: Sequence[int]) -> None:
        """Stop steering away from these failures."""
        if numbers:
            with self.transaction():
                self.rewrite(numbers, {"avoid": False})

    # These four belong inside a `transaction`.

    def start(self, params: Params, runs: int) -> Trial:
        """A new pending trial, which this ledger owns."""
        self.check_room(1)
        self._storage.write_owner(len(self._trials), self._identity.owner(runs))
        return self._write([Trial(len(self._trials), params)])[0]

    def orphans(self) -> dict[int, int]:
        """The pending trials whose owner is gone or unknown, and how often each has been run."""
        pending = sorted(self._pending)
        owners = self._storage.owners(pending)
        gone = {owner: owner.is_gone() for owner in set(owners.values())}
        runs = {number: owner.runs for number, owner in owners.items()}
        return {n: runs.get(n, 0) for n in pending if n not in owners or gone[owners[n]]}

    def claim(self, number: int, runs: int) -> Trial:
        """Take over a pending trial."""
        self._storage.write_owner(number, self._identity.owner(runs))
        return copy.deepcopy(self._trials[number])

    def rewrite(self, numbers: Sequence[int], outcome: Outcome) -> list[Trial]:
        return self._write([replace(self._trials[number], **outcome) for number in numbers])

    def _find(self, trial: Trial | int, has_constraints: bool = False) -> Trial:
        number = trial.number if isinstance(trial, Trial) else checks.count("trial", trial, 0)
        if number not in self._trials:
            raise ValueError(f"this study has no trial {number}")
        stored = self._trials[number]
        # An objective may well have popped from its params, or added to them.
        if isinstance(trial, Trial) and any(
            trial.params.get(name, value) != value for name, value in stored.params.items()
        ):
            result = "value, constraints" if has_constraints else "value"
            raise ValueError(
                f"trial {number} of this study has the params {stored.params}, not {trial.params}. "
                f"If those were run in its place, call study.add(trial.params, {result}) and "
                f"study.fail({number}, avoid=False)"
            )
        return stored

    def _check_constraints(self, trial: Trial) -> None:
        if trial.state != "complete" or self._measured is None:
            return
        if set(self._measured) != set(trial.constraints):
            lacks_some = set(trial.constraints) < set(self._measured)
            advice = "Give None for one that was not measured" if lacks_some else _NEW_CONSTRAINT
            raise ValueError(
                f"every result must have the constraints {sorted(self._measured)}, "
                f"got {sorted(trial.constraints)}. {advice}"
            )

    def _write(self, trials: list[Trial]) -> list[Trial]:
        self._storage.write(trials)
        return copy.deepcopy(trials)


def _check_pending(trial: Trial) -> None:
    if trial.state != "pending":
        raise ValueError(f"trial {trial.number} was already told: it is {trial.state}")
