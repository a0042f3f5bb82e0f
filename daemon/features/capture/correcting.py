"""Correcting what an older reader recorded, from the logs that the hosts still keep.

Only entries that a ledger already has are read again, with the parts that belong to them. So
nothing comes in from before a connection, from a pause or from an excluded folder.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from aura.daemon.core.background import in_background
from aura.daemon.core.feature import App
from aura.daemon.core.library import Library
from aura.daemon.core.listeners import tell_listeners
from aura.daemon.features.capture.gaps import EntryFilter, ExclusionCheck
from aura.daemon.features.capture.importing import IMPORTER
from aura.daemon.features.capture.pieces import ENTRIES_PER_PIECE
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.recording import Sealed, record, seal
from aura.daemon.hosts.discovery import Opening, described, files_under, keeper_of
from aura.daemon.hosts.log import Log
from aura.daemon.hosts.reader import Entry, Reader
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.replica import Rebuilding
from aura.daemon.ledger.view import View
from aura.schema.capture import CaptureSettings
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.ledger import BodiesErased
from aura.schema.sessions import SessionBody
from aura.schema.settings import load_settings
from aura.schema.stored import load_state, save_state

log = logging.getLogger("aura")

REBUILD_POLL_SECONDS = 0.5
RETRY_SECONDS = 60


class _Corrected(Struct):
    # By ledger: the reader's version and the file's inode, which a restored backup changes.
    ledgers: dict[str, str] = {}


class _Outdated(NamedTuple):
    conversations: dict[str, int]  # Each with the time of its last entry.
    last_erasure: str
    # `forget --matching` keeps no trace of its text, which may stand in what was never recorded.
    takes_new_text: bool


def _last_erasure(view: View) -> str:
    found = view.select("e.type = ?", [BodiesErased.event_type], limit=1, newest_first=True)
    return found[0].id if found else ""


def _outdated(view: View) -> _Outdated:
    conversations, erasure = queries.read_before(view, Reader.version), _last_erasure(view)
    is_doubtful = bool(conversations and erasure) and queries.is_partly_erased(view)
    return _Outdated(conversations, erasure, not is_doubtful)


def _hosts_logs(connections: Connections) -> list[tuple[Path, Opening]]:
    """Return the logs of every project, originals before their forks."""
    found = []
    for path in chain.from_iterable(map(files_under, connections.log_folders())):
        with suppress(OSError):
            if not keeper_of(path) and (opening := described(path)):
                found.append((path, opening))
    return sorted(found, key=lambda pair: pair[1].order)


def _pieces(
    library: Library, root: Path, path: Path, opening: Opening, outdated: _Outdated
) -> Iterator[Sealed]:
    connections, lineage = library.connections, library.relocator.registry.lineage
    around = lineage(opening.folder, opening.began_ms, opening.branch) if opening.folder else []
    gaps = [gap for gap in connections.gaps if any(map(gap.covers, (root, *around)))]
    entry_filter = EntryFilter(gaps, ExclusionCheck(connections.exclusions, lineage))
    last_ms = outdated.conversations[conversation_id(opening.session)]

    def is_allowed(entry: Entry) -> bool:
        is_title = isinstance(entry.body, SessionBody) and bool(entry.body.title)
        was_captured = is_title or entry.occurred_ms <= last_ms
        return not entry.is_extra or (outdated.takes_new_text and was_captured)

    settings = load_settings(library.home, CaptureSettings)
    entries = filter(is_allowed, chain.from_iterable(map(entry_filter.wanted, Log(path).whole())))
    while piece := list(islice(entries, ENTRIES_PER_PIECE)):
        yield seal(piece, settings)


def _commit(app: App, sealed: Sealed, outdated: _Outdated, batch: Batch) -> bool:
    if _last_erasure(batch.view) != outdated.last_erasure:
        return False
    record(batch, sealed, only_corrects=True)
    listeners = app.all(lambda feature: feature.on_imported)
    tell_listeners(listeners, batch, [event for event, _ in batch.events])
    return True


class Corrector:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._file = library.home.root / "corrected.json"
        self._logs: list[tuple[Path, Opening]] | None = None

    async def run(self) -> None:
        while True:
            try:
                if await self._correct_all():
                    return
            except Exception:
                log.exception("Could not correct the ledgers")
                return
            self._logs = None
            await asyncio.sleep(RETRY_SECONDS)

    async def _correct_all(self) -> bool:
        """Return False if a ledger has to be tried again later."""
        library, is_done = self._library, True
        state = load_state(self._file, _Corrected)
        for root in library.links.roots():
            files = library.links.files(root)
            if not (files and files.database.exists()) or library.connections.exclusion(root):
                continue
            stamp = f"{Reader.version} {files.database.stat().st_ino}"
            if state.ledgers.get(files.database.stem) == stamp:
                continue
            try:
                is_corrected = not library.connections.paused and await self._correct(root)
                if not is_corrected or library.links.files(root) != files:  # Or it has moved.
                    is_done = False
                    continue
                state.ledgers[files.database.stem] = stamp
                save_state(self._file, state)
            except (Refused, OSError) as error:  # The next start tries again.
                log.warning("Could not correct the ledger of %s: %s", root, error)
        self._logs = None
        return is_done

    async def _correct(self, root: Path) -> bool:
        """Return False if an erasure, a pause or an exclusion came between."""
        library = self._library
        outdated, connections = await self._survey(root), library.connections
        if outdated.conversations and self._logs is None:
            self._logs = await asyncio.to_thread(_hosts_logs, connections)
        for path, opening in self._logs or ():
            if conversation_id(opening.session) not in outdated.conversations:
                continue
            pieces = _pieces(library, root, path, opening, outdated)
            with suppress(FileNotFoundError):  # The host has just removed it.
                while sealed := await asyncio.to_thread(next, pieces, None):
                    ledger = await library.find(root)
                    if not ledger or connections is not library.connections:
                        return False
                    commit = partial(_commit, library.app, sealed, outdated)
                    if not await ledger.write(IMPORTER, commit):
                        return False
        return True

    async def _survey(self, root: Path) -> _Outdated:
        while True:
            try:
                return await self._library.read(root, _outdated, personal=True)
            except Rebuilding:
                if not (ledger := await self._library.find(root)) or ledger.stalled:
                    raise
                await asyncio.sleep(REBUILD_POLL_SECONDS)


def service(library: Library) -> AbstractAsyncContextManager[None]:
    return in_background(Corrector(library).run())
