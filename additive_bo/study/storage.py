"""A study in one SQLite file. docs/storage.md describes the format."""

import json
import os
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from additive_bo.space.description import SpaceDescription
from additive_bo.study.owners import Owner
from additive_bo.study.trial import Trial

type FilePath = str | os.PathLike[str]

FORMAT_VERSION = 2
_IN_MEMORY = ":memory:"
_SQLITE_MAGIC = b"SQLite format 3\0"
_APPLICATION_MARK, _MARK_OFFSET = b"ABOs", 68  # where SQLite's header keeps it
_APPLICATION_ID = int.from_bytes(_APPLICATION_MARK, "big")
_FORMAT_1 = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    "PRAGMA user_version = 1",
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
# From each format to the next. A file is migrated by the first write to it, and not by reading.
_MIGRATIONS = {
    1: """CREATE TABLE owners (
        number INTEGER PRIMARY KEY,
        host TEXT NOT NULL,
        pid INTEGER NOT NULL,
        started REAL NOT NULL,
        token TEXT NOT NULL,
        runs INTEGER NOT NULL
    )""",
}
_LOCK_SECONDS = 120  # to wait for another writer, which may be adding a large table


class StorageError(RuntimeError):
    """A study's file cannot be read or written, or holds something else."""


class Settings(TypedDict):
    """What a study is created with."""

    space: SpaceDescription
    directions: list[str]
    seed: int
    labels: NotRequired[list[str]]  # of the objectives, from the first result that had any


class Storage:
    """The file's `settings`, and its trials. Without a path it lives in memory.

    A missing or empty file is created with `settings`, unless those are None.
    """

    def __init__(self, path: FilePath | None, settings: Settings | None) -> None:
        is_file = path is not None and path != _IN_MEMORY
        self.path = Path(path).expanduser().absolute() if is_file else None  # type: ignore[arg-type]
        if settings is None and not (self.path and self.path.is_file()):
            raise StorageError(f"there is no study at {self.path or path}")
        with self._errors():
            self._connection = sqlite3.connect(
                self.path or _IN_MEMORY,
                timeout=_LOCK_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self.close = weakref.finalize(self, self._connection.close)
            self.close.atexit = False  # a worker's result may yet arrive
            if settings is not None and self._is_empty():
                self._create(settings)
            self._check()
        self.settings = self.read_settings()

    def _create(self, settings: Settings) -> None:
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            if self._is_empty():  # another process may have come first
                for statement in _FORMAT_1:
                    self._connection.execute(statement)
                self._connection.execute("INSERT INTO study VALUES (?)", [_json(settings)])
                self._migrate()

    def _check(self) -> None:
        with self._connection:
            self._connection.execute("BEGIN")  # so that no writer changes the size meanwhile
            if self._is_empty():
                raise StorageError(f"there is no study at {self.path}: the file is empty")
            if self._one("PRAGMA application_id") != _APPLICATION_ID:
                raise self._unreadable("its header is another's")
            size = self._one("PRAGMA page_count") * self._one("PRAGMA page_size")
            if self.path and self.path.stat().st_size < size:
                raise self._unreadable("its end is missing")
            self._version()

    def _version(self) -> int:
        if (version := self._one("PRAGMA user_version")) > FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format {version}, and this version of additive_bo reads up "
                f"to format {FORMAT_VERSION}: upgrade it"
            )
        return version

    def _migrate(self) -> None:
        for version in range(self._version(), FORMAT_VERSION):
            self._connection.execute(_MIGRATIONS[version])
            self._connection.execute(f"PRAGMA user_version = {version + 1}")

    def _unreadable(self, cause: object) -> StorageError:
        """Tells a damaged study from a foreign file, by as much of the header as is left."""
        with open(self.path or os.devnull, "rb") as file:
            header = file.read(_MARK_OFFSET + len(_APPLICATION_MARK))
        magic, mark = header[: len(_SQLITE_MAGIC)], header[_MARK_OFFSET:]
        if _SQLITE_MAGIC.startswith(magic) and _APPLICATION_MARK.startswith(mark):
            return StorageError(
                f"{self.path} is damaged or truncated ({cause}), as by a copy that did not finish. "
                "Copy it again, or restore it from a backup"
            )
        return StorageError(f"{self.path} is not an additive_bo study: {cause}")

    def read_settings(self) -> Settings:
        """As they are now: another process may have added labels."""
        with self._errors():
            return json.loads(self._one("SELECT settings FROM study"))

    def write_settings(self, settings: Settings) -> None:
        """Inside a `transaction`."""
        self._connection.execute("UPDATE study SET settings = ?", [_json(settings)])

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
        except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
            raise self._unreadable(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other writers out, then commit all or nothing. An inner one joins the outer."""
        if self._connection.in_transaction:
            yield
            return
        with self._errors(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            self._migrate()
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

    def owners(self, numbers: Sequence[int]) -> dict[int, Owner]:
        """Of those trials that have one, inside a `transaction`."""
        rows = self._connection.execute(
            "SELECT * FROM owners WHERE number IN (SELECT value FROM json_each(?))",
            [_json(numbers)],
        )
        return {number: Owner(*owner) for number, *owner in rows}

    def write_owner(self, number: int, owner: Owner) -> None:
        """Inside a `transaction`."""
        self._connection.execute("REPLACE INTO owners VALUES (?, ?, ?, ?, ?, ?)", [number, *owner])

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
    return json.dumps(value, ensure_ascii=False)
