"""A study's record of trials: a view of the storage that is kept up to date, and its rules."""

import copy
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from additive_bo import checks
from additive_bo.space.description import describe
from additive_bo.space.parameters import Params
from additive_bo.space.space import Space
from additive_bo.study.storage import FilePath, Settings, Storage, StorageError
from additive_bo.study.trial import Outcome, Trial

MAX_TRIALS = 100_000


class Ledger:
    """Trials are written to the storage alone and read back from it, so the two cannot differ."""

    def __init__(
        self, space: Space, directions: list[str], seed: int, path: FilePath | None
    ) -> None:
        settings: Settings = {"space": describe(space), "directions": directions, "seed": seed}
        self._storage, self._space = Storage(path, settings), space
        stored, given = map(_comparable, (self._storage.settings, json.loads(json.dumps(settings))))
        for key in stored | given:
            if stored.get(key) != given.get(key):
                raise StorageError(
                    f"{path} holds a different study: its {key} is "
                    f"{stored.get(key, 'absent'):.300}, not {given.get(key, 'absent'):.300}. To go "
                    "on from its results, add the complete rows of "
                    "Study.load(path).to_dataframe() to a study in a new file"
                )
        self.seed: int = self._storage.settings["seed"]
        self._trials: dict[int, Trial] = {}
        self._points: dict[int, np.ndarray] = {}
        self._measured: set[str] | None = None
        self._revision = 0
        self._lock = threading.RLock()

    def _refresh(self) -> None:
        changed, latest = self._storage.changes(self._revision)
        if not changed:
            return
        trials = [replace(trial, params=self._space.parse(trial.params)) for trial in changed]
        points = self._space.encode([trial.params for trial in trials])
        for trial, point in zip(trials, points, strict=True):
            self._trials[trial.number], self._points[trial.number] = trial, point
            if trial.state == "complete":
                self._measured = set(trial.constraints)
        self._revision = latest  # last, so that an interrupted refresh is repeated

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

    def append(self, entries: Sequence[tuple[Params, Outcome]]) -> list[Trial]:
        """New trials, inside a `transaction`."""
        self.check_room(len(entries))
        numbered = enumerate(entries, len(self._trials))
        return self._write([Trial(n, params, **outcome) for n, (params, outcome) in numbered])

    def finish(self, trial: Trial | int, outcome: Outcome) -> Trial:
        """Give a pending trial its outcome."""
        number = trial.number if isinstance(trial, Trial) else checks.count("trial", trial, 0)
        with self.transaction():
            if number not in self._trials:
                raise ValueError(f"this study has no trial {number}")
            stored = self._trials[number]
            # An objective may well have popped from its params, or added to them.
            if isinstance(trial, Trial) and any(
                trial.params.get(name, value) != value for name, value in stored.params.items()
            ):
                raise ValueError(
                    f"trial {number} of this study has the params {stored.params}, not "
                    f"{trial.params}. To record other params, use add, and fail the trial"
                )
            if stored.state != "pending":
                raise ValueError(f"trial {number} was already told: it is {stored.state}")
            return self._write([replace(stored, **outcome)])[0]

    def _write(self, trials: list[Trial]) -> list[Trial]:
        for trial in trials:
            if trial.state == "complete" and self._measured not in (None, set(trial.constraints)):
                raise ValueError(
                    f"every result must have the constraints {sorted(self._measured or ())}, "
                    f"got {sorted(trial.constraints)}"
                )
        self._storage.write(trials)
        return copy.deepcopy(trials)


def _comparable(settings: Settings) -> dict[str, str]:
    """What must stay the same for the life of a study. The order of things does not matter."""

    def text(value: object) -> str:
        return json.dumps(value, sort_keys=True, ensure_ascii=False)

    space = settings["space"]
    parts = {"direction": text(settings["directions"])}
    for entry in space["parameters"]:
        order = {"choices": sorted(entry["choices"], key=text)} if "choices" in entry else {}
        parts[f"parameter {entry['name']!r}"] = text(entry | order)
    rows = {
        text(dict(zip(t["columns"], r, strict=True))) for t in space["tables"] for r in t["rows"]
    }
    parts["list of candidates"] = ", ".join(sorted(rows))
    parts["list of linear constraints"] = text(sorted(space["linear_constraints"], key=text))
    parts["number of constraint functions"] = text(space["constraint_functions"])
    return parts
