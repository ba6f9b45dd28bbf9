"""A study in one SQLite file. docs/storage.md describes the format."""

import json
import os
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict

from additive_bo.space.description import SpaceDescription
from additive_bo.study.trial import Trial

type FilePath = str | os.PathLike[str]

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"ABOs", "big")
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "CREATE TABLE study (settings TEXT NOT NULL)",
    """CREATE TABLE trials (
        number INTEGER PRIMARY KEY,
        revision INTEGER NOT NULL,
        params TEXT NOT NULL,
        state TEXT NOT NULL CHECK (state IN ('pending', 'complete', 'failed')),
        value TEXT NOT NULL,
        constraints TEXT NOT NULL,
        reason TEXT,
        avoid INTEGER NOT NULL
    )""",
    "CREATE INDEX trials_by_revision ON trials (revision)",
)
_LOCK_SECONDS = 120  # to wait for another writer, which may be adding a large table


class StorageError(RuntimeError):
    """A study's file cannot be read or written, or holds something else."""


class Settings(TypedDict):
    """What a study is created with."""

    space: SpaceDescription
    directions: list[str]
    seed: int


class Storage:
    """The file's `settings`, and its trials. Without a path it lives in memory.

    A missing or empty file is created with `settings`, unless those are None.
    """

    def __init__(self, path: FilePath | None, settings: Settings | None) -> None:
        self.path = None if path is None else Path(path).expanduser().absolute()
        if settings is None and not (self.path and self.path.is_file()):
            raise StorageError(f"there is no study at {self.path}")
        with self._errors():
            self._connection = sqlite3.connect(
                self.path or ":memory:",
                timeout=_LOCK_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self.close = weakref.finalize(self, self._connection.close)
            if settings is not None and self._is_empty():
                with self.transaction():
                    if self._is_empty():  # another process may have come first
                        for statement in _SCHEMA:
                            self._connection.execute(statement)
                        self._connection.execute("INSERT INTO study VALUES (?)", [_json(settings)])
            if self._one("PRAGMA application_id") != _APPLICATION_ID:
                raise StorageError(f"{self.path} is not an additive_bo study")
            if (version := self._one("PRAGMA user_version")) > FORMAT_VERSION:
                raise StorageError(
                    f"{self.path} has format {version}, and this version of additive_bo reads up "
                    f"to format {FORMAT_VERSION}: upgrade it"
                )
            self.settings: Settings = json.loads(self._one("SELECT settings FROM study"))

    def _one(self, query: str) -> Any:
        return self._connection.execute(query).fetchall()[0][0]

    def _is_empty(self) -> bool:
        # The query comes first: it undoes what a process that was killed left half written.
        tables = self._one("SELECT count(*) FROM sqlite_master")
        return not tables and not (self.path and self.path.stat().st_size)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"cannot use {self.path}: {error}. What was stored before is kept. If the disk is "
                "full or the folder cannot be written, mend that and repeat the call"
            ) from error
        except sqlite3.ProgrammingError as error:
            raise StorageError(f"cannot use {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise StorageError(f"{self.path} is not an additive_bo study: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other writers out, then commit all or nothing."""
        with self._errors(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def changes(self, since: int = 0) -> tuple[list[Trial], int]:
        """The trials that any process wrote after a revision, in order, and the latest revision."""
        with self._errors():
            rows = self._connection.execute(
                "SELECT number, revision, params, state, value, constraints, reason, avoid "
                "FROM trials WHERE revision > ?",
                [since],
            ).fetchall()
        trials, latest = [], since
        for number, revision, params, state, value, constraints, reason, avoid in sorted(rows):
            params, value, constraints = map(json.loads, (params, value, constraints))
            value = tuple(value) if isinstance(value, list) else value
            trials.append(Trial(number, params, state, value, constraints, reason, bool(avoid)))
            latest = max(latest, revision)
        return trials, latest

    def write(self, trials: Sequence[Trial]) -> None:
        """Insert or replace trials, inside a `transaction`."""
        revision = self._one("SELECT coalesce(max(revision), 0) + 1 FROM trials")
        self._connection.executemany(
            "REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    t.number,
                    revision,
                    _json(t.params),
                    t.state,
                    _json(t.value),
                    _json(t.constraints),
                    t.reason and t.reason.encode(errors="replace").decode(),
                    t.avoid,
                )
                for t in trials
            ],
        )


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
