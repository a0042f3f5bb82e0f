"""The file, kept apart from a ledger, that holds its head and the ids of erased events.

A chain alone accepts a cut tail, a full rewrite and a deleted database. This file does not.
"""

import os
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from aura.daemon.ledger.chain import Head, genesis, parse_head
from aura.daemon.ledger.storage import get_meta
from aura.schema.errors import Refused
from aura.schema.ledger import Fault

# The first line has a fixed size and lies in one disk sector, so overwriting it is atomic.
# A rename for each commit would cost more than the commit.
HEAD_LINE_BYTES = 160

# The origin key, if it had one, of each erased event, by id.
Erased = dict[str, bytes | None]

_ERASED = re.compile(rb"([0-9a-f]{24}) ((?:[0-9a-f]{24})?)\r?\n")

RECOVERY = (
    "On a terminal, put back a backup with `aura restore`, or accept the ledger as it is with "
    "`aura reanchor`."
)


class Checkpoint(NamedTuple):
    head: Head
    # Set when the writer stopped in order, after which no honest event can follow the head.
    closed: bool


def read_checkpoint(path: Path) -> Checkpoint | None:
    """Return the checkpoint, or None if it is missing or unreadable."""
    try:
        with path.open("rb", buffering=0) as file:
            line, again = b"?", file.read(HEAD_LINE_BYTES)
            while line != again:  # The daemon may be overwriting it as we read.
                file.seek(0)
                line, again = again, file.read(HEAD_LINE_BYTES)
        head, state = line.decode("ascii").split()
        return Checkpoint(parse_head(head), state == "closed")
    except (FileNotFoundError, ValueError, Refused):
        return None


def read_erased(path: Path) -> Erased:
    lines = _ERASED.findall(path.read_bytes(), HEAD_LINE_BYTES) if path.exists() else []
    return {id.decode(): bytes.fromhex(origin.decode()) or None for id, origin in lines}


def write_checkpoint(
    path: Path, checkpoint: Checkpoint, *, erased: Erased | None = None, sync: bool = True
) -> None:
    """Call only once the head is synced, so that the file is never ahead of the ledger."""
    line = f"{checkpoint.head} {'closed' if checkpoint.closed else 'open'}"
    flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)
    # Buffered, because a bare write to a disk that is filling may stop short and say nothing.
    with os.fdopen(os.open(path, flags, 0o600), "r+b") as file:
        if erased:  # First, so that a head never covers an erasure that is not listed.
            file.seek(max(HEAD_LINE_BYTES, os.fstat(file.fileno()).st_size))
            lines = (f"{id} {origin.hex() if origin else ''}\n" for id, origin in erased.items())
            file.write("".join(lines).encode())
            file.flush()
            file.seek(0)
        file.write(f"{line:<{HEAD_LINE_BYTES - 1}}\n".encode())
        file.flush()
        if sync or erased:
            os.fsync(file.fileno())


def stored_head(db: sqlite3.Connection, seq: int | None = None) -> Head | None:
    """Return the ledger's own record of its head, or of the point `seq` if it has that."""
    ledger = get_meta(db, "ledger") or ""
    if seq is None:
        seq = db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0
    if seq == 0:
        return genesis(ledger)
    row = db.execute("SELECT hash FROM events WHERE seq = ?", (seq,)).fetchone()
    return Head(ledger, seq, row[0]) if row else None


def compare(db: sqlite3.Connection, checkpoint: Checkpoint | None, source: str) -> Fault | None:
    """Return the fault, if the ledger does not pass through the checkpoint."""
    last = db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0
    if checkpoint is None:
        if last == 0:
            return None  # A crash came between making the ledger and making its checkpoint.
        return Fault("checkpoint_missing", f"{source} is missing or unreadable.")
    head = checkpoint.head
    if get_meta(db, "ledger") != head.ledger:
        return Fault("ledger_swapped", f"{source} belongs to another ledger.")
    if last < head.seq:
        message = f"The ledger ends at event {last}, but {source} saw {head.seq} events."
        return Fault("tail_cut", message, last + 1)
    if stored_head(db, head.seq) != head:
        message = f"The events up to {head.seq} are not those that {source} saw."
        return Fault("history_rewritten", message, head.seq)
    if checkpoint.closed and last > head.seq:
        message = f"Event {head.seq + 1} was added while Aura had the ledger closed."
        return Fault("event_inserted", message, head.seq + 1)
    return None


def missing_ledger(database: Path, checkpoint: Checkpoint) -> Fault:
    return Fault(
        "ledger_missing",
        f"The ledger {database} is gone or empty, but its checkpoint saw "
        f"{checkpoint.head.seq} events.",
        1,
    )
