"""What sync keeps outside the ledger: the person's consent, the key, and what was last seen.

A ledger that is restored on another machine has none of it, and so publishes nothing there.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import Struct, json

from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.core.workspace_moves import Move
from aura.daemon.features.sync.format import Key, Project
from aura.schema.ledger import Scope
from aura.schema.replacing import replacing
from aura.schema.sync import Travelling

log = logging.getLogger("aura")

PATIENCE_SECONDS = 2


class Seen(Struct, omit_defaults=True):
    """One machine's ref, as it was last looked at."""

    tip: str = ""
    name: str = ""
    # The highest revision that was accepted, and its manifest's hash.
    revision: int = 0
    manifest: str = ""
    seen: dict[str, int] = {}  # The revisions of others that it vouches for, if it is trusted.
    refused: str = ""
    waiting: int = 0
    sample: list[Travelling] = []


class Stored(Struct, kw_only=True):
    root: str
    ledger: str
    on: bool = False
    remote: str = ""
    url: str = ""  # The address that the person agreed to, without any password.
    name: str = ""
    progress: bool = False
    project: Project = Project("", "")
    machine: str = ""
    revision: int = 0
    synced_ms: int | None = None
    trouble: str = ""
    unsent: bool = False
    repaired: str = ""  # What was wrong with this machine's own ref when it was last replaced.
    machines: dict[str, Seen] = {}


class Link:
    """One ledger's link to a remote."""

    def __init__(self, folder: Path, stored: Stored) -> None:
        self.folder, self.stored = folder, stored
        self.lock = asyncio.Lock()
        self.checked_revision = -1  # Of the ledger, when it was last searched for signatures.
        self.due_at = 0.0
        self.must_yield = False  # Ends a wait for the network, because the person needs the lock.

    @property
    def root(self) -> Path:
        return Path(self.stored.root)

    @property
    def scope(self) -> Scope:
        return "user" if self.root == USER else "workspace"

    @asynccontextmanager
    async def at_once(self) -> AsyncIterator[None]:
        """Take the lock. A sync that holds it gets a moment to finish, and is then cut short."""
        hurry = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._hurry)
        try:
            await self.lock.acquire()
        finally:
            hurry.cancel()
            self.must_yield = False
        try:
            yield
        finally:
            self.lock.release()

    def _hurry(self) -> None:
        self.must_yield = True

    @cached_property
    def key(self) -> Key:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Key(self.folder / "key.pem")

    def save(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.folder / "state.json") as file:
            file.write(json.encode(self.stored))


_links: WeakKeyDictionary[Library, list[Link]] = WeakKeyDictionary()


def links(library: Library) -> list[Link]:
    if library not in _links:
        found = _links[library] = []
        for path in sorted((library.home.root / "sync").glob("*/state.json")):
            try:
                found.append(Link(path.parent, json.decode(path.read_bytes(), type=Stored)))
            except (OSError, ValueError) as error:
                log.warning("Sync is off for %s, which cannot be read: %s", path, error)
    return _links[library]


async def link_of(library: Library, root: Path) -> Link | None:
    here = [each for each in links(library) if each.root == root]
    ledger = await library.find(root) if here else None
    return next((e for e in here if ledger and e.stored.ledger == ledger.head.ledger), None)


async def ensure_link(library: Library, root: Path) -> Link:
    ledger = await library.ensure(root)
    if not (link := await link_of(library, root)):
        folder = library.home.root / "sync" / os.urandom(8).hex()
        links(library).append(
            link := Link(folder, Stored(root=str(root), ledger=ledger.head.ledger))
        )
    return link


def filed_under(library: Library) -> Iterable[str]:
    return [each.stored.root for each in links(library) if each.root != USER]


def on_moved(library: Library, move: Move) -> None:
    for link in links(library):
        if link.root == move.old:
            link.stored.root = str(move.new)
            link.save()
