"""Importing a session log: deciding where it goes and what stays out, and storing its pieces."""

import asyncio
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.feature import App
from aura.daemon.core.library import Library
from aura.daemon.core.listeners import tell_listeners
from aura.daemon.features.capture.pieces import Piece, Plan
from aura.daemon.features.capture.reading_ahead import Reading, read_ahead_of
from aura.daemon.features.capture.tables import note_capture
from aura.daemon.features.index.documents import already_split
from aura.daemon.features.sessions.recording import Sealed, joined, record
from aura.daemon.hosts.discovery import Opening, described, file_of, is_log, stamp_of
from aura.daemon.hosts.store import Stamp
from aura.daemon.ledger.batch import Author, Batch
from aura.schema.capture import CaptureSettings, ImportSession, SessionImported
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.settings import load_settings

IMPORTER = Author("host", "import")
# Large commits cost less, but a signature may have to wait behind one. So a commit takes as many
# pieces as fit in this time, and only one while others are writing too.
COMMIT_SECONDS = 0.08
PAUSED_IMPORTS_MAX = 8
PAUSE_SECONDS_MAX = 30


def _commit(app: App, batch: Batch, pieces: list[Sealed], host: str | None) -> int:
    record(batch, joined(pieces))
    note_capture(batch, host)
    listeners = app.all(lambda feature: feature.on_imported)
    tell_listeners(listeners, batch, [event for event, _ in batch.events])
    return len(batch.events)


class _Import:
    def __init__(self, root: Path, reading: Reading) -> None:
        self.root = root
        self.reading = reading
        self._pieces_per_commit = 1

    async def run(self, library: Library, deadline: float) -> tuple[int, Piece]:
        """Import until the log ends or the deadline passes.

        Return the number of events added, and the last piece that was stored.
        """
        added, ready = 0, self.reading.ready
        while True:
            taken = [await ready.get()]
            room = self._pieces_per_commit if time.monotonic() < deadline else 1
            while len(taken) < room and not ready.empty():
                taken.append(ready.get_nowait())
            added += await self._store(library, [each for each in taken if isinstance(each, Piece)])
            if isinstance(last := taken[-1], Exception):
                raise last
            if last.is_last or time.monotonic() >= deadline:
                return added, last

    async def _store(self, library: Library, pieces: list[Piece]) -> int:
        sealed = [each.sealed for each in pieces if each.sealed.drafts or each.sealed.withdrawn]
        if not sealed:
            return 0
        ledger, started = await library.ensure(self.root), time.perf_counter()
        with already_split(each.words for each in pieces):
            commit = partial(_commit, library.app, pieces=sealed, host=pieces[-1].host)
            added = await ledger.write(IMPORTER, commit)
        seconds_each = (time.perf_counter() - started) / len(sealed)
        self._pieces_per_commit = 1 if ledger.is_live else round(COMMIT_SECONDS / seconds_each)
        return added


# An import that is not resumed in time is dropped. Starting it again skips what it had added.
_paused: dict[str, _Import] = {}


def _drop(token: str) -> None:
    if job := _paused.pop(token, None):
        job.reading.task.cancel()


def _pause(job: _Import) -> str:
    token = os.urandom(12).hex()
    if len(_paused) >= PAUSED_IMPORTS_MAX:
        _drop(next(iter(_paused)))
    _paused[token] = job
    asyncio.get_running_loop().call_later(PAUSE_SECONDS_MAX, _drop, token)
    return token


def _look(path: Path, upcoming: Iterable[Path]) -> tuple[Opening | None, Stamp, dict[Path, Stamp]]:
    """Return a log's opening and stamp, and the stamps of those that follow it."""
    if not is_log(path):
        raise Refused("no_such_file", f"{path} is not a file. Check the path.")
    stamps = {}
    for each in upcoming:
        with suppress(OSError):  # Its own request will say what is wrong with it.
            if is_log(each):
                stamps[each] = stamp_of(file_of(each))
    return described(path), stamp_of(file_of(path)), stamps


async def _start(call: Call, request: ImportSession) -> _Import:
    path, relocator = call.folder / request.path, call.library.relocator
    later = (call.folder / each for each in request.upcoming)
    found, stamp, upcoming = await asyncio.to_thread(_look, path, later)
    own, around = None, []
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
    plan = Plan(
        path,
        stamp,
        load_settings(call.library.home, CaptureSettings),
        [] if is_chosen else gaps,
        exclusions,
        relocator.registry,
        relocator.registry.revision if exclusions else 0,
    )
    return _Import(root, read_ahead_of[call.library].reading(plan, upcoming))


async def import_session(call: Call, request: ImportSession) -> SessionImported:
    pause_ms = request.pause_after_ms
    deadline = float("inf") if pause_ms is None else time.monotonic() + pause_ms / 1000
    try:
        job = _paused.pop(request.resume or "", None) or await _start(call, request)
        try:
            added, last = await job.run(call.library, deadline)
        except BaseException:
            job.reading.task.cancel()
            raise
    except OSError as error:
        message = f"{request.path} cannot be read: {error.strerror}. Check its permissions."
        raise Refused("unreadable", message) from error
    return SessionImported(
        events=added,
        workspace=str(job.root),
        host=last.host,
        bytes_read=last.bytes_read,
        left_out=last.left_out,
        verdict=last.verdict,
        findings=last.errors,
        resume=None if last.is_last else _pause(job),
    )


HANDLERS: Handlers = {ImportSession: import_session}
