"""A study in an SQLite database: a file, or memory.

SQLite's journal and locks are what keep the file whole through a kill, and let processes share it. The journal is
the rollback kind, so that a study at rest is one file, which can be copied.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import orjson

from equipoint.errors import EquipointError, InvalidInput, StoreFull, Unavailable
from equipoint.studies.records import Run, StudyRecord
from equipoint.studies.storage import Change, Decision, T

APPLICATION_ID = int.from_bytes(b"EqPt")
MAGIC = b"SQLite format 3\0"
HEADER_BYTES, APPLICATION_ID_BYTES = 100, slice(68, 72)  # of SQLite's file header
LOCK_ERRORS = {
    sqlite3.SQLITE_IOERR_LOCK,
    sqlite3.SQLITE_IOERR_RDLOCK,
    sqlite3.SQLITE_IOERR_UNLOCK,
    sqlite3.SQLITE_IOERR_CHECKRESERVEDLOCK,
    sqlite3.SQLITE_PROTOCOL,
}
BUSY_SECONDS = 120  # to wait for another process's change
RECORD = "record"  # its name among the parts
SCHEMA = (
    "CREATE TABLE parts (name TEXT NOT NULL UNIQUE, content BLOB NOT NULL)",
    # `leased_until` is null unless the run is pending.
    "CREATE TABLE runs (number INTEGER PRIMARY KEY, input REAL NOT NULL, leased_until REAL, entry BLOB NOT NULL)",
    "CREATE INDEX by_input ON runs (input)",
    "CREATE INDEX by_lease ON runs (leased_until) WHERE leased_until IS NOT NULL",
)


def refuse_to_overwrite(path: str | os.PathLike[str], field: str) -> None:
    """Raise if writing there could destroy a study."""
    if Path(path).is_file() and os.access(path, os.R_OK):
        with Path(path).open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                raise InvalidInput(f"{os.fspath(path)!r} is a study, which this would overwrite; name another", field)


class StudyFile:
    """With no path, the study lies in memory."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._path = None if path is None else Path(path).absolute()
        self._title = "this file" if path is None else repr(os.fspath(path))
        if self._path is None:
            self._header = b""  # of the bytes that it was loaded from
            self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            self._turn = threading.RLock()
            weakref.finalize(self, self._memory.close)

    @classmethod
    def of_bytes(cls, content: bytes) -> "StudyFile":
        """A copy in memory of a file from anywhere."""
        file = cls()
        with file._connection() as database:
            if content.startswith(MAGIC):
                file._header = content[:HEADER_BYTES]
                database.deserialize(content)
        if not file.exists():
            raise file._explain_unreadable("it has no SQLite tables")
        return file

    def as_bytes(self) -> bytes:
        with self._connection() as database:
            return database.serialize()

    def exists(self) -> bool:
        """Whether there is a study. Raises for any other file but an empty one, which a killed start may leave."""
        if self._path and not self._path.exists():
            if not os.access(self._path.parent, os.W_OK):
                raise InvalidInput(f"cannot write to {self._title}; name a file in a folder that exists", "file")
            return False
        with self._transaction("DEFERRED") as database:
            return self._holds_study(database)

    def create(self, first: Change) -> bool:
        """Return False, and change nothing, if another process made the study first."""
        with self._transaction("IMMEDIATE", mode="rwc") as database:
            if self._holds_study(database):
                return False
            for statement in (f"PRAGMA application_id = {APPLICATION_ID}", *SCHEMA):
                database.execute(statement)
            _write(database, first)
            return True

    @contextmanager
    def reading(self) -> Iterator["_Reading"]:
        with self._transaction("DEFERRED") as database:
            yield _Reading(database, self._title)

    def change(self, decide: Decision[T]) -> T:
        with self._transaction("IMMEDIATE") as database:
            change, outcome = decide(_Reading(database, self._title))
            if change:
                _write(database, change)
        return outcome

    def _holds_study(self, database: sqlite3.Connection) -> bool:
        """Only our own schema passes, so that no view or trigger of a file's ever runs."""
        schema = {sql for (sql,) in database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")}
        if schema and schema != set(SCHEMA):
            raise self._explain_unreadable("its tables differ from a study's")
        return bool(schema)

    @contextmanager
    def _transaction(self, kind: str, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        with self._connection(mode) as database, database:  # which commits, or rolls back on any exception
            database.execute(f"BEGIN {kind}")
            yield database

    @contextmanager
    def _connection(self, mode: str = "rw") -> Iterator[sqlite3.Connection]:
        """A file is opened for each use, so a study needs no closing, and may cross threads and forks."""
        try:
            if self._path is None:
                with self._turn:
                    yield self._memory
                return
            address = f"{self._path.as_uri()}?mode={mode}"
            with closing(sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, uri=True)) as database:
                database.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut too
                yield database
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from None
        except UnicodeDecodeError:  # of SQLite's own message, which quotes a damaged schema
            raise self._explain_unreadable("its schema is not text") from None

    def _explain(self, error: sqlite3.DatabaseError) -> EquipointError:
        extended_code = getattr(error, "sqlite_errorcode", 0)
        code, cause = extended_code & 0xFF, f"{getattr(error, 'sqlite_errorname', 'SQLite')}: {error}"
        if code == sqlite3.SQLITE_BUSY:
            return Unavailable(f"another process has kept {self._title} locked for {BUSY_SECONDS} s; stop it")
        if extended_code in LOCK_ERRORS:
            hint = "its file system may lack locks, as network ones often do. Move it to a local disk, or use a service"
            return InvalidInput(f"cannot lock {self._title} ({cause}); {hint}", "file")
        if code == sqlite3.SQLITE_FULL or extended_code in (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC):
            hint = "check its disk for free space, a quota or a fault"
            return StoreFull(f"{self._title} could not be written ({cause}), and was left as it was; {hint}")
        if code == sqlite3.SQLITE_IOERR:
            return Unavailable(f"the operating system failed to access {self._title} ({cause}); check its disk")
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            hint = "see that it is a file, and that you may write to it and to its directory"
            return InvalidInput(f"cannot use {self._title} ({cause}); {hint}", "file")
        return self._explain_unreadable(cause)

    def _explain_unreadable(self, cause: str) -> InvalidInput:
        """The header's application id tells a damaged study from a file of another kind."""
        if self._path is None:
            header = self._header
        else:
            with self._path.open("rb") as file:
                header = file.read(HEADER_BYTES)
        if int.from_bytes(header[APPLICATION_ID_BYTES]) == APPLICATION_ID:
            return _explain_damage(self._title, cause)
        return InvalidInput(
            f"{self._title} is not a study that Equipoint saved, or has lost its header ({cause})", "file"
        )


def _explain_damage(title: str, cause: str) -> InvalidInput:
    hint = "restore it from a backup or an archive. If it is a copy, copy it again while no process writes to it"
    return InvalidInput(f"the study in {title} is damaged ({cause}); {hint}", "file")


class _Reading:
    def __init__(self, database: sqlite3.Connection, title: str) -> None:
        self._execute, self._title = database.execute, title

    @cached_property
    def record(self) -> StudyRecord:
        return self._decode(StudyRecord.decode, self.part(RECORD), "its record")

    def now(self) -> float:
        return time.time()

    def part(self, name: str) -> bytes | None:
        found = self._execute("SELECT content FROM parts WHERE name = ?", [name]).fetchone()
        return found[0] if found else None

    def runs(self, numbers: Sequence[int]) -> list[Run]:
        query = "SELECT number, entry FROM runs WHERE number IN (SELECT value FROM json_each(?))"
        entries = dict(self._execute(query, [orjson.dumps(list(numbers)).decode()]))
        found = [number for number in numbers if number in entries]
        runs = [self._decode(Run.decode, entries[number], "a run") for number in found]
        if [run.number for run in runs] != found:
            raise _explain_damage(self._title, "a run is stored under another's number")
        if len(runs) < len(numbers) and set(numbers).difference(found).intersection(self.list_run_numbers()):
            raise _explain_damage(self._title, "a run is listed, but cannot be looked up")
        return runs

    def list_run_numbers(self) -> list[int]:
        numbers = [number for (number,) in self._execute("SELECT number FROM runs ORDER BY number")]
        if len(numbers) != self.record.runs.total:
            raise _explain_damage(self._title, f"its run count is {len(numbers):,}, not {self.record.runs.total:,}")
        return numbers

    def _decode(self, decode: Callable[[bytes], T], content: bytes | None, description: str) -> T:
        try:
            return decode(content or b"")
        except InvalidInput:  # a later format
            raise
        except (LookupError, TypeError, ValueError):
            raise _explain_damage(self._title, f"{description} cannot be decoded") from None

    def unleased(self, now: float, most: int) -> list[int]:
        query = "SELECT number FROM runs WHERE leased_until <= ? ORDER BY leased_until, number LIMIT ?"
        return [number for (number,) in self._execute(query, [now, most])]

    def within(self, ranges: Sequence[tuple[float, float]]) -> set[int]:
        query = "SELECT number FROM runs WHERE input BETWEEN ? AND ?"
        return {number for ends in ranges for (number,) in self._execute(query, ends)}


def _write(database: sqlite3.Connection, change: Change) -> None:
    for name, content in {**change.parts, RECORD: change.record.encode()}.items():
        if content is None:
            database.execute("DELETE FROM parts WHERE name = ?", [name])
        else:
            database.execute("INSERT OR REPLACE INTO parts VALUES (?, ?)", [name, content])
    indexed = change.record.indexed
    rows = (
        (run.number, run.point[indexed], run.leased_until if run.status == "pending" else None, run.encode())
        for run in change.runs
    )
    database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", rows)
    database.executemany("DELETE FROM runs WHERE number = ?", ([run.number] for run in change.removed))
