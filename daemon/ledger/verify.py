"""Checks a ledger's chain, bodies, checkpoint and projections. It needs no daemon."""

import itertools
import sqlite3
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise, zip_longest
from operator import methodcaller
from typing import Any

from msgspec import json

from aura.daemon.ledger import checkpoint, storage
from aura.daemon.ledger.chain import SALT_BYTES, Head, body_hash, genesis, link_hash
from aura.daemon.ledger.checkpoint import Checkpoint
from aura.daemon.ledger.codec import decompress_all
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.projection import Projection, apply_all, installed
from aura.daemon.ledger.storage import EVENT_COLUMNS, LedgerFiles
from aura.daemon.ledger.view import View
from aura.schema.ledger import BodiesErased, Fault, Verified

FAULTS_MAX = 50
ROWS_PER_PAGE = 500

# A row is the header's fields, the link hash, the salt and the stored body.
_ROWS = f"SELECT {EVENT_COLUMNS}, salt, data FROM events LEFT JOIN bodies USING (seq)"
STORED_ROWS = f"{_ROWS} ORDER BY seq"


class ChainCheck:
    """Takes a ledger's rows in order, from a database or an export, and gathers faults."""

    def __init__(self, ledger: str) -> None:
        self.head = genesis(ledger)
        self.events = 0
        self._faults: list[Fault] = []
        self._bodiless: dict[Any, int] = {}  # By id, until an erasure accounts for them.
        self.erased: set[bytes] = set()

    def take(self, rows: Sequence[Sequence[Any]], bodies: Sequence[bytes | None]) -> None:
        """Check the next rows. `bodies` are theirs, decompressed."""
        ledger, last, previous = self.head
        for row, body in zip(rows, bodies, strict=True):
            seq, salt = row[0], row[15]
            if seq != last + 1:
                self._out_of_step(last + 1, row)
            elif link_hash(previous, row[:14]) != row[14]:
                self._add("event_changed", "was changed, moved or inserted", seq, row[1])
            elif salt is None and row[16] is None:
                self._bodiless[row[1]] = seq
            elif not (
                body
                and type(salt) is bytes
                and len(salt) == SALT_BYTES
                and body_hash(salt, body) == row[13]
            ):
                self._add("body_changed", "has a changed body", seq, row[1])
            elif row[2] == BodiesErased.event_type:
                self.erased.update(map(bytes.fromhex, json.decode(row[12])["events"]))
            if seq > last:
                last, previous = seq, row[14] if type(row[14]) is bytes else b""
        self.head = Head(ledger, last, previous)
        self.events += len(rows)

    def withhold(self, id: bytes) -> None:
        """Accept that an export left out this event's body on purpose."""
        self._bodiless.pop(id, None)

    def _out_of_step(self, expected: int, row: Sequence[Any]) -> None:
        if row[0] > expected:
            self._add("event_missing", "was removed or moved", expected, None)
        else:
            self._add("event_inserted", "was inserted or moved", row[0], row[1])

    def _add(self, code: str, what: str, seq: int, id: object) -> None:
        if len(self._faults) < FAULTS_MAX:
            self._faults.append(_fault(code, what, seq, id))

    def faults(self) -> list[Fault]:
        """Return the faults, that of the first bad event first."""
        lost = [
            _fault("body_missing", "lost its body with no erasure on record", seq, id)
            for id, seq in self._bodiless.items()
            if id not in self.erased
        ]
        return sorted(self._faults + lost, key=lambda fault: fault.seq or 0)[:FAULTS_MAX]


def _fault(code: str, what: str, seq: int, id: object) -> Fault:
    name = id.hex() if isinstance(id, bytes) else None
    return Fault(code, f"Event {seq}{f' ({name})' if name else ''} {what}.", seq, name)


def _checked_chain(db: sqlite3.Connection, newest: int | None) -> ChainCheck:
    """Check each page of rows while a second thread decompresses the next page's bodies."""
    chain = ChainCheck(storage.get_meta(db, "ledger") or "")
    last = View(db, personal=True).last_seq()
    if newest and last > newest and (start := checkpoint.stored_head(db, last - newest)):
        chain.head, rows = start, db.execute(f"{_ROWS} WHERE seq > ? ORDER BY seq", [start.seq])
    else:
        rows = db.execute(STORED_ROWS)
    with ThreadPoolExecutor(1) as pool:
        pages = iter(lambda: rows.fetchmany(ROWS_PER_PAGE), [])
        begun = ((page, pool.submit(decompress_all, [row[16] for row in page])) for page in pages)
        for current, _ in pairwise(itertools.chain(begun, [None])):
            assert current
            chain.take(current[0], current[1].result())
            advance("Checking the chain", chain.head.seq, last)
    return chain


def verify(
    files: LedgerFiles,
    projections: Sequence[Projection] = (),
    against: Head | None = None,
    newest: int | None = None,
) -> Verified:
    """Check one snapshot of a ledger, and replay and compare the given projections.

    With `newest`, only that many events at the chain's end are checked, and `events` counts those.
    A ledger that is locked or out of reach is neither sound nor damaged, so that is a refusal.
    """
    with storage.explained(files.database):
        return _verify(files, projections, against, newest)


