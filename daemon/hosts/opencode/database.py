"""Reading OpenCode's database without changing it, or holding up OpenCode."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

BUSY_WAIT_SECONDS = 2


@contextmanager
def snapshot(file: Path) -> Iterator[sqlite3.Connection]:
    """Yield one short read transaction. It raises what `Store` says that its methods raise."""
    file = file.resolve()
    written_ns = file.stat().st_mtime_ns
    # OpenCode removes its journal when it exits. Even a read-only connection would make a new
    # one, unless it is told that the file does not change, which is checked afterwards.
    is_closed = not any(Path(f"{file}-{name}").exists() for name in ("wal", "journal"))
    address = f"{file.as_uri()}?mode=ro&immutable={is_closed:d}"
    busy = TimeoutError(errno.EBUSY, "OpenCode's database is busy")
    try:
        with closing(sqlite3.connect(address, BUSY_WAIT_SECONDS, uri=True)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            raise busy from error
        raise OSError(errno.EIO, f"not a sound database of OpenCode ({error})") from error
    if is_closed and file.stat().st_mtime_ns != written_ns:
        raise busy


def has_events(db: sqlite3.Connection) -> bool:
    """Later versions also keep each change to a conversation, in the table `event`."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'event'").fetchone())
