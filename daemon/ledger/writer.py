"""The one connection that writes to a ledger. All of it runs on one thread."""

import logging
import os
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from aura.daemon.ledger import checkpoint, storage
from aura.daemon.ledger.batch import SCRUB_DUE, Author, Batch, Commit
from aura.daemon.ledger.chain import Head
from aura.daemon.ledger.checkpoint import Checkpoint, Erased
from aura.daemon.ledger.codec import draft
from aura.daemon.ledger.projection import Operational, Tables, installed
from aura.daemon.ledger.replica import Replica, refusing_if_behind
from aura.daemon.ledger.storage import LedgerFiles, transaction
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.ledger import BodiesErased, Fault, LedgerReanchored, OriginBarred
from aura.schema.times import now_ms

log = logging.getLogger("aura")

PAGES_PER_CUT = 64
PAGES_TRIMMED_MAX = 2048

T = TypeVar("T")
Job = tuple[Author, Callable[[Batch], Any]]


def refusal_for(fault: Fault) -> Refused:
    return Refused(fault.code, f"{fault.message} {checkpoint.RECOVERY}")


def install_tables(db: sqlite3.Connection, tables: Tables) -> None:
    """Create the features' tables, and ask for replicas of those that another version made."""
    for each in tables.operational:
        for statement in each.schema:
            db.execute(statement)
    stored = dict(db.execute("SELECT name, version FROM projections"))
    if not (stored or View(db, personal=True).last_seq()):
        for projection in tables.projections:
            projection.create(db)
            projection.mark_installed(db)
        return
    live = installed(db, tables.projections)
    for replica in (Replica(db, each) for each in tables.projections if each not in live):
        if stored.get(replica.projection.name) != "" or not replica.is_wanted():
            replica.retire_live_tables()
            replica.restart()


