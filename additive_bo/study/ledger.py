"""A study's record of trials: a view of the storage that is kept up to date, and its rules."""

import copy
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from additive_bo import checks
from additive_bo.space.description import describe
from additive_bo.space.space import Space
from additive_bo.study.storage import Storage, StorageError
from additive_bo.study.trial import Trial

MAX_TRIALS = 100_000


class Ledger:
    """Trials are written to the storage alone and read back from it, so the two cannot differ."""

    def __init__(
        self, space: Space, directions: list[str], seed: int, path: str | os.PathLike[str] | None
    ) -> None:
        settings = {"space": describe(space), "directions": directions, "seed": seed}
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
        self._lock = threading.RLock()

    def _refresh(self) -> None:
        for trial in self._storage.changes():
            params = self._space.parse(trial.params)
            self._points[trial.number] = self._space.encode([params])[0]
            self._trials[trial.number] = replace(trial, params=params)
            if trial.state == "complete":
                self._measured = set(trial.constraints)

    def read(self) -> tuple[list[Trial], np.ndarray]:
        """All trials in order, which callers must not change, and their points."""
        with self._lock:
            self._refresh()
            points = np.reshape(list(self._points.values()), (-1, len(self._space.names)))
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

    def append(self, entries: Sequence[Mapping[str, Any]]) -> list[Trial]:
        """New trials with these fields, inside a `transaction`."""
        self.check_room(len(entries))
        return self._write(
            [Trial(n, **fields) for n, fields in enumerate(entries, len(self._trials))]
        )

    def finish(self, trial: Trial | int, fields: Mapping[str, Any]) -> Trial:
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
            return self._write([replace(stored, **fields)])[0]

    def _write(self, trials: list[Trial]) -> list[Trial]:
        for trial in trials:
            if trial.state == "complete" and self._measured not in (None, set(trial.constraints)):
                raise ValueError(
                    f"every result must have the constraints {sorted(self._measured or ())}, "
                    f"got {sorted(trial.constraints)}"
                )
        self._storage.write(trials)
        return copy.deepcopy(trials)


def _comparable(settings: Mapping[str, Any]) -> dict[str, str]:
    """What must stay the same for the life of a study. The order of things does not matter."""

    def text(value: Any) -> str:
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
