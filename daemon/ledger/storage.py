"""The SQLite file: its tables, its format version and how connections to it are made."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from aura.daemon.ledger.chain import HEADER_FIELDS
from aura.schema.errors import Refused

log = logging.getLogger("aura")

FORMAT_VERSION = 1
# What a stored value of the wrong type or form causes, in code that has no other input.
BAD_VALUE = (ValueError, TypeError, LookupError)
APPLICATION_ID = 0x41555241  # "AURA"
BUSY_WAIT_SECONDS = 5.0
WAL_BYTES_KEPT = 8 << 20
PARAMETERS_PER_STATEMENT_MAX = 4000  # A cached statement keeps 200 bytes or more for each.
STATEMENTS_CACHED_PER_READER = 512  # A search runs one for each part of the index.

EVENT_COLUMNS = ", ".join((*HEADER_FIELDS, "hash"))

_TABLES = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID",
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY, id BLOB NOT NULL, type TEXT NOT NULL, version INTEGER NOT NULL,
        recorded_ms INTEGER NOT NULL, occurred_ms INTEGER NOT NULL, actor TEXT NOT NULL,
        channel TEXT NOT NULL, audience TEXT NOT NULL, conversation BLOB, origin BLOB,
        batch INTEGER NOT NULL, facts TEXT NOT NULL, body_hash BLOB NOT NULL, hash BLOB NOT NULL
    )""",
    "CREATE UNIQUE INDEX events_by_id ON events (id)",
    "CREATE INDEX events_by_type ON events (type)",
    "CREATE INDEX events_by_actor ON events (actor) WHERE actor != 'host'",
    "CREATE INDEX events_by_origin ON events (origin) WHERE origin IS NOT NULL",
    "CREATE INDEX events_by_conversation ON events (conversation) WHERE conversation IS NOT NULL",
    "CREATE TABLE bodies (seq INTEGER PRIMARY KEY, salt BLOB, data BLOB)",
    "CREATE TABLE projections (name TEXT PRIMARY KEY, version TEXT NOT NULL) WITHOUT ROWID",
)


class LedgerFiles(NamedTuple):
    database: Path
    checkpoint: Path


def connect_writer(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=BUSY_WAIT_SECONDS, isolation_level=None)
    try:
        # Setting auto_vacuum is a write. It silently stays off if set after the switch to WAL.
        if check_format(db, path) == 0:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # Plain fsync stops at the drive's cache on macOS.
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES_KEPT}")
    except BaseException:
        db.close()
        raise
    return db


def connect_reader(path: Path, *, immutable: bool = False) -> sqlite3.Connection:
    """Open read-only: before SQLite 3.51.3, a second connection that checkpoints can corrupt."""
    return sqlite3.connect(
        f"{path.as_uri()}?mode=ro&immutable={immutable:d}",
        uri=True,
        timeout=BUSY_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=STATEMENTS_CACHED_PER_READER,
    )


def connect_inspector(path: Path) -> sqlite3.Connection:
    """Open read-only, even where the log's index cannot be made: on a full or read-only disk."""
    db = connect_reader(path)
    try:
        db.execute("PRAGMA user_version")
        return db
    except sqlite3.Error as error:
        db.close()
        wal = wal_of(path)
        if _code_of(error) not in _CANNOT_WRITE or (wal.exists() and wal.stat().st_size):
            raise
        return connect_reader(path, immutable=True)  # With no log, the file has every event.


def wal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def create_tables(db: sqlite3.Connection, ledger: str) -> None:
    for statement in _TABLES:
        db.execute(statement)
    set_meta(db, "ledger", ledger)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def check_format(db: sqlite3.Connection, path: Path) -> int:
    """Return the file's format version, which is 0 for a file with no tables yet."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise newer_format(f"{path} has ledger format {version}")
    if version < 1 and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it is a database, but not one of Aura's")
    return version


def newer_format(what: str) -> Refused:
    return Refused(
        "newer_format",
        f"{what}, which a newer Aura wrote. This one reads up to format {FORMAT_VERSION} and "
        "has changed nothing. Upgrade Aura to open it, or check for damage with `aura verify`.",
    )


def get_meta(db: sqlite3.Connection, key: str) -> str | None:
    row = db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return row and str(row[0])


def set_meta(db: sqlite3.Connection, key: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def insert_rows(db: sqlite3.Connection, into: str, rows: Sequence[Sequence[object]]) -> None:
    """Insert rows with few statements. `into` is a table, with its columns if need be.

    `executemany` takes the GIL back after every row, and so waits behind any busy thread.
    Statement sizes are powers of two so that the connection's statement cache stays small.
    With OR FAIL, SQLite keeps no journal to undo one statement; the caller must roll back.
    """
    done = 0
    while done < len(rows):
        width = len(rows[0])
        fits = min(len(rows) - done, PARAMETERS_PER_STATEMENT_MAX // width)
        count = 1 << fits.bit_length() - 1
        values = ",".join([f"({','.join('?' * width)})"] * count)
        parameters = list(chain.from_iterable(rows[done : done + count]))
        db.execute(f"INSERT OR FAIL INTO {into} VALUES {values}", parameters)
        done += count


@contextmanager
def transaction(db: sqlite3.Connection, mode: str = "DEFERRED") -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


_CANNOT_WRITE = {
    sqlite3.SQLITE_FULL: ("disk_full", "Free some disk space and try again."),
    sqlite3.SQLITE_IOERR: ("disk_error", "Check the disk and its free space, then try again."),
    sqlite3.SQLITE_READONLY: (
        "ledger_read_only",
        "Make it, its folder and the files beside it writable, then run `aura daemon restart`.",
    ),
    sqlite3.SQLITE_CANTOPEN: ("ledger_unreachable", "Make it and its folder writable."),
}
_DAMAGED = ("ledger_damaged", "Run `aura verify`, and if that passes see `aura daemon logs`.")
_LOCKED = ("ledger_locked", "Close the other program that has it open.")
_CIRCUMSTANCES = {**_CANNOT_WRITE, sqlite3.SQLITE_BUSY: _LOCKED, sqlite3.SQLITE_PROTOCOL: _LOCKED}


def _code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: Exception) -> bool:
    """Return whether the file itself is at fault, and not the disk, a lock or a permission."""
    return _code_of(error) not in _CIRCUMSTANCES


@contextmanager
def explained(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turn the storage failures that a person can do something about into refusals."""
    failures: tuple[type[Exception], ...] = (sqlite3.DatabaseError, *also)
    try:
        yield
    except failures as error:
        if is_damage(error):  # A changed byte can cause any error, but so can a bug of ours.
            log.error("The ledger %s failed", path, exc_info=error)
        code, advice = _CIRCUMSTANCES.get(_code_of(error), _DAMAGED)
        raise Refused(code, f"The ledger {path} failed: {error}. {advice}") from error