class Writer:
    def __init__(self, db: sqlite3.Connection, files: LedgerFiles, tables: Tables) -> None:
        self.db, self.files, self.tables = db, files, tables
        kept = checkpoint.read_checkpoint(files.checkpoint)
        # Opening usually writes nothing, so a ledger that is locked or full can still be read.
        with transaction(db):
            if storage.check_format(db, files.database) == 0:
                storage.create_tables(db, kept.head.ledger if kept else os.urandom(16).hex())
            install_tables(db, tables)
        self.head = self._opened_at = self._stored_head()
        self.fault = checkpoint.compare(db, kept, str(files.checkpoint))
        # Erasures that committed, but that a crash kept out of the checkpoint file.
        self._unlisted: Erased = {}
        self._is_marked_open = False
        self._inodes = self._inodes_now()
        if self.fault is None:
            self._unlisted = self._erased_after(kept.head.seq if kept else 0)
            with suppress(Refused):
                self._mark_open()

    def _mark_open(self) -> None:
        """Mark the checkpoint open, since `verify` calls an event after a closed one forged."""
        try:
            self._advance(sync=True)
        except OSError as error:
            raise Refused(
                "cannot_write",
                f"{self.files.checkpoint} cannot be written: {error.strerror}. Make it writable, "
                "or free some disk space, and try again.",
            ) from error
        self._is_marked_open = True

    def _inodes_now(self) -> list[int | None]:
        paths = (self.files.database, storage.wal_of(self.files.database))
        inodes: list[int | None] = [None, None]
        for place, path in enumerate(paths):
            with suppress(FileNotFoundError):
                inodes[place] = path.stat().st_ino
        return inodes

    def _stored_head(self) -> Head:
        head = checkpoint.stored_head(self.db)
        assert head
        return head

    def _erased_after(self, seq: int) -> Erased:
        pages = View(self.db, personal=True).pages(
            "e.type = ?", [BodiesErased.event_type], after=seq
        )
        facts = [event.facts for page in pages for event in page]
        ids = [id for each in facts if isinstance(each, BodiesErased) for id in each.events]
        return View(self.db, personal=True).origins_of(ids)

    def _advance(self, *, sync: bool, closed: bool = False) -> None:
        kept = Checkpoint(self.head, closed)
        checkpoint.write_checkpoint(self.files.checkpoint, kept, erased=self._unlisted, sync=sync)
        self._unlisted = {}

    def commit(self, jobs: Sequence[Job]) -> list[Any]:
        """Run the deciders in one transaction. Return what each returned or raised."""
        self._check_files()
        with transaction(self.db, "IMMEDIATE"):
            self._check_head()
            commit = Commit(self.db, self._live_tables(), self.head)
            results = [self._decide(commit, *job) for job in jobs]
            commit.flush()
        if commit.head != self.head:
            self.head = commit.head
            self._unlisted |= commit.erased
            try:
                self._advance(sync=False)
            except OSError as error:  # The events are safe, so the callers must hear so.
                log.warning("Could not write %s: %s", self.files.checkpoint, error)
        return results

    def _live_tables(self) -> Tables:
        """Return the tables that a commit changes. Replicas read its events later."""

        def tell_replicas(db: sqlite3.Connection, erased: Sequence[Event]) -> None:
            for projection in self.tables.projections:
                Replica(db, projection).note_erasure(erased)

        return Tables(
            tuple(installed(self.db, self.tables.projections)),
            (*self.tables.operational, Operational(schema=(), erase=tell_replicas)),
        )

    def _check_files(self) -> None:
        """Refuse to write if the file was moved or deleted, which SQLite would not notice."""
        if (inodes := self._inodes_now()) == self._inodes:
            return
        if inodes[0] is None:
            self.fault = checkpoint.missing_ledger(self.files.database, Checkpoint(self.head, True))
            raise refusal_for(self.fault)
        self._truncate_log()  # The log's pages must not be applied to the new file.
        raise Refused(
            "ledger_replaced",
            f"Another program replaced {self.files.database}, or its write-ahead log, while Aura "
            "had it open. Nothing more was written. Run `aura daemon restart`.",
        )

    def _check_head(self) -> None:
        """Notice another program's changes, so that the checkpoint never moves over them."""
        if self.fault is None and self._stored_head() != self.head:
            self.fault = checkpoint.compare(self.db, Checkpoint(self.head, True), "the daemon")
        if self.fault:
            raise refusal_for(self.fault)
        if not self._is_marked_open:
            self._mark_open()

    def _decide(self, commit: Commit, author: Author, decide: Callable[[Batch], Any]) -> Any:
        batch = Batch(commit, author, now_ms())
        try:
            with refusing_if_behind(self.db, self.tables.projections):
                result = decide(batch)
        except Exception as error:
            if commit.failure or not self.db.in_transaction:
                raise
            return error
        if commit.failure or not self.db.in_transaction:  # The decider caught it, and went on.
            raise commit.failure or sqlite3.OperationalError("the transaction was rolled back")
        commit.accept(batch)
        return result

    def step(self, work: Callable[[], T]) -> T:
        """Take one step of long work, in a commit of its own."""
        try:
            with transaction(self.db, "IMMEDIATE"):
                return work()
        except sqlite3.OperationalError:
            with suppress(sqlite3.Error):
                self._truncate_log()  # If the step filled the disk, give that space back.
            raise

    def scrub_due(self) -> bool:
        return storage.get_meta(self.db, SCRUB_DUE) == "1"

    def finish_scrub(self) -> bool:
        """Empty the write-ahead log. Return False if a reader is still using it."""
        if emptied := self._truncate_log():
            storage.set_meta(self.db, SCRUB_DUE, "0")
        return emptied

    def _truncate_log(self) -> bool:
        self.db.execute("PRAGMA busy_timeout = 50")  # Writes wait while we do.
        try:
            busy = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {storage.BUSY_WAIT_SECONDS * 1000:.0f}")
        return not busy

    def vacuum(self) -> None:
        """Repack the file, or with no room for the two copies that takes, cut off free pages."""
        path = self.files.database
        free = self.db.execute("PRAGMA freelist_count").fetchone()[0]
        if shutil.disk_usage(path).free > 2 * path.stat().st_size:
            self.db.execute("VACUUM")
            return
        for _ in range(0, free, PAGES_PER_CUT):
            self.db.executescript(f"PRAGMA incremental_vacuum({PAGES_PER_CUT})")
            self._truncate_log()

    def _trim(self) -> None:
        """Cut off the pages that merges of an index have freed, if that can be done at once."""
        if self.fault is None and self.head != self._opened_at:
            with suppress(sqlite3.Error):
                self.db.execute("PRAGMA busy_timeout = 0")
                self.db.executescript(f"PRAGMA incremental_vacuum({PAGES_TRIMMED_MAX})")

    def reanchor(self, author: Author) -> int | None:
        """Accept the ledger as it stands, and erase again what the checkpoint lists.

        Return the number of bodies erased again, or None if there was nothing to accept.
        """
        kept = checkpoint.read_checkpoint(self.files.checkpoint)
        differs = bool(self.fault or checkpoint.compare(self.db, kept, ""))
        listed = checkpoint.read_erased(self.files.checkpoint)

        def decide(batch: Batch) -> int | None:
            if differs:
                batch.append(
                    LedgerReanchored(*((kept.head.seq, kept.head.hash.hex()) if kept else ()))
                )
            present = batch.view.origins_of(listed)
            # What the ledger lost may still be in a host's log, and must not be captured again.
            lost = {origin: id for id, origin in listed.items() if origin and id not in present}
            for origin in lost.keys() - batch.origins(list(lost)).keys():
                batch.add(draft(OriginBarred(lost[origin]), origin=origin))
            erased = batch.erase(present)
            return erased if batch.events else None

        self.head, self.fault = self._stored_head(), None
        self._is_marked_open |= differs  # The old checkpoint stands until the acceptance is stored.
        self._unlisted = {id: o for id, o in self._erased_after(0).items() if id not in listed}
        try:
            erased: int | Exception | None = self.commit([(author, decide)])[0]
            if isinstance(erased, Exception):
                raise erased
        except BaseException:
            self.fault = checkpoint.compare(self.db, kept, str(self.files.checkpoint))
            raise
        return erased

    def close(self) -> None:
        with suppress(Refused):
            self._check_files()
            self._trim()
        # After a fault at opening the checkpoint is the evidence, and stays as it is.
        kept = checkpoint.read_checkpoint(self.files.checkpoint)
        if self.fault is None or (kept and kept.head == self.head):
            with suppress(OSError):  # Then it merely stays open, as after a crash.
                self._advance(sync=True, closed=True)
