"""One caller's request, with access to the ledgers that the caller may use."""

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from blake3 import blake3
from msgspec import json, to_builtins

from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.ledger.batch import Author, Batch
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.redact import mask_json
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, origin_key
from aura.schema.ledger import Scope
from aura.schema.operations import AnyRequest

# Finding a root takes a dozen system calls, which a burst of requests need not repeat.
ROOT_KEPT_SECONDS = 0.05

T = TypeVar("T")


@lru_cache(maxsize=64)
def _recent_root(library: Library, folder: Path, state: tuple[int, ...]) -> Path:
    return library.relocator.root_of(folder)


def _state_of(library: Library, folder: Path) -> tuple[int, ...]:
    """Return a cache key that changes after a short while, and as soon as a folder moves."""
    period = int(time.monotonic() / ROOT_KEPT_SECONDS), library.relocator.registry.revision
    try:
        status = folder.stat()
    except OSError:
        return period
    return *period, status.st_ino, status.st_ctime_ns


class Call:
    def __init__(
        self,
        library: Library,
        author: Author,
        workspace: str | None,
        request: AnyRequest | None = None,
    ) -> None:
        self.library = library
        self.author = author
        self.is_person = author.actor == "person"
        self._workspace = workspace
        self._request = request
        # If the workspace has moved, its state must follow before a handler loads any of it.
        with suppress(Refused):
            _ = self.root

    @cached_property
    def folder(self) -> Path:
        """The folder as the caller gave it, which may be a subfolder or a worktree."""
        folder = Path(self._workspace or "")
        if not folder.is_absolute() or "\0" in str(folder):
            raise Refused(
                "bad_workspace", 'The request needs "workspace": the absolute path of a folder.'
            )
        return folder

    @cached_property
    def root(self) -> Path:
        try:
            root = _recent_root(self.library, self.folder, _state_of(self.library, self.folder))
            if self.library.links.files(root) or self.folder.is_dir():
                return root
            cause = "is not a folder"
        except OSError as error:
            cause = f"cannot be read ({error.strerror})"
        raise Refused("bad_workspace", f"The workspace {self.folder} {cause}. Check the path.")

    def as_agent(self) -> "Call":
        """Return a call in the same folder that sees and does only what an agent may."""
        return Call(self.library, self.author._replace(actor="agent"), str(self.folder))

    def root_of(self, scope: Scope) -> Path:
        return USER if scope == "user" else self.root

    async def ledger(self, scope: Scope = "workspace") -> Ledger:
        return await self.library.ensure(self.root_of(scope))

    async def read(self, query: Callable[[View], T], scope: Scope = "workspace") -> T:
        return await self.library.read(self.root_of(scope), query, personal=self.is_person)

    async def whole_id(self, id: str) -> str:
        """Complete the end of an id, as pages show it, if just one event has that end."""
        if not re.fullmatch("[0-9a-fA-F]{8}", id := id.strip()):
            return id
        ending = "e.seq IN (SELECT seq FROM events WHERE substr(id, -4) = ?)"
        found: list[Event] = []
        for scope in ("workspace", "user"):
            found += await self.read(lambda view: view.select(ending, [bytes.fromhex(id)]), scope)
        return found[0].id if len(found) == 1 else id

    async def scope_of(self, id: str) -> Scope:
        """Tell which ledger to look in for an event id."""
        return "user" if await self.read(lambda view: view.find(id), "user") else "workspace"

    async def write(
        self,
        decide: Callable[[Batch], T],
        scope: Scope = "workspace",
        *,
        repeated: Callable[[Event], T] | None = None,
    ) -> T:
        """Commit what `decide` appends, and return its result once that is synced.

        If the request's idempotency key was seen before, nothing is decided: `repeated`
        makes the reply from the first event that the earlier request appended.
        """
        ledger = await self.ledger(scope)
        key = self._request and self._request.idempotency_key
        if not key or not repeated:
            return await ledger.write(self.author, decide)
        origin, digest = origin_key("request", key), self._digest()

        def decide_once(batch: Batch) -> T:
            if not (seq := batch.origins([origin]).get(origin)):
                batch.idempotency = (origin, digest)
                return decide(batch)
            first = batch.view.by_seq([seq]).get(seq)
            if first is None or (first.body and first.body.request != digest):
                raise Refused(
                    "idempotency_conflict",
                    f"The idempotency key {key!r} was used for a different request. Use a new key.",
                )
            return repeated(first)

        return await ledger.write(self.author, decide_once)

    def _digest(self) -> str:
        """Hash the masked request, since a hash of the raw one would let a password be guessed."""
        assert self._request
        fields = {**to_builtins(self._request), "workspace": None}
        encoded = json.encode([self._request.operation.name, mask_json(fields)], order="sorted")
        return blake3(encoded).hexdigest(length=12)


Handler = Callable[[Call, Any], Awaitable[Any]]
Handlers = dict[type[AnyRequest], Handler]
