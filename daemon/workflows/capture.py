"""Importing a session log: one thread reads and seals while the writer stores the last batch."""

import asyncio
import os
import time
from collections.abc import Generator
from functools import partial
from pathlib import Path

from aura.daemon.ledger.batch import Author, Batch
from aura.daemon.sessions.discovery import described
from aura.daemon.sessions.log import Log
from aura.daemon.sessions.reader import Entry
from aura.daemon.sessions.recording import Sealed, record, seal
from aura.daemon.workflows.call import Call, Handlers
from aura.daemon.workflows.links import workspace_root
from aura.daemon.workflows.listeners import tell_listeners
from aura.schema.capture import CaptureSettings, ImportSession, SessionImported
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.settings import load_settings

IMPORTER = Author("host", "import")
# A signature waits behind one commit of an import, so these keep that to a few dozen milliseconds.
BYTES_PER_COMMIT = 1 << 20
ENTRIES_PER_COMMIT = 500
ENTRIES_PER_LIVE_COMMIT = 256  # While others write too, so that none of them waits long.
ERRORS_REPORTED_MAX = 5
PAUSED_IMPORTS_MAX = 8
PAUSE_SECONDS_MAX = 30


def _commit(batch: Batch, sealed: Sealed) -> int:
    record(batch, sealed)
    tell_listeners("ON_IMPORTED", batch, [event for event, _ in batch.events])
    return len(batch.events)


class _Import:
    def __init__(self, path: Path, root: Path, settings: CaptureSettings) -> None:
        self.root = root
        self.log = Log(path)
        self.is_live = False
        self.batches = self._batches(path, settings)

    def _batches(self, path: Path, settings: CaptureSettings) -> Generator[Sealed, None, None]:
        waiting: list[Entry] = []
        committed = 0
        with path.open("rb") as stream:
            for entries in self.log.read(stream):
                waiting += entries
                read = self.log.plain_bytes
                while self.is_live and len(waiting) > ENTRIES_PER_LIVE_COMMIT:
                    yield seal(waiting[:ENTRIES_PER_LIVE_COMMIT], settings)
                    waiting, committed = waiting[ENTRIES_PER_LIVE_COMMIT:], read
                if len(waiting) >= ENTRIES_PER_COMMIT or read - committed >= BYTES_PER_COMMIT:
                    yield seal(waiting, settings)
                    waiting, committed = [], read
        if waiting:
            yield seal(waiting, settings)

    async def run(self, call: Call, deadline: float) -> tuple[int, bool]:
        """Return the number of events added, and whether the log has ended."""
        added = 0
        writing: asyncio.Task[int] | None = None
        try:
            while sealed := await asyncio.to_thread(next, self.batches, None):
                ledger = await call.library.ensure(self.root)
                self.is_live = ledger.is_live
                added += await writing if writing else 0
                writing = asyncio.create_task(
                    ledger.write(IMPORTER, partial(_commit, sealed=sealed))
                )
                if time.monotonic() > deadline:
                    break
        finally:
            added += await writing if writing else 0
        return added, sealed is None


# An import that is not resumed in time is dropped. Starting it again skips what it had added.
_paused: dict[str, _Import] = {}


def _pause(job: _Import) -> str:
    token = os.urandom(12).hex()
    if len(_paused) >= PAUSED_IMPORTS_MAX:
        del _paused[next(iter(_paused))]
    _paused[token] = job
    asyncio.get_running_loop().call_later(PAUSE_SECONDS_MAX, _paused.pop, token, None)
    return token


def _start(call: Call, request: ImportSession) -> _Import:
    path = call.folder / request.path
    if "\0" in request.path or not path.is_file():
        raise Refused("no_such_file", f"{path} is not a file. Check the path.")
    found = described(path)
    own = workspace_root(found.folder) if found and found.folder else None
    root = own if own and request.own_workspace else call.root
    connections = Connections.load(call.library.home)
    for each in () if call.is_person else filter(None, (own, root)):
        if connections.exclusion(each):
            raise Refused(
                "excluded",
                f"{each} is excluded from capture, so only a person may import its logs.",
            )
    return _Import(path, root, load_settings(call.library.home, CaptureSettings))


async def import_session(call: Call, request: ImportSession) -> SessionImported:
    pause_ms = request.pause_after_ms
    deadline = float("inf") if pause_ms is None else time.monotonic() + pause_ms / 1000
    try:
        job = _paused.pop(request.resume or "", None) or await asyncio.to_thread(
            _start, call, request
        )
        added, has_ended = await job.run(call, deadline)
    except OSError as error:
        message = f"{request.path} cannot be read: {error.strerror}. Check its permissions."
        raise Refused("unreadable", message) from error
    log = job.log
    errors = [finding for finding in log.findings.in_order() if finding.severity == "error"]
    return SessionImported(
        events=added,
        workspace=str(job.root),
        host=log.reader.host if log.reader else None,
        bytes_read=log.offset,
        verdict=log.findings.verdict(),
        findings=errors[:ERRORS_REPORTED_MAX],
        resume=None if has_ended else _pause(job),
    )


HANDLERS: Handlers = {ImportSession: import_session}
