"""Looking through every ledger, once for each version of the masking rules, for what they hide.

How far the search is, and the ids of what it found, are kept in one file of Aura's home. A ledger
that has been searched therefore need not be opened when the daemon starts.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, suppress
from functools import cache, partial
from pathlib import Path

from msgspec import Struct, json

from aura.daemon.core.background import in_background
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.core.workspace_identity import node_of
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.redact.unmasked import describe_secret, rules_version
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.ledger import SECRETS_ADVICE, FindSecrets, KeepSecrets, SecretsFound
from aura.schema.replacing import replacing
from aura.schema.times import now_ms

EVENTS_PER_READ = 200
STEP_SECONDS = 0.1
REST_SECONDS = 0.05  # Between the steps in the background, so that requests come first.
SAVE_SECONDS = 3.0

log = logging.getLogger("aura")


class _Searched(Struct):
    position: int = 0
    done: bool = False
    found: set[str] = set()
    kept: set[str] = set()  # Those that the person does not want pointed out again.


class _Progress(Struct):
    rules: str = ""
    since_ms: int = 0  # Events recorded from then on were masked by these rules.
    ledgers: dict[str, _Searched] = {}  # By the name of the file, which a move does not change.


def _step(view: View, position: int, since_ms: int) -> tuple[list[str], int, int]:
    """Search for a short while. Return the finds, the new position and the last one there is."""
    found, last, deadline = list[str](), view.last_seq(), time.monotonic() + STEP_SECONDS
    while position < last and time.monotonic() < deadline:
        end = min(last, position + EVENTS_PER_READ)
        where = "e.seq > ? AND e.seq <= ? AND e.recorded_ms < ? AND b.data IS NOT NULL"
        found += [e.id for e in view.select(where, [position, end, since_ms]) if describe_secret(e)]
        position = end
    return found, position, last


def _with_text(view: View, ids: list[str]) -> set[str]:
    """Return those that are not erased, without decoding any of them."""
    sql = "SELECT 1 FROM events JOIN bodies USING (seq) WHERE id = ? AND data IS NOT NULL"
    return {id for id in ids if view.db.execute(sql, [bytes.fromhex(id)]).fetchone()}


class SecretSearch:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._path = library.home.root / "secret-search.json"
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._saving = asyncio.Lock()
        self._wanted = asyncio.Event()
        # The revision of each ledger when its finds were last counted, and when it was last tried.
        self._counted: dict[Path, tuple[tuple[int, int], set[str]]] = {}
        self._tried: dict[Path, int] = {}
        try:
            self._progress = json.decode(self._path.read_bytes(), type=_Progress)
        except (OSError, ValueError):  # Searching again loses nothing.
            self._progress = _Progress()
        self._is_new = self._progress.rules != rules_version()
        if self._is_new:
            kept = {name: _Searched(kept=old.kept) for name, old in self._progress.ledgers.items()}
            self._progress = _Progress(rules_version(), now_ms(), kept)

    def _of(self, root: Path) -> _Searched:
        if not (files := self._library.links.files(root)):
            return _Searched(done=True)
        return self._progress.ledgers.setdefault(files.database.stem, _Searched())

    def _masked_since(self, root: Path) -> int:
        """Events that are older than their ledger's file were imported or restored as they were."""
        files = self._library.links.files(root)
        node = files and node_of(files.database)
        created_ms = node.born_ns // 1_000_000 if node and node.born_ns else now_ms()
        return max(self._progress.since_ms, created_ms)

    async def _save(self) -> None:
        def write(data: bytes) -> None:
            with replacing(self._path) as file:
                file.write(data)

        async with self._saving:
            with suppress(OSError, Refused):  # A full disk must not keep anyone from erasing.
                await asyncio.to_thread(write, json.encode(self._progress))

    async def finish(self, root: Path, rest_seconds: float = 0) -> set[str]:
        """Search what is left of a ledger, and return the ids of all its finds."""
        searched, saved_at = self._of(root), time.monotonic()
        while not searched.done:
            async with self._locks[root]:
                step = partial(_step, position=searched.position, since_ms=self._masked_since(root))
                found, searched.position, last = await self._library.read(root, step, personal=True)
                searched.found.update(found)
                searched.done = searched.position >= last > 0
            if not last:  # An old export may yet be imported into an empty ledger.
                break
            if searched.done or time.monotonic() - saved_at > SAVE_SECONDS:
                if searched.found:
                    self._library.announce(USER)  # Every open page follows the user's ledger.
                await self._save()
                saved_at = time.monotonic()
            advance("Looking for secrets", searched.position, last)
            await asyncio.sleep(rest_seconds)
        return searched.found

    def _is_due(self, root: Path) -> bool:
        """A ledger that was empty or unreadable is tried again once it has changed."""
        return not self._of(root).done and self._tried.get(root) != self._library.revision(root)

    async def run(self) -> None:
        if self._is_new:
            await self._save()
        while True:
            self._wanted.clear()
            for root in filter(self._is_due, (USER, *self._library.links.roots())):
                revision = self._library.revision(root)
                try:
                    await self.finish(root, REST_SECONDS)
                except Exception as error:  # One bad ledger must not hide the others' secrets.
                    log.warning("Could not look for secrets in the ledger of %s: %s", root, error)
                self._tried[root] = revision
            await self._wanted.wait()

    async def _unsettled(self, root: Path) -> set[str]:
        """Return the finds that are neither erased nor kept."""
        searched = self._of(root)
        if not (ids := searched.found - searched.kept):
            return ids
        state = (self._library.revision(root), len(ids))
        if self._counted.get(root, (None,))[0] != state:
            with suppress(Refused):  # If the ledger cannot be read, they still count.
                ids = await self._library.read(root, partial(_with_text, ids=[*ids]), personal=True)
            self._counted[root] = (state, ids)
        return self._counted[root][1]

    async def report(self, roots: Iterable[Path]) -> SecretsFound:
        report = SecretsFound(found={}, complete=True)
        for root in roots:
            if self._is_due(root):  # As when it was restored after the daemon started.
                report.complete = False
                self._wanted.set()
            if ids := await self._unsettled(root):
                report.found[str(root)] = len(ids)
        return report

    async def keep(self, roots: list[Path]) -> SecretsFound:
        report = await self.report(roots)
        for root in roots:
            self._of(root).kept |= self._of(root).found
        await self._save()
        self._library.announce(USER)
        return report


@cache
def secret_search(library: Library) -> SecretSearch:
    return SecretSearch(library)


def service(library: Library) -> AbstractAsyncContextManager[None]:
    return in_background(secret_search(library).run())


async def find_secrets(call: Call, request: FindSecrets) -> SecretsFound:
    roots = call.library.links.roots() if call.is_person else [call.root]
    return await secret_search(call.library).report([*roots, USER])


async def keep_secrets(call: Call, request: KeepSecrets) -> SecretsFound:
    everywhere = [*call.library.links.roots(), USER]
    roots = [call.root_of(request.scope)] if request.confined else everywhere
    return await secret_search(call.library).keep(roots)


async def notices(call: Call) -> list[str]:
    if call.is_person and call.author.channel == "page":  # It has a banner that leads further.
        return []
    report = await find_secrets(call, FindSecrets())
    return [f"{report.summary()} {SECRETS_ADVICE}"] if report.found else []


HANDLERS: Handlers = {FindSecrets: find_secrets, KeepSecrets: keep_secrets}
