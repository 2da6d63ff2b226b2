"""The agent's memory on disk: every change in order, and the state that they add up to.

A failing disk never raises from here. What could not be written is kept for the next try, and
`Journal.problem` says so meanwhile.
"""

import fcntl
import logging
import os
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from fcwatch.errors import InputError, OperationError
from fcwatch.messages import Alarm, Command, Source

JOURNAL_FORMAT = 1
FILE_NAME = "journal.sqlite"
MAX_UNWRITTEN = 10_000  # changes kept in memory for a disk that may come back

_TABLES = """
CREATE TABLE changes (
    position INTEGER PRIMARY KEY, recorded REAL NOT NULL, kind TEXT NOT NULL,
    unit TEXT NOT NULL, episode TEXT, message TEXT NOT NULL);
CREATE TABLE alarms (
    unit TEXT, alarm TEXT, open_episode TEXT, message TEXT NOT NULL, PRIMARY KEY (unit, alarm));
CREATE TABLE units (unit TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE marks (delivered INTEGER NOT NULL, sequence INTEGER NOT NULL);
INSERT INTO marks VALUES (0, 0);
"""
_PRUNE = """
DELETE FROM changes WHERE position <= ?
AND (episode IS NULL OR episode NOT IN (SELECT open_episode FROM alarms WHERE open_episode IS NOT NULL))
"""

log = logging.getLogger(__name__)


class Forgotten(msgspec.Struct, frozen=True):
    """A unit was retired. Its alarm messages up to `sequence` are void, wherever a broker still has them."""

    plant: str
    unit: str
    alarms: tuple[str, ...]
    sequence: int
    operator: str | None = None


class UnitRecord(msgspec.Struct, frozen=True):
    source: Source = "live"
    run: str | None = None
    finished: bool = False
    proven: bool = False
    shelves: dict[str, tuple[float, float]] = {}
    """By alarm: the Unix time at which the shelf ends, and its whole length."""


Message = Alarm | Command | Forgotten
KINDS: dict[str, type[Message]] = {"alarm": Alarm, "command": Command, "forget": Forgotten}
_KIND_OF = {struct: kind for kind, struct in KINDS.items()}


class Entry(NamedTuple):
    position: int
    recorded: float
    message: Message


@dataclass
class Saved:
    """A unit as the journal knows it."""

    record: UnitRecord = field(default_factory=UnitRecord)
    alarms: dict[str, Alarm] = field(default_factory=dict)


def key_of(message: Message) -> str:
    return f"{message.plant}/{message.unit}"


