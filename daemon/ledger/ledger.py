"""An open ledger, for code on the event loop: shared commits, snapshot reads, upkeep."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import partial
from typing import Any, Self, TypeVar

import aiosqlite

from aura.daemon.ledger import checkpoint, storage
from aura.daemon.ledger.batch import Author, Batch
from aura.daemon.ledger.chain import Head
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.projection import Tables, installed
from aura.daemon.ledger.replica import (
    FEW_EVENTS,
    Rebuilding,
    Replica,
    drop_some_leftovers,
    leftovers,
    refusing_if_behind,
    wanted_replicas,
)
from aura.daemon.ledger.storage import LedgerFiles, explained, transaction
from aura.daemon.ledger.view import View
from aura.daemon.ledger.writer import Job, Writer, refusal_for
from aura.schema.errors import Refused
from aura.schema.ledger import Fault

log = logging.getLogger("aura")

BATCHES_PER_COMMIT_MAX = 256
BATCHES_WAITING_MAX = 10_000
IDLE_READERS_MAX = 3
ERASURES_PER_STEP = 500
SCRUB_WAIT_SECONDS = 30.0
LIVE_SECONDS = 10.0
REBUILD_WAIT_SECONDS = 2.5  # Less than a hook waits for the daemon.
OPENING_WAIT_SECONDS = 0.5
RETRY_SECONDS = 10.0
ANNOUNCE_SECONDS = 1.0
POLL_SECONDS = 0.02
POLLS_GIVING_WAY_MAX = 15

T = TypeVar("T")


class _Connection(aiosqlite.Connection):
    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run a whole function on the connection's thread, in one hop."""
        result: T = await self._execute(work, self._conn)  # type: ignore[no-untyped-call]
        return result


def _is_bulk(author: Author) -> bool:
    return author.channel == "import"


