"""Importing a session log: one thread reads and seals ahead, while the writer stores."""

import asyncio
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.feature import App
from aura.daemon.core.library import Library
from aura.daemon.core.listeners import tell_listeners
from aura.daemon.features.capture.gaps import EntryFilter, ExclusionCheck
from aura.daemon.features.sessions.forks import with_original
from aura.daemon.features.sessions.recording import Sealed, joined, record, seal
from aura.daemon.hosts.discovery import Opening, described, is_log
from aura.daemon.hosts.log import Log
from aura.daemon.hosts.reader import Entry
from aura.daemon.hosts.stored_log import log_at
from aura.daemon.ledger.batch import Author, Batch
from aura.schema.capture import CaptureSettings, ImportSession, SessionImported
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.settings import load_settings

IMPORTER = Author("host", "import")
BYTES_PER_PIECE = 1 << 20
ENTRIES_PER_PIECE = 256
PIECES_AHEAD_MAX = 8
# Large commits cost less, but a signature may have to wait behind one. So a commit takes as many
# pieces as fit in this time, and only one while others are writing too.
COMMIT_SECONDS = 0.08
ERRORS_REPORTED_MAX = 5
PAUSED_IMPORTS_MAX = 8
PAUSE_SECONDS_MAX = 30


def _commit(app: App, batch: Batch, pieces: list[Sealed]) -> int:
    record(batch, with_original(batch.view, joined(pieces)))
    listeners = app.all(lambda feature: feature.on_imported)
    tell_listeners(listeners, batch, [event for event, _ in batch.events])
    return len(batch.events)


def _pieces(log: Log, entry_filter: EntryFilter, settings: CaptureSettings) -> Iterator[Sealed]:
    waiting: list[Entry] = []
    sealed_bytes = 0
    for entries in log.whole():
        waiting += entry_filter.wanted(entries)
        is_heavy = log.plain_bytes - sealed_bytes >= BYTES_PER_PIECE
        while len(waiting) >= (1 if is_heavy else ENTRIES_PER_PIECE):
            yield seal(waiting[:ENTRIES_PER_PIECE], settings)
            del waiting[:ENTRIES_PER_PIECE]
            sealed_bytes = log.plain_bytes
    if waiting:
        yield seal(waiting, settings)


class _Import:
    def __init__(
        self, path: Path, root: Path, entry_filter: EntryFilter, settings: CaptureSettings
    ) -> None:
        self.entry_filter = entry_filter
        self.root = root
        self.log = log_at(path)
        self.has_ended = False
        self._pieces = _pieces(self.log, entry_filter, settings)
        self._pieces_per_commit = 1

    async def run(self, library: Library, deadline: float) -> int:
        """Import until the log ends or the deadline passes. Return the number of events added."""
        ready = asyncio.Queue[Sealed | None](PIECES_AHEAD_MAX)
        reading = asyncio.create_task(self._read(ready, deadline))
        try:
            added = await self._write(ready, library)
            if failure := await reading:
                raise failure
            return added
        finally:
            reading.cancel()

    async def _read(self, ready: asyncio.Queue[Sealed | None], deadline: float) -> Exception | None:
        """Return what ended the reading early, since what came before it is still to be stored."""
        failure = None
        try:
            while piece := await asyncio.to_thread(next, self._pieces, None):
                await ready.put(piece)
                if time.monotonic() > deadline:
                    break
            self.has_ended = piece is None
        except Exception as error:
            failure = error
        await ready.put(None)
        return failure

    async def _write(self, ready: asyncio.Queue[Sealed | None], library: Library) -> int:
        added, piece = 0, await ready.get()
        while piece:
            ledger, pieces = await library.ensure(self.root), [piece]
            room = 1 if ledger.is_live else self._pieces_per_commit
            while len(pieces) < room and not ready.empty() and (piece := ready.get_nowait()):
                pieces.append(piece)
            started = time.perf_counter()
            added += await ledger.write(IMPORTER, partial(_commit, library.app, pieces=pieces))
            seconds_each = (time.perf_counter() - started) / len(pieces)
            self._pieces_per_commit = round(COMMIT_SECONDS / seconds_each)
            piece = piece and await ready.get()
        return added


# An import that is not resumed in time is dropped. Starting it again skips what it had added.
_paused: dict[str, _Import] = {}


def _pause(job: _Import) -> str:
    token = os.urandom(12).hex()
    if len(_paused) >= PAUSED_IMPORTS_MAX:
        del _paused[next(iter(_paused))]
    _paused[token] = job
    asyncio.get_running_loop().call_later(PAUSE_SECONDS_MAX, _paused.pop, token, None)
    return token


def _opening(path: Path) -> Opening | None:
    if not is_log(path):
        raise Refused("no_such_file", f"{path} is not a file. Check the path.")
    return described(path)


async def _start(call: Call, request: ImportSession) -> _Import:
    path, relocator = call.folder / request.path, call.library.relocator
    found, own, around = await asyncio.to_thread(_opening, path), None, []
    if found and found.folder:
        own = relocator.root_then(found.folder, found.began_ms, found.branch)
        around = [own, *relocator.registry.lineage(found.folder, found.began_ms, found.branch)]
    root = own if own and request.own_workspace else call.root
    connections = Connections.load(call.library.home)
    is_unplaced = found and not own and request.own_workspace and request.in_bulk
    if is_unplaced and connections.is_hosts_log(path):
        raise Refused(
            "no_folder",
            "This log names no folder, so it may be any project's. Name it, or give --workspace.",
        )
    if gap := next(filter(None, map(connections.exclusion, (*around, root))), None):
        raise Refused(
            "excluded",
            f"{gap.scope} is excluded from capture. To import its logs, a person first runs "
            "`aura workspace include` there.",
        )
    # A person who names a log may have what it holds from a pause, or from an ended exclusion.
    is_chosen = call.is_person and not request.in_bulk
    gaps = [gap for gap in connections.gaps if any(map(gap.covers, (*around, root)))]
    exclusions = [gap for gap in connections.exclusions if gap.end_ms is None or not is_chosen]
    entry_filter = EntryFilter(
        [] if is_chosen else gaps, ExclusionCheck(exclusions, relocator.registry.lineage)
    )
    return _Import(path, root, entry_filter, load_settings(call.library.home, CaptureSettings))


async def import_session(call: Call, request: ImportSession) -> SessionImported:
    pause_ms = request.pause_after_ms
    deadline = float("inf") if pause_ms is None else time.monotonic() + pause_ms / 1000
    try:
        job = _paused.pop(request.resume or "", None) or await _start(call, request)
        added = await job.run(call.library, deadline)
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
        left_out=job.entry_filter.left_out,
        verdict=log.findings.verdict(),
        findings=errors[:ERRORS_REPORTED_MAX],
        resume=None if job.has_ended else _pause(job),
    )


HANDLERS: Handlers = {ImportSession: import_session}