class Journal:
    """Holds its folder against other agents. Used by one thread at a time."""

    def __init__(self, folder: Path, max_changes: int) -> None:
        self.path = folder / FILE_NAME
        self.max_changes = max_changes
        self.problem: str | None = None
        self.set_aside: Path | None = None
        self.units: dict[str, Saved] = {}
        self.undelivered: list[Entry] = []
        self.forgotten: dict[str, int] = {}
        self.position = self.delivered = self.sequence = 0
        self._unwritten: deque[Entry] = deque(maxlen=MAX_UNWRITTEN)
        self._changed: set[str] = set()
        self._pruned_at = 0
        self._lock: int | None = None
        self._db: sqlite3.Connection | None = None
        self._unread = False
        try:
            self._hold_folder()
            self._load()
        except (FileExistsError, NotADirectoryError):
            raise InputError(f"{folder}: not a folder; give another state folder") from None
        except (OSError, sqlite3.Error) as error:
            # Writing to a journal whose content is unknown would muddle it.
            self._unread = os.path.exists(self.path)  # noqa: PTH110 (Path.exists raises without permission)
            self._fail(error)
        self.write()

    def write(
        self, entries: Iterable[Entry] = (), records: Mapping[str, UnitRecord] = {}, delivered: int = 0
    ) -> None:
        """Commit these together, with anything that an earlier call failed to commit."""
        for entry in entries:
            self._note(entry)
        for key, record in records.items():
            self.units.setdefault(key, Saved()).record = record
            self._changed.add(key)
        self.delivered = max(self.delivered, delivered)
        if self._unread:
            return
        try:
            try:
                self._commit()
            except sqlite3.DatabaseError as error:
                if not _is_corruption(error):
                    raise
                self._put_aside(error)
                self._commit()
        except (OSError, sqlite3.Error, OperationError) as error:
            self._disconnect()
            self._fail(error)
        else:
            if self.problem:
                log.info("%s: the journal is being written again", self.path)
            self.problem = None

    def close(self) -> None:
        self._disconnect()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _note(self, entry: Entry) -> None:
        message, key = entry.message, key_of(entry.message)
        self._unwritten.append(entry)
        self.position = entry.position
        if isinstance(message, Command):
            return
        if isinstance(message, Alarm):
            self.units.setdefault(key, Saved()).alarms[message.alarm] = message
        else:
            self.units.pop(key, None)
        self.sequence = max(self.sequence, message.sequence)
        self._changed.add(key)

    def _commit(self) -> None:
        db = self._db or self._connect()
        with db:
            for position, recorded, message in self._unwritten:
                row = (position, recorded, _KIND_OF[type(message)], key_of(message), _episode(message))
                db.execute("INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?)", (*row, _json(message)))
            for key in self._changed:
                db.execute("DELETE FROM alarms WHERE unit = ?", (key,))
                db.execute("DELETE FROM units WHERE unit = ?", (key,))
                if saved := self.units.get(key):
                    db.execute("INSERT INTO units VALUES (?, ?)", (key, _json(saved.record)))
                    for name, alarm in saved.alarms.items():
                        episode = None if alarm.state == "normal" else _episode(alarm)
                        db.execute(
                            "INSERT INTO alarms VALUES (?, ?, ?, ?)", (key, name, episode, _json(alarm))
                        )
            db.execute("UPDATE marks SET delivered = ?, sequence = ?", (self.delivered, self.sequence))
            if self.delivered - self._pruned_at > self.max_changes // 20:
                db.execute(_PRUNE, (min(self.delivered, self.position - self.max_changes),))
                self._pruned_at = self.delivered
        self._unwritten.clear()
        self._changed.clear()

    def _connect(self) -> sqlite3.Connection:
        self._hold_folder()
        self._db = db = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # in WAL mode, NORMAL may lose commits in a power cut
        db.execute("PRAGMA cache_size = -256")  # KiB
        if not _format(db, self.path):
            db.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {JOURNAL_FORMAT}; COMMIT;")
            self._changed.update(self.units)
        return db

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _hold_folder(self) -> None:
        if self._lock is not None:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.path.parent, os.O_RDONLY)  # the folder itself, which works on a read-only disk
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise OperationError(
                f"{self.path.parent}: another agent uses this folder; stop it, or give another --state-dir"
            ) from None
        self._lock = lock

    def _load(self) -> None:
        if not self.path.exists():
            return
        try:
            with closing(_open_for_reading(self.path)) as db:
                if _format(db, self.path):
                    _verify(db)
                    self._read_state(db)
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            if not _is_corruption(error):
                raise
            self.units, self.undelivered, self.forgotten = {}, [], {}
            self._put_aside(error)

    def _read_state(self, db: sqlite3.Connection) -> None:
        self.delivered, self.sequence = db.execute("SELECT delivered, sequence FROM marks").fetchone()
        self.position = max(
            self.delivered, db.execute("SELECT max(position) FROM changes").fetchone()[0] or 0
        )
        for key, record in db.execute("SELECT unit, record FROM units"):
            self.units[key] = Saved(msgspec.json.decode(record, type=UnitRecord))
        for key, name, message in db.execute("SELECT unit, alarm, message FROM alarms"):
            self.units.setdefault(key, Saved()).alarms[name] = msgspec.json.decode(message, type=Alarm)
        self.undelivered = list(_entries(db, "position > ?", self.delivered))
        for entry in _entries(db, "kind = ?", "forget"):
            if isinstance(entry.message, Forgotten):
                self.forgotten[key_of(entry.message)] = entry.message.sequence

    def _put_aside(self, error: Exception) -> None:
        self._disconnect()
        aside = self.path.with_name(f"journal.corrupt-{time.time_ns()}.sqlite")
        for suffix in ("-wal", "-shm", ""):
            if (part := Path(f"{self.path}{suffix}")).exists():
                part.rename(f"{aside}{suffix}")
        self.set_aside = aside
        log.error("%s: the journal is corrupt (%s)", self.path, error)

    def _fail(self, error: Exception) -> None:
        cause = error.strerror if isinstance(error, OSError) else error
        self.problem = f"the journal cannot be written to disk ({cause}); alarms are still published"


def _open_for_reading(path: Path) -> sqlite3.Connection:
    """Works beside a running agent, and in a folder that cannot be written."""
    uri = path.absolute().as_uri()
    db = sqlite3.connect(f"{uri}?mode=ro", uri=True)
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        # No room or right to make the write-ahead log's index file: keep that index in memory instead.
        db.close()
        has_log = Path(f"{path}-wal").exists()
        db = sqlite3.connect(f"{uri}?mode=ro&{'vfs=unix-none' if has_log else 'immutable=1'}", uri=True)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    return db


def read_history(path: Path, since: float = 0) -> Iterator[Entry]:
    with closing(_open_for_reading(path)) as db:
        if _format(db, path):
            yield from _entries(db, "recorded >= ?", since)


def inspect_journal(path: Path) -> int:
    """The number of changes in a journal that is whole."""
    with closing(_open_for_reading(path)) as db:
        if not _format(db, path):
            return 0
        _verify(db)
        return int(db.execute("SELECT count(*) FROM changes").fetchone()[0])


def _verify(db: sqlite3.Connection) -> None:
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


def _is_corruption(error: Exception) -> bool:
    """A full, read-only or busy disk is an OperationalError; so is a missing table, with SQLITE_ERROR."""
    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
    return True


def _format(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > JOURNAL_FORMAT:
        raise InputError(
            f"{path}: the journal has format {version}, newer than this release's {JOURNAL_FORMAT}; "
            "upgrade fcwatch, or give another --state-dir"
        )
    return version


def _entries(db: sqlite3.Connection, condition: str, value: object) -> Iterator[Entry]:
    query = f"SELECT position, recorded, kind, message FROM changes WHERE {condition} ORDER BY position"
    for position, recorded, kind, message in db.execute(query, (value,)):
        if kind not in KINDS:
            raise sqlite3.DatabaseError(f"change {position} is of no known kind")
        yield Entry(position, recorded, msgspec.json.decode(message, type=KINDS[kind]))


def _episode(message: Message) -> str | None:
    """Names one appearance of a condition. An alarm that nobody acknowledges can have any number."""
    return f"{message.occurrence}@{message.raised}" if isinstance(message, Alarm) else None


def _json(value: msgspec.Struct) -> str:
    return msgspec.json.encode(value).decode()
