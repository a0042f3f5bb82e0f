"""Following the connected hosts' logs into the ledgers of their workspaces."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aura.daemon.core.call import Call
from aura.daemon.core.feature import App
from aura.daemon.core.library import Library
from aura.daemon.core.listeners import tell_listeners
from aura.daemon.core.recent import Recent
from aura.daemon.core.workspace_moves import Move
from aura.daemon.core.workspace_registry import WorkspaceRegistry
from aura.daemon.features.capture import start_offsets, tables
from aura.daemon.features.capture.gaps import EntryFilter, ExclusionCheck
from aura.daemon.features.capture.history import workspace_of
from aura.daemon.features.capture.tail import Piece, Rewritten, StoredTail, Tail
from aura.daemon.features.capture.watcher import Watcher
from aura.daemon.features.outbox import messages
from aura.daemon.features.sessions.recording import Sealed, record, seal
from aura.daemon.hosts.discovery import (
    Opening,
    conversations_in,
    described,
    file_of,
    keeper_of,
    logs_in,
    stamp_of,
)
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.store import Stamp
from aura.daemon.ledger.batch import Author, Batch
from aura.schema.capture import CaptureSettings
from aura.schema.connections import EVERYWHERE, Connected, Connections
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.sessions import EntryCaptured, Host
from aura.schema.settings import load_settings
from aura.schema.stored import save_state
from aura.schema.times import now_ms

log = logging.getLogger("aura")

FOLLOWER = Author("host", "follow")
OPEN_LOGS_MAX = 32
OPEN_LOG_IDLE_MS = 30 * 60_000
LOGS_OPENING_AT_ONCE_MAX = 3
SWEEP_SECONDS = 300
RETRY_SECONDS = 30
LOOK_WAIT_SECONDS = 0.5
CLOCK_SLACK_MS = 2000  # Some file systems round their times.


class Source(NamedTuple):
    """A log, and where it belongs."""

    connected: Connected
    root: Path
    key: str


class Trouble(NamedTuple):
    host: Host
    root: Path | None
    message: str


class Follower:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.troubles: dict[Path, Trouble] = {}
        # When a host was first prompted in a workspace since its log there last grew.
        self.unlogged: dict[tuple[Host, Path], int] = {}
        self.changing = asyncio.Lock()  # Held while the connections change.
        self.draft: Connections | None = None  # What they are being changed to.
        self._openings: Recent[tuple[Path, int], Opening] = Recent()
        self._open: Recent[Path, tuple[Source, Tail | StoredTail]] = Recent(OPEN_LOGS_MAX)
        self._seen: dict[Path, Stamp] = {}
        self._listed: dict[Path, dict[Path, Stamp]] = {}  # The logs in each host's database.
        self._busy: set[Path] = set()  # Their database was locked, so the next tick tries again.
        self._reading: dict[Path, asyncio.Task[None]] = {}
        self._opening = asyncio.Semaphore(LOGS_OPENING_AT_ONCE_MAX)
        self._sweep_due = asyncio.Event()
        self._watchers: list[Watcher] = []

    async def adopt(self, connections: Connections) -> None:
        """Save other connections, and follow by them."""
        self._switch_to(connections)
        await self.watch(not connections.paused)
        for root in self.library.links.roots():
            self.library.announce(root)

    def _switch_to(self, connections: Connections) -> None:
        save_state(Connections.path(self.library.home), connections)
        self.library.connections = connections
        self._open.clear()
        self._seen.clear()
        self._listed.clear()
        self.troubles.clear()
        self.unlogged.clear()

    def moved(self, move: Move) -> None:
        for connections in filter(
            None, (changed := deepcopy(self.library.connections), self.draft)
        ):
            home, stays_out = self.library.home, move.leaves_exclusion
            start_offsets.move(home, connections, move.old, move.new, stays_out=stays_out)
        if changed.connected or changed.gaps:
            changed.unsettled = sorted({*changed.unsettled, str(move.new)})
            self._switch_to(changed)
            self._sweep_due.set()

    async def rewind(self, root: Path) -> None:
        """Follow a workspace's logs from where its new ledger left them.

        Hold `changing`, and keep the ledger closed, so that no piece read for the old one lands.
        """
        self.library.relocator.keep(root)
        connections = deepcopy(self.library.connections)
        if connections.connected or connections.gaps:
            connections.unsettled = sorted({*connections.unsettled, str(root)})
            await self.adopt(connections)
            self._seen.clear()

    async def watch(self, wanted: bool) -> None:
        ending, self._watchers = self._watchers, []
        for watcher in ending:
            await asyncio.to_thread(watcher.end)
        soon = asyncio.get_running_loop().call_soon_threadsafe
        lost = partial(soon, self._sweep_due.set)
        for is_deep in (True, False) if wanted else ():  # Much else may lie beside a database.
            folders = [
                path
                for each in self.library.connections.connected
                if is_deep == (HOSTS[each.host].store is None)
                for path in each.log_folders()
            ]
            if folders:
                watcher = Watcher(folders, lambda paths: soon(self._hinted, paths), lost, is_deep)
                self._watchers.append(watcher)
                watcher.start()

    def _hinted(self, paths: set[Path]) -> None:
        busy, self._busy = self._busy, set()
        for path in (*busy, *self._listed):
            # A commit can be read only some time after the write that was hinted.
            written_ms = self._seen[path].written_ns // 1_000_000 if path in self._seen else 0
            if path in busy or (not paths and 0 <= now_ms() - written_ms < CLOCK_SLACK_MS):
                self._seen.pop(path, None)
        # macOS reports nothing while a host keeps its log open, so the open ones are polled.
        self.look_at(busy | (paths or {*self._open, *self._listed} - self.troubles.keys()))

    def look_at(self, paths: Iterable[Path]) -> list[asyncio.Task[None]]:
        """Start reading those of these logs that have changed, and return the work on them."""
        paths = list(paths)
        for path in paths:
            if path not in self._reading and self._change_of(path):
                self._reading[path] = asyncio.create_task(self._follow(path))
        return [self._reading[path] for path in paths if path in self._reading]

    async def look_at_recent(self, root: Path) -> None:
        """Wait briefly for a workspace's ledger to have what its running hosts have logged."""
        recent = [path for path, (source, _) in self._open.items() if source.root == root]
        if work := self.look_at([*recent, *self._listed, *self._reading]):
            await asyncio.wait(work, timeout=LOOK_WAIT_SECONDS)

    def backlog_bytes(self, host: Host, root: Path) -> int:
        total = 0
        for source, tail in self._open.values():
            if (source.connected.host, source.root) == (host, root):
                with suppress(OSError):
                    total += tail.unread_bytes
        return total

    async def sweep(self) -> None:
        """Read every log that has changed, whether or not that was hinted."""
        relocator = self.library.relocator
        for gap in self.library.connections.exclusions:
            with suppress(Refused, OSError):  # This learns of their new worktrees.
                relocator.keep(Path(gap.scope))
                relocator.root_of(Path(gap.scope))
        started, connections = now_ms(), self.library.connections
        changed = await asyncio.to_thread(_changed_logs, connections, relocator.registry)
        for path in self.troubles.keys() - self._reading.keys():
            self._forget(path)
        for database in (databases := set(filter(keeper_of, changed))):
            self._seen.pop(database, None)
            if work := self.look_at([database]):
                await asyncio.wait(work)
        files = changed - databases
        if due := [path for path in files if path in self._reading or self._change_of(path)]:
            # One by one and originals first, or a fork would get the entries that it copied.
            for path in await asyncio.to_thread(logs_in, due, oldest_first=True):
                if work := self.look_at([path]):
                    await asyncio.wait(work)
        for path, (_, _, written_ns) in list(self._seen.items()):
            if started - written_ns // 1_000_000 > OPEN_LOG_IDLE_MS and path not in changed:
                self._forget(path)
        is_whole = connections is self.library.connections and not self.library.stopping.is_set()
        if (changed or connections.unsettled) and is_whole and not self.troubles:
            connections.settled_ms, connections.unsettled = started, []
            with suppress(Refused):  # It only saves work at the next start.
                save_state(Connections.path(self.library.home), connections)

    async def sweep_for_ever(self) -> None:
        while True:
            self._sweep_due.clear()
            await self.sweep()
            for _ in range(SWEEP_SECONDS // RETRY_SECONDS):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._sweep_due.wait(), RETRY_SECONDS)
                if self._sweep_due.is_set() or self.troubles:
                    break

    async def close(self) -> None:
        await self.watch(False)
        if self._reading:
            await asyncio.wait(list(self._reading.values()))

    def _forget(self, path: Path) -> None:
        self._open.pop(path, None)
        self._seen.pop(path, None)
        self.troubles.pop(path, None)

    def _connected(self, path: Path) -> Connected | None:
        for each in () if self.library.connections.paused else self.library.connections.connected:
            if any(map(path.is_relative_to, each.log_folders())):
                return each
        return None

    def _change_of(self, path: Path) -> Stamp | None:
        try:
            stamp = self._listed.get(path.parent, {}).get(path) or stamp_of(path)
        except OSError:
            self._forget(path)
            return None
        is_due = stamp != self._seen.get(path) and not self.library.stopping.is_set()
        return stamp if is_due and self._connected(path) else None

    async def _follow(self, path: Path) -> None:
        try:
            # Logs that are open are live, and do not queue behind a backlog of others.
            async with nullcontext() if path in self._open or keeper_of(path) else self._opening:
                while stamp := self._change_of(path):
                    self._seen[path] = stamp
                    await self._read_or_report(path, stamp.identity)
        finally:
            del self._reading[path]

    async def _read_or_report(self, path: Path, inode: int) -> None:
        connected, root = self._connected(path), None
        assert connected
        try:
            if keeper_of(path):
                await self._read_database(path)
                return
            opening = self._openings.get((path, inode)) or await asyncio.to_thread(described, path)
            if opening and opening.folder:
                self._openings[path, inode] = opening
                relocator = self.library.relocator
                root = relocator.root_then(opening.folder, opening.began_ms, opening.branch)
                connected = self._connected(path) or connected  # A move changes them.
                if connected in self.library.connections.serving(
                    root
                ) and not self._began_in_excluded(opening):
                    source = Source(connected, root, start_offsets.log_key(connected.host, path))
                    await self._read(path, source)
        except Rewritten:
            self._openings.pop((path, inode), None)
            self._forget(path)
        except Exception as error:
            if not isinstance(error, Refused | OSError):
                log.exception("Could not follow %s", path)
            # The next try starts from what was committed. A log that is gone is forgotten then.
            self._open.pop(path, None)
            if isinstance(error, TimeoutError):
                self._busy.add(path)
            self._report(path, Trouble(connected.host, root, str(error)))

    async def _read_database(self, file: Path) -> None:
        """Read the logs in it that have changed, with originals before their forks."""
        listed = await asyncio.to_thread(conversations_in, file)
        before, self._listed[file] = self._listed.get(file, listed), listed
        self.troubles.pop(file, None)
        connections = self.library.connections
        since_ns = 0 if connections.unsettled else _settled_ns(connections)
        for path, stamp in listed.items():
            is_due = stamp.written_ns >= since_ns or stamp != before.get(path)
            if is_due and (work := self.look_at([path])):
                await asyncio.wait(work)

    def _began_in_excluded(self, opening: Opening) -> bool:
        """Tell whether a log began inside an excluded workspace that is not its own."""
        if not (opening.folder and self.library.connections.exclusions):
            return False
        registry = self.library.relocator.registry
        around = registry.lineage(opening.folder, opening.began_ms, opening.branch)
        return any(map(self.library.connections.exclusion, around))

    def _report(self, path: Path, trouble: Trouble) -> None:
        self.troubles[path] = trouble
        if trouble.root:
            self.library.announce(trouble.root)

    async def _tail(self, path: Path, source: Source) -> Tail | StoredTail:
        stored = await self.library.read(
            source.root, partial(tables.position_of, log=source.key), personal=False
        )
        gaps = [gap for gap in self.library.connections.gaps if gap.covers(source.root)]
        scopes = [*source.connected.scopes_over(source.root), *(gap.scope for gap in gaps)]
        file = file_of(path)
        find = partial(start_offsets.floor_of, self.library.home, source.connected, scopes, file)
        kind = Tail if file == path else StoredTail
        exclusion_check = ExclusionCheck(
            self.library.connections.exclusions, self.library.relocator.registry.lineage
        )
        return await asyncio.to_thread(
            lambda: kind(path, stored, find(), EntryFilter(gaps, exclusion_check))
        )

    async def _read(self, path: Path, source: Source) -> None:
        connections, opened = self.library.connections, self._open.get(path)
        tail = opened[1] if opened and opened[0] == source else await self._tail(path, source)
        while connections is self.library.connections and not self.library.stopping.is_set():
            self._open[path] = (source, tail)
            prepared = await asyncio.to_thread(self._prepare, tail)
            while (
                tail.entry_filter.exclusion_check.crossed
            ):  # So that they are still known once they are gone.
                self.library.relocator.root_of(tail.entry_filter.exclusion_check.crossed.pop())
            if prepared is None:
                self.troubles.pop(path, None)
                if damage := tail.damage:
                    self._report(path, Trouble(source.connected.host, source.root, damage))
                return
            ledger = connections is self.library.connections and await self.library.ensure(
                source.root
            )
            if ledger and connections is self.library.connections:
                await ledger.write(FOLLOWER, partial(_commit, self.library.app, source, *prepared))
                self.unlogged.pop((source.connected.host, source.root), None)
        self._forget(path)  # To be read anew, by the connections that now hold.

    def _prepare(self, tail: Tail | StoredTail) -> tuple[Piece, Sealed] | None:
        if not (piece := tail.next_piece()):
            return None
        return piece, seal(piece.entries, load_settings(self.library.home, CaptureSettings))


def _settled_ns(connections: Connections) -> int:
    # A time in the future means that the clock was set back, and then it vouches for nothing.
    settled_ms = connections.settled_ms if connections.settled_ms <= now_ms() else 0
    return (settled_ms - CLOCK_SLACK_MS) * 1_000_000


def _changed_logs(connections: Connections, registry: WorkspaceRegistry) -> set[Path]:
    """Return the logs that are due, and every database."""
    since_ns = _settled_ns(connections)
    return {
        path
        for connected in connections.connected
        for path, status in start_offsets.files_of(connected)
        if max(status.st_mtime_ns, status.st_ctime_ns) >= since_ns
        or keeper_of(path)
        or (connections.unsettled and _belongs(path, connections.unsettled, registry))
    }


def _belongs(path: Path, roots: list[str], registry: WorkspaceRegistry) -> bool:
    try:
        opening = described(path)
        return bool(opening and str(workspace_of(opening, registry)) in roots)
    except (Refused, OSError):
        return False


def _commit(app: App, source: Source, piece: Piece, sealed: Sealed, batch: Batch) -> None:
    record(batch, sealed)
    events = [event for event, _ in batch.events]
    tables.advance(batch, source.connected.host, source.key, piece.position)
    # From the entries and not the events, which a setting may limit to tool calls.
    shown = {
        id: conversation_id(entry.session)
        for entry in piece.entries
        if isinstance(entry.facts, EntryCaptured) and entry.facts.kind in ("context", "prompt")
        for id in messages.ids_in(entry.body.content())
    }
    for id, conversation in shown.items():
        messages.confirm(app, batch, conversation, id)
    for conversation in dict.fromkeys(event.conversation or "" for event in events):
        own = [event for event in events if event.conversation == conversation]
        tell_listeners(app.all(lambda feature: feature.on_followed), batch, own)


_followers: dict[Library, Follower] = {}


def follower_of(library: Library) -> Follower:
    if library not in _followers:
        _followers[library] = Follower(library)
    return _followers[library]


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    follower = follower_of(library)
    with suppress(Refused):  # Then the first request tries again, and gives the cause.
        library.relocator.start()
    await follower.watch(not library.connections.paused)
    sweeping = asyncio.create_task(follower.sweep_for_ever())
    try:
        yield
    finally:
        sweeping.cancel()
        await _followers.pop(library).close()


def filed_under(library: Library) -> list[str]:
    connections = library.connections
    scopes = [scope for each in connections.connected for scope in each.scopes]
    return [scope for scope in scopes if scope != EVERYWHERE] + [
        gap.scope for gap in connections.exclusions
    ]


def on_moved(library: Library, move: Move) -> None:
    follower_of(library).moved(move)


async def catch_up(call: Call) -> None:
    await follower_of(call.library).look_at_recent(call.root)
