"""Reading logs in worker processes, while the ledger stores the logs before them.

A log that is read before its turn is read on a guess: that its plan will be like the current one.
What was read is used only if the guess proves right, so it never changes what is stored.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from pathlib import Path

from msgspec.structs import replace

from aura.daemon.core.library import Library
from aura.daemon.features.capture.pieces import Piece, Plan, pieces_of
from aura.daemon.features.capture.worker import LOST, Worker
from aura.daemon.hosts.store import Stamp
from aura.schema.capture import UPCOMING_LOGS_MAX

log = logging.getLogger("aura")

WORKERS_MAX = 3  # The ledger's one writer cannot keep up with more.
PIECES_AHEAD_MAX = 8  # Of each log.
BYTES_WORTH_A_WORKER = 4 << 20  # A thread reads less than this before a process has started.
IDLE_SECONDS = 5


class _Pool:
    def __init__(self) -> None:
        self.places = asyncio.Semaphore(min(os.cpu_count() or 1, WORKERS_MAX))
        self._idle: dict[Worker, asyncio.TimerHandle] = {}

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    def take(self) -> Worker:
        if not self._idle:
            return Worker()
        worker, ending = self._idle.popitem()
        ending.cancel()
        return worker

    def give_back(self, worker: Worker) -> None:
        self._idle[worker] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._end, worker)

    def _end(self, worker: Worker) -> None:
        self._idle.pop(worker).cancel()
        worker.end()

    def close(self) -> None:
        for worker in list(self._idle):
            self._end(worker)


class Reading:
    """One log's pieces, made in the background. An error comes after the pieces before it."""

    def __init__(self, plan: Plan, pool: _Pool | None) -> None:
        self.plan = plan
        self.has_begun = False
        self.ready = asyncio.Queue[Piece | Exception](PIECES_AHEAD_MAX)
        # A context of its own keeps it from ending with the request that started it.
        self.task = asyncio.create_task(self._read(pool), context=Context())

    async def _read(self, pool: _Pool | None) -> None:
        try:
            if pool:
                async with pool.places:
                    self.has_begun = True
                    # Reading again in a thread raises the log's own error, if that was the cause.
                    # Otherwise it completes the import, which adds nothing twice.
                    with suppress(*LOST):
                        return await self._read_in_worker(pool)
                log.info("A worker did not finish %s, so the daemon reads it.", self.plan.path)
            pieces = pieces_of(self.plan)
            while piece := await asyncio.to_thread(next, pieces, None):
                await self.ready.put(piece)
        except Exception as error:
            await self.ready.put(error)

    async def _read_in_worker(self, pool: _Pool) -> None:
        worker = pool.take()
        try:
            await asyncio.to_thread(worker.begin, self.plan)
            while not (piece := await asyncio.to_thread(worker.next_piece)).is_last:
                await self.ready.put(piece)
        except BaseException:
            worker.end()
            raise
        pool.give_back(worker)
        await self.ready.put(piece)


class ReadAhead:
    """The logs that one import has said it will ask for next, in their order."""

    def __init__(self) -> None:
        self._pool = _Pool()
        self._ahead: dict[Path, Reading] = {}
        self._expiry: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def reading(self, plan: Plan, upcoming: dict[Path, Stamp]) -> Reading:
        """Return a log's reading, and begin those of the logs that will follow it."""
        is_ours = plan.path in self._ahead or not self._ahead
        size = sum(
            stamp.version for stamp in (plan.stamp, *upcoming.values())
        )  # Bytes, for a file.
        is_long = size >= BYTES_WORTH_A_WORKER or len(upcoming) == UPCOMING_LOGS_MAX
        pool = self._pool if is_long or self._pool.has_idle else None
        # The workers may all be waiting for later logs to be taken, so this one never waits.
        reading = self._claim(plan) or self._begin(
            plan, None if self._pool.places.locked() else pool
        )
        if is_ours and pool:
            for path, stamp in upcoming.items():
                if path not in self._ahead and len(self._ahead) < UPCOMING_LOGS_MAX:
                    self._ahead[path] = self._begin(replace(plan, path=path, stamp=stamp), pool)
        if is_ours:
            if self._expiry:
                self._expiry.cancel()
            self._expiry = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop_all)
        return reading

    def _begin(self, plan: Plan, pool: _Pool | None) -> Reading:
        reading = Reading(plan, pool)
        self._tasks.add(reading.task)
        reading.task.add_done_callback(self._tasks.discard)
        return reading

    def _claim(self, plan: Plan) -> Reading | None:
        """Take a log's reading if it was guessed right, and drop those that were passed over."""
        while plan.path in self._ahead:
            reading = self._ahead.pop(next(iter(self._ahead)))
            if reading.plan == plan and reading.has_begun:
                return reading
            reading.task.cancel()
        return None

    def _drop_all(self) -> None:
        while self._ahead:
            self._ahead.popitem()[1].task.cancel()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._pool.close()


read_ahead_of: dict[Library, ReadAhead] = {}


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    read_ahead_of[library] = ReadAhead()
    try:
        yield
    finally:
        await read_ahead_of.pop(library).close()