def _verify(
    files: LedgerFiles, projections: Sequence[Projection], against: Head | None, newest: int | None
) -> Verified:
    # Read before the snapshot is taken, the checkpoint cannot be ahead of it.
    kept = checkpoint.read_checkpoint(files.checkpoint)
    path = str(files.database)
    if not files.database.exists():
        expected = kept or (against and Checkpoint(against, False))
        faults = [checkpoint.missing_ledger(files.database, expected)] if expected else []
        return Verified(ok=not faults, events=0, path=path if faults else None, faults=faults)
    try:
        with closing(storage.connect_inspector(files.database)) as db, storage.transaction(db):
            storage.check_format(db, files.database)
            if kept and kept != checkpoint.read_checkpoint(files.checkpoint):
                kept = kept._replace(closed=False)  # A daemon opened it meanwhile.
            return _verify_snapshot(db, files, kept, projections, against, newest)
    except (sqlite3.DatabaseError, *storage.BAD_VALUE) as error:
        if not storage.is_damage(error):
            raise
        message = (
            f"{path} cannot be read as a ledger: {error}. Use `aura restore`, or stop the daemon, "
            "move the file away and run `aura import jsonl` or `aura reanchor`."
        )
        return Verified(ok=False, events=0, path=path, faults=[Fault("ledger_damaged", message)])


def _verify_snapshot(
    db: sqlite3.Connection,
    files: LedgerFiles,
    kept: Checkpoint | None,
    projections: Sequence[Projection],
    against: Head | None,
    newest: int | None,
) -> Verified:
    try:
        chain = _checked_chain(db, newest)
    except sqlite3.OperationalError:
        # A changed row need not be UTF-8, and must still be named. Allowing for that is slower.
        db.text_factory = methodcaller("decode", "utf-8", "replace")
        chain = _checked_chain(db, newest)
    found = [
        *chain.faults(),
        *_stray_bodies(db, chain),
        checkpoint.compare(db, kept, f"the checkpoint {files.checkpoint}"),
        against and checkpoint.compare(db, Checkpoint(against, False), "the given checkpoint"),
    ]
    faults = [fault for fault in found if fault]
    if projections and not faults:
        faults = _check_file(db) or _compare_projections(db, projections)
    return Verified(
        ok=not faults,
        events=chain.events,
        path=str(files.database),
        faults=faults,
        checkpoint=None if faults else str(chain.head),
        unprotected=max(0, chain.head.seq - (kept.head.seq if kept else 0)),
    )


def _stray_bodies(db: sqlite3.Connection, chain: ChainCheck) -> Iterable[Fault]:
    present = "SELECT seq FROM events JOIN bodies USING (seq) WHERE id = ? AND data IS NOT NULL"
    for id in chain.erased:
        if row := db.execute(present, (id,)).fetchone():
            yield _fault("body_restored", "was erased, but has its body again", row[0], id)
    beyond = "SELECT min(seq) FROM bodies WHERE seq > ? OR seq < 1"
    if (seq := db.execute(beyond, (chain.head.seq,)).fetchone()[0]) is not None:
        yield _fault("event_missing", "has a body, but was removed", seq, None)


def _check_file(db: sqlite3.Connection) -> list[Fault]:
    """A damaged index hides events from lookups, though the chain still reaches them all."""
    advance("Checking the file", 0, 0)
    (found,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    message = (
        f"The events are sound, but their file is not: {' '.join(found.split())}. Save them with "
        "`aura export jsonl`, stop the daemon, move the file away and run `aura import jsonl`."
    )
    return [] if found == "ok" else [Fault("file_damaged", message)]


def _compare_projections(db: sqlite3.Connection, projections: Sequence[Projection]) -> list[Fault]:
    # Tables of another version are never read: the daemon rebuilds them.
    current, view = installed(db, projections), View(db, personal=True)
    with closing(sqlite3.connect("")) as replay:  # A temporary database, with no name on disk.
        replay.execute("PRAGMA journal_mode = OFF")
        for projection in current:
            projection.create(replay)
        for page in view.pages():
            with replay:
                apply_all(replay, current, page)
            advance("Replaying", page[-1].seq, view.last_seq())
        advance("Comparing the projections", 0, 0)
        return [
            Fault(
                "projection_changed",
                f"The {projection.name} projection differs from a replay of the events, which are "
                "sound. Run `aura rebuild`.",
            )
            for projection in current
            if not _agree(projection, db, replay)
        ]


def _same_definitions(
    projection: Projection, live: sqlite3.Connection, replay: sqlite3.Connection
) -> bool:
    """A table whose definition is damaged may still list its rows, and then refuse new ones."""

    def columns(db: sqlite3.Connection) -> list[object]:
        sql = "SELECT * FROM pragma_table_info(?)"
        return [db.execute(sql, [table]).fetchall() for table in projection.tables]

    def parts(db: sqlite3.Connection) -> set[object]:
        sql = "SELECT replace(sql, name, '') FROM sqlite_master WHERE name = ?"
        return {db.execute(sql, [name]).fetchone() for name in projection.parts(db)}

    # A replay makes no part for text that was erased.
    return columns(live) == columns(replay) and len(parts(live) | parts(replay)) <= 1


def _agree(projection: Projection, live: sqlite3.Connection, replay: sqlite3.Connection) -> bool:
    try:
        if not _same_definitions(projection, live, replay):
            return False
        return all(a == b for a, b in zip_longest(projection.rows(live), projection.rows(replay)))
    except sqlite3.DatabaseError as error:
        if not storage.is_damage(error):
            raise
        return False
