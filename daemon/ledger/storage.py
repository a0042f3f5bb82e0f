"""The SQLite file: its tables, its format version and how connections to it are made."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from aura.daemon.ledger.chain import HEADER_FIELDS
from aura.schema.errors import Refused

FORMAT_VERSION = 1
APPLICATION_ID = 0x41555241  # "AURA"
BUSY_WAIT_SECONDS = 5.0
WAL_BYTES_KEPT = 8 << 20
PARAMETERS_PER_STATEMENT_MAX = 32_000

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
        check_format(db, path)
        # auto_vacuum silently stays off if it is set after the switch to WAL.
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


def connect_reader(path: Path) -> sqlite3.Connection:
    """Open read-only: before SQLite 3.51.3, a second connection that checkpoints can corrupt."""
    return sqlite3.connect(
        f"{path.as_uri()}?mode=ro",
        uri=True,
        timeout=BUSY_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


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
    return version


def newer_format(what: str) -> Refused:
    return Refused(
        "newer_format",
        f"{what}, which a newer Aura wrote. This one reads up to format {FORMAT_VERSION} and "
        "has changed nothing. Upgrade Aura to open it.",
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
    """
    done = 0
    while done < len(rows):
        width = len(rows[0])
        fits = min(len(rows) - done, PARAMETERS_PER_STATEMENT_MAX // width, 512)
        count = 1 << fits.bit_length() - 1
        values = ",".join([f"({','.join('?' * width)})"] * count)
        parameters = list(chain.from_iterable(rows[done : done + count]))
        db.execute(f"INSERT INTO {into} VALUES {values}", parameters)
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


_ADVICE = {
    sqlite3.SQLITE_FULL: ("disk_full", "Free some disk space and try again."),
    sqlite3.SQLITE_IOERR: ("disk_error", "Check the disk and its free space, then try again."),
    sqlite3.SQLITE_BUSY: ("ledger_locked", "Close the other program that has it open."),
    sqlite3.SQLITE_READONLY: ("ledger_read_only", "Make it and its folder writable."),
    sqlite3.SQLITE_CANTOPEN: ("ledger_unreachable", "Check its folder's permissions."),
    sqlite3.SQLITE_CORRUPT: ("ledger_damaged", "Run `aura verify` for what to do next."),
    sqlite3.SQLITE_NOTADB: ("ledger_damaged", "Run `aura verify` for what to do next."),
}


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the storage failures that a person can do something about into refusals."""
    try:
        yield
    except sqlite3.Error as error:
        known = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if not known:
            raise
        raise Refused(known[0], f"The ledger {path} failed: {error}. {known[1]}") from error
