"""All of one user's ledgers, opened when they are first needed."""

import asyncio
import logging
import sqlite3
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from aura.daemon.core.feature import App
from aura.daemon.core.links import Links
from aura.daemon.core.presence import Presence
from aura.daemon.core.workspace_moves import Relocator
from aura.daemon.ledger import storage
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.projection import Tables
from aura.daemon.ledger.view import View
from aura.daemon.ledger.writer import install_tables
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.ledger import Verified

log = logging.getLogger("aura")

OPEN_LEDGERS_KEPT = 12
IDLE_SECONDS = 900
CROWDED_IDLE_SECONDS = 30

T = TypeVar("T")


class _Blank(threading.local):
    """Stands in for the ledger of a folder that has none, so that reading creates nothing."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.db: sqlite3.Connection | None = None

    def read(self, query: Callable[[View], T]) -> T:
        if self.db is None:
            self.db = sqlite3.connect(":memory:", isolation_level=None)
            storage.create_tables(self.db, "")
            install_tables(self.db, self._tables)
        return query(View(self.db, personal=False))


class Library:
    """Ledgers are named by workspace root, or by `links.USER`."""

    def __init__(self, home: Home, app: App, umask: int = 0o022, origin: str = "") -> None:
        self.home = home
        self.app = app
        self.origin = origin  # The address of the daemon's pages.
        self.umask = umask  # For the user's files and programs. The daemon's own is stricter.
        self.links = Links(home)
        self.relocator = Relocator(self)
        self.connections = Connections.load(home)
        self.presence = Presence()
        self.stopping = asyncio.Event()
        # The last verification of each ledger, and its time, for the page to show.
        self.verified: dict[Path, tuple[Verified, int]] = {}
        self._open: dict[Path, Ledger] = {}
        self._opening: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._blank = _Blank(app.tables)
        self._revisions: defaultdict[Path, int] = defaultdict(int)
        self._changed = asyncio.Event()

    async def find(self, root: Path) -> Ledger | None:
        return self._open.get(root) or (await self.ensure(root) if self.links.files(root) else None)

    async def ensure(self, root: Path, *, replace: bool = False) -> Ledger:
        if ledger := self._open.get(root):
            return ledger
        files = self.links.files(root)
        async with self._opening[root]:
            if files and not self.links.files(root):  # Its workspace moved during the wait.
                root = self._root_of(files, root)
            return self._open.get(root) or await self._load(root, replace)

    def _root_of(self, files: storage.LedgerFiles, default: Path) -> Path:
        return next(
            (each for each in self.links.roots() if self.links.files(each) == files), default
        )

    async def _load(self, root: Path, replace: bool) -> Ledger:
        if not self.links.files(root):
            self.relocator.keep(root)
            self.links.link(root, self.links.fresh_name(root))
        files = self.links.files(root)
        assert files
        self.home.create()
        ledger = await Ledger.open(files, self.app.tables, replace=replace)
        self._hold(self._root_of(files, root), ledger)  # Its workspace may have moved meanwhile.
        return ledger

    def _hold(self, root: Path, ledger: Ledger) -> None:
        self._open[root] = ledger
        ledger.on_commit = lambda: self.announce(root)

    def refile(self, old: Path, new: Path) -> None:
        """Link a ledger to another folder. If it is open, it stays open."""
        if files := self.links.files(old):
            self.links.link(new, files.database.stem)
            self._opening[new] = self._opening.pop(old, asyncio.Lock())
            self.verified.pop(old, None)
            if ledger := self._open.pop(old, None):
                self._hold(new, ledger)
        self.announce(old)
        self.announce(new)

    async def read(self, root: Path, query: Callable[[View], T], *, personal: bool) -> T:
        if ledger := await self.find(root):
            return await ledger.read(query, personal=personal)
        return await asyncio.to_thread(self._blank.read, query)

    @asynccontextmanager
    async def closed(self, root: Path) -> AsyncIterator[None]:
        """Keep a ledger closed, so that its files or its link may change. Callers wait."""
        async with self._opening[root]:
            self.verified.pop(root, None)
            if ledger := self._open.get(root):
                async with nullcontext() if self.stopping.is_set() else ledger.upkeep:
                    self._open = {k: each for k, each in self._open.items() if each is not ledger}
                    await ledger.close()
            yield
        self.announce(root)

    async def release(self, root: Path) -> None:
        async with self.closed(root):
            pass

    async def close_idle(self) -> None:
        """Give back the thread, files and caches of each ledger that is not being used."""
        for root, ledger in sorted(self._open.items(), key=lambda pair: -pair[1].idle_seconds):
            patience = CROWDED_IDLE_SECONDS if len(self._open) > OPEN_LEDGERS_KEPT else IDLE_SECONDS
            async with self._opening[root]:
                if self._open.get(root) is ledger and ledger.idle_seconds > patience:
                    # After a failure here, the checkpoint is only left marked as open.
                    with suppress(Refused, OSError):
                        await self._open.pop(root).close()

    async def drop_caches(self) -> None:
        for root in list(self._open):
            async with self._opening[root]:
                if (ledger := self._open.get(root)) and ledger.idle_seconds:
                    with suppress(sqlite3.Error):
                        await ledger.drop_caches()

    def announce(self, root: Path) -> None:
        """Wake the pages that show this ledger. Commits do so by themselves."""
        self._revisions[root] += 1
        self._changed.set()
        self._changed = asyncio.Event()

    def revision(self, *roots: Path) -> int:
        return sum(self._revisions[root] for root in roots)

    async def wait_for_change(self, seen: int, *roots: Path) -> None:
        while self.revision(*roots) == seen and not self.stopping.is_set():
            await self._changed.wait()

    def stop(self) -> None:
        self.stopping.set()
        self._changed.set()

    async def close(self) -> None:
        for root in list(self._open):
            try:
                await self.release(root)
            except Exception:  # One bad ledger must not keep the others from closing.
                log.exception("Could not close the ledger of %s", root)