class Ledger:
    def __init__(self, connection: _Connection, writer: Writer) -> None:
        self._connection = connection
        self._writer = writer
        self._waiting: list[tuple[Job, asyncio.Future[Any]]] = []
        self._draining: asyncio.Task[None] | None = None
        self._readers: list[sqlite3.Connection] = []
        self._closed = asyncio.Event()
        self._active = 0
        self._used_at = time.monotonic()
        self._live_until = 0.0
        self._read_at = 0.0
        self._announced_at = 0.0
        self._waiting_for_rebuild = 0
        self._background: asyncio.Task[None] | None = None
        # Why the work in the background cannot go on for now, if it cannot.
        self.stalled: str | None = None
        self.files = writer.files
        self.tables = writer.tables
        self.on_commit: Callable[[], None] = lambda: None
        # Held by erasure, and by work that copies bodies or keeps a snapshot for long.
        self.upkeep = asyncio.Lock()

    @classmethod
    async def open(cls, files: LedgerFiles, tables: Tables, *, replace: bool = False) -> Self:
        """Open or create a ledger. One that has vanished is made anew only with `replace`."""
        kept = checkpoint.read_checkpoint(files.checkpoint)
        if kept and kept.head.seq and not replace and not files.database.exists():
            raise refusal_for(checkpoint.missing_ledger(files.database, kept))
        with explained(files.database, *storage.BAD_VALUE):
            connection = _Connection(lambda: storage.connect_writer(files.database), 64)
            await connection
            try:
                writer = await connection.run(lambda db: Writer(db, files, tables))
            except BaseException:
                await connection.close()
                raise
        ledger = cls(connection, writer)
        is_scrub_due = await ledger._run(writer.scrub_due)  # A crash interrupted an erasure.
        if is_scrub_due or await ledger._run(ledger._has_unfinished_work):
            work = ledger._finish_in_background()
            if ledger.head.seq < FEW_EVENTS:  # A small ledger is rebuilt before it is first used.
                await asyncio.wait([work], timeout=OPENING_WAIT_SECONDS)
        return ledger

    @property
    def head(self) -> Head:
        return self._writer.head

    @property
    def fault(self) -> Fault | None:
        """Why the ledger refuses writes, if it does."""
        return self._writer.fault

    @property
    def idle_seconds(self) -> float:
        in_use = self._active or self._draining or self.upkeep.locked()
        return 0 if in_use else time.monotonic() - self._used_at

    @property
    def is_live(self) -> bool:
        """Whether others have written lately, so that an import should commit in small pieces."""
        return time.monotonic() < self._live_until

    async def _using(self, work: Awaitable[T]) -> T:
        self._active += 1
        try:
            with explained(self.files.database):
                return await work
        finally:
            self._active, self._used_at = self._active - 1, time.monotonic()

    async def _run(self, work: Callable[[], T]) -> T:
        return await self._using(self._connection.run(lambda _: work()))

    async def write(self, author: Author, decide: Callable[[Batch], T]) -> T:
        """Run `decide` on the writer's thread, and return its result once its events are synced.

        A decider that needs a projection which is behind adds nothing, and may be run again.
        """
        return await self._patiently(lambda: self._write(author, decide), for_ever=_is_bulk(author))

    def _require_open(self) -> None:
        if self._closed.is_set():
            raise Refused("stopping", "The daemon is stopping. Try again in a moment.")

    async def _patiently(self, attempt: Callable[[], Awaitable[T]], *, for_ever: bool = False) -> T:
        """If an attempt needs a projection that will soon have caught up, wait and try again."""
        deadline = time.monotonic() + REBUILD_WAIT_SECONDS
        while True:
            try:
                return await attempt()
            except Rebuilding as refusal:
                is_soon = refusal.is_nearly_done and time.monotonic() < deadline
                if self.stalled:
                    refusal.message += f" {self.stalled}"
                if self.stalled or not (is_soon or for_ever):
                    raise
                advance(f"Waiting for the {refusal.projection} index", 0, 0)
            self._waiting_for_rebuild += 1
            try:
                await asyncio.sleep(POLL_SECONDS if is_soon else ANNOUNCE_SECONDS)
            finally:
                self._waiting_for_rebuild -= 1

    async def _write(self, author: Author, decide: Callable[[Batch], T]) -> T:
        self._require_open()
        if len(self._waiting) >= BATCHES_WAITING_MAX:
            raise Refused("busy", "Too many writes are waiting. Try again in a moment.")
        if not _is_bulk(author):
            self._live_until = time.monotonic() + LIVE_SECONDS
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(((author, decide), done))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return await done

    async def _drain(self) -> None:
        while self._waiting:
            group = self._waiting[:BATCHES_PER_COMMIT_MAX]
            del self._waiting[:BATCHES_PER_COMMIT_MAX]
            # Imports commit last and apart, so that short writes do not wait for them.
            for is_bulk in (False, True):
                if part := [each for each in group if _is_bulk(each[0][0]) == is_bulk]:
                    await self._commit(part)
            await asyncio.sleep(0)  # Let those callers queue their next writes, to share a sync.
        self._draining = None

    async def _commit(self, group: list[tuple[Job, asyncio.Future[Any]]]) -> None:
        before, jobs = self.head, [job for job, _ in group]
        try:
            results = await self._run(lambda: self._writer.commit(jobs))
        except Exception as error:
            results = [error] * len(jobs)
        for (_, done), result in zip(group, results, strict=True):
            if not done.cancelled():
                (done.set_exception if isinstance(result, Exception) else done.set_result)(result)
        if self.head != before:
            self.on_commit()

    async def read(self, query: Callable[[View], T], *, personal: bool) -> T:
        """Run `query` on a worker thread, against one snapshot."""
        read = partial(self.read_here, query, personal=personal)
        return await self._patiently(lambda: self._using(asyncio.to_thread(read)))

    def read_here(self, query: Callable[[View], T], *, personal: bool) -> T:
        """Do what `read` does from inside another read, on its thread."""
        self._used_at = time.monotonic()
        try:
            db = self._readers.pop()
        except IndexError:
            db = storage.connect_reader(self.files.database)
        try:
            with transaction(db), refusing_if_behind(db, self.tables.projections):
                result = query(View(db, personal=personal))
            self._read_at = time.monotonic()
            return result
        finally:
            if self._closed.is_set() or len(self._readers) >= IDLE_READERS_MAX:
                db.close()
            else:
                self._readers.append(db)

    async def rebuild(self) -> int:
        """Replace every projection by a replay of the events. Return the number of events."""
        async with self.upkeep:
            for projection in self.tables.projections:
                await self._step(Replica(self._writer.db, projection).restart)
            await self.catch_up()
        return self.head.seq

    async def catch_up(self) -> None:
        """Finish the replicas, and drop the tables that they replace."""
        db, every = self._writer.db, self.tables.projections
        with self._or_later():
            for replica in await self._run(partial(wanted_replicas, db, every)):
                await self._build(replica)
            while await self._step(partial(drop_some_leftovers, db, every)):
                pass

    @contextmanager
    def _or_later(self) -> Iterator[None]:
        """If this work fails or is interrupted, have it go on in the background."""
        try:
            yield
        except BaseException:
            if not self._closed.is_set():
                self._finish_in_background()
            raise

    async def _build(self, replica: Replica) -> None:
        while await self._step(replica.step):
            advance("Replaying", await self._run(replica.position), self.head.seq)
            if time.monotonic() > self._announced_at + ANNOUNCE_SECONDS:
                self._announced_at = time.monotonic()
                self.on_commit()  # Pages show the progress.
            await self._give_way()
        self.on_commit()

    async def _give_way(self) -> None:
        """Pause a little while queries are running, since replaying competes for the GIL."""
        for _ in range(POLLS_GIVING_WAY_MAX):
            is_quiet = not self._active and time.monotonic() > self._read_at + POLL_SECONDS
            if is_quiet or self._waiting_for_rebuild:
                return
            await asyncio.sleep(POLL_SECONDS)

    async def _step(self, work: Callable[[], T]) -> T:
        """Commit one step of long work. Writes get their turn between the steps."""
        self._require_open()
        with explained(self.files.database, *storage.BAD_VALUE):
            result = await self._run(lambda: self._writer.step(work))
        self.stalled = None
        return result

    def _has_unfinished_work(self) -> bool:
        db, projections = self._writer.db, self.tables.projections
        is_wanted = any(Replica(db, each).is_wanted() for each in projections)
        return is_wanted or bool(leftovers(db, projections))

    def _finish_in_background(self) -> asyncio.Task[None]:
        if self._background is None or self._background.done():
            # A context of its own keeps it from ending with the request that started it.
            self._background = asyncio.create_task(self._finish(), context=Context())
        return self._background

    async def _finish(self) -> None:
        """Finish what an upgrade, a crash or an interrupted operation has left undone."""
        while not self._closed.is_set():
            try:
                await self.catch_up()
                if not await self._run(self._writer.scrub_due):
                    if not await self._run(self._has_unfinished_work):
                        return
                elif self.upkeep.locked():  # Its holder may be waiting for this task to end.
                    await asyncio.sleep(POLL_SECONDS)
                else:
                    async with self.upkeep:
                        await self.scrub(wait_seconds=0)
            except Exception as error:
                if not isinstance(error, Refused):
                    log.exception("Could not rebuild the projections of %s", self.files.database)
                self.stalled = f"It is held up, and will be tried again: {error}"
                self.on_commit()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closed.wait(), RETRY_SECONDS)

    async def erase(
        self,
        author: Author,
        ids: Sequence[str],
        spared: Callable[[View], Container[str]] = lambda _: (),
    ) -> int:
        """Erase bodies from every file, in steps, and return their number. Hold `upkeep`."""

        def decide(part: Sequence[str], batch: Batch) -> int:
            kept = spared(batch.view)
            return batch.erase(id for id in part if id not in kept)

        erased = 0
        try:
            for start in range(0, len(ids), ERASURES_PER_STEP):
                advance("Erasing", start, len(ids))
                part = ids[start : start + ERASURES_PER_STEP]
                erased += await self.write(author, partial(decide, part))
        finally:
            await self.scrub()
        return erased

    async def compact(self) -> None:
        """Give unused space back to the system. Writes wait meanwhile. Hold `upkeep`."""
        await self._run(self._writer.vacuum)
        await self.scrub()

    async def scrub(self, wait_seconds: float = SCRUB_WAIT_SECONDS) -> None:
        """Remove what erasure leaves in the indexes and the write-ahead log. Hold `upkeep`."""
        db, every = self._writer.db, self.tables.projections

        def step() -> bool:
            # Dropping comes first, so that each new table can use the pages of the last old one.
            is_dropping = drop_some_leftovers(db, every)
            return is_dropping or any(each.scrub(db) for each in installed(db, every))

        with self._or_later():
            while await self._step(step):
                advance("Removing erased words from the index", 0, 0)
        deadline = time.monotonic() + wait_seconds
        while not await self._run(self._writer.finish_scrub):
            if time.monotonic() > deadline:
                raise Refused(
                    "scrub_pending",
                    f"The text is erased, but another program is reading {self.files.database}, "
                    "so copies remain in its write-ahead log. Close it and repeat this command.",
                )
            await asyncio.sleep(0.05)

    async def reanchor(self, author: Author) -> int | None:
        async with self.upkeep:
            erased = await self._run(lambda: self._writer.reanchor(author))
            if erased:
                await self.scrub()
        self.on_commit()
        return erased

    async def drop_caches(self) -> None:
        def drop(writing: sqlite3.Connection) -> None:
            taken = []
            with suppress(IndexError):  # Take the idle readers, so that no query uses one now.
                while True:
                    taken.append(self._readers.pop())
            for db in (writing, *taken):
                db.execute("PRAGMA shrink_memory").close()
            self._readers += taken

        await self._connection.run(drop)

    async def close(self) -> None:
        """Finish the writes that were accepted, then close."""
        self._closed.set()
        if self._background:
            await self._background
        if self._draining:
            await self._draining
        while self._readers:
            self._readers.pop().close()
        try:
            await self._run(self._writer.close)
        finally:
            await self._connection.close()
