"""One sync, from reading the remote to publishing, and the service that starts it by itself."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from aura.daemon.core.background import in_background
from aura.daemon.core.call import Call
from aura.daemon.core.library import Library
from aura.daemon.features.sync import forgetting, format, publishing, queries, remote, state, topics
from aura.daemon.features.sync.queries import Position
from aura.daemon.features.sync.reading import Arrival, Reading, by_topic
from aura.daemon.features.sync.state import Link, Seen
from aura.daemon.features.sync.topics import Terms, Topic
from aura.daemon.ledger.batch import Author, Batch
from aura.daemon.ledger.view import View
from aura.daemon.ledger.writer import refusal_for
from aura.schema.errors import Refused
from aura.schema.ledger import Forget
from aura.schema.settings import load_settings
from aura.schema.sync import ForgettingRecorded, SyncSettings
from aura.schema.times import now_ms

log = logging.getLogger("aura")

# What arrives is masked as any import is, and gives way to other writers.
AURA = Author("aura", "import")
TOPICS_PER_STEP = 40
COMMITS_IN_HISTORY_MAX = 200
LOOK_SECONDS = 2
EVERY_SECONDS = 300
RETRY_SECONDS = 60

T = TypeVar("T")


class Round:
    """The steps of a sync. The caller holds the link's lock."""

    def __init__(self, library: Library, link: Link) -> None:
        self._library, self._link, self._stored = library, link, link.stored
        self.sent = self.received = 0
        self.refusal: Refused | None = None
        self._has_erased = False

    def _terms(self, view: View) -> Terms:
        return topics.terms_of(view, self._stored.machine, self._stored.progress)

    async def _read(self, query: Callable[[View], T]) -> T:
        return await self._library.read(self._link.root, query, personal=True)

    async def write(self, decide: Callable[[Batch], object], author: Author = AURA) -> None:
        """Decide in a commit before which everything that the person signed is a version."""

        def step(batch: Batch) -> bool:
            if topics.capture_some(batch, self._stored.machine, self._stored.progress):
                return False
            decide(batch)
            return True

        ledger = await self._library.ensure(self._link.root)
        while not await ledger.write(author, step):
            pass

    def _apply(self, names: Sequence[str], batch: Batch) -> None:
        view = batch.view
        terms = self._terms(view)
        for name in names:
            batch.execute("DELETE FROM sync_due WHERE topic = ?", [name])
            topic = Topic(view, terms, name)
            if terms.shares(name):
                topic.apply(batch)
            else:
                topic.leave(batch)

    async def catch_up(self, *, for_others: bool = False) -> None:
        """Do all that needs no remote: record signatures and erasures, and apply what is due."""
        await self.write(partial(self._account, for_others))
        ids = await self._read(lambda view: forgetting.to_erase(view, [*self._terms(view).trusted]))
        if ids:
            await self._erase(ids)
            await self.write(partial(self._account, True))
        sql = f"SELECT topic FROM sync_due LIMIT {TOPICS_PER_STEP}"
        while names := await self._read(lambda view: [n for (n,) in view.db.execute(sql)]):
            await self.write(partial(self._apply, names))

    def _account(self, for_others: bool, batch: Batch) -> None:
        self._has_erased |= forgetting.account(batch, self._stored.machine, for_others=for_others)

    async def _erase(self, ids: list[str]) -> None:
        self._has_erased = True
        ledger = await self._library.ensure(self._link.root)
        async with ledger.upkeep:
            await ledger.erase(AURA, ids)
        for clear in self._library.app.all(lambda feature: feature.on_forget):
            call = Call(self._library, AURA, str(self.folder))
            await clear(call, Forget(id=ids[0], scope=self._link.scope))

    @property
    def folder(self) -> Path:
        return self._link.folder if self._link.scope == "user" else self._link.root

    def _receive(self, new: Sequence[tuple[str, list[format.Version]]], batch: Batch) -> None:
        view = batch.view
        terms = self._terms(view)
        for name, versions in (each for each in new if terms.shares(each[0])):
            sample = next((each.words for each in versions if each.words), None)
            topic = Topic(view, terms, name, sample)
            for version in versions:
                forgetting.without_forgotten(view, [*terms.trusted], version)
                topic.receive(batch, version)
            topic.apply(batch)
            self.received += len(versions)

    async def _record(self, arrivals: Mapping[str, Arrival]) -> None:
        every = {record.id: record for each in arrivals.values() for record in each.records}
        had = await self._read(lambda view: queries.known(view, every))
        new = [record for id, record in every.items() if id not in had]

        def note_forgettings(batch: Batch) -> None:
            for each in new:
                if isinstance(each, format.Forgetting):
                    self._has_erased = True
                    batch.append(ForgettingRecorded(each.id, each.words, each.reasons))

        def note_positions(batch: Batch) -> None:
            for machine, arrival in arrivals.items():
                queries.set_position(batch, machine, arrival.position)

        await self.write(note_forgettings)
        self.received += sum(isinstance(each, format.Forgetting) for each in new)
        versions = [each for each in new if isinstance(each, format.Version)]
        grouped = list((await asyncio.to_thread(by_topic, versions)).items())
        for start in range(0, len(grouped), TOPICS_PER_STEP):
            await self.write(partial(self._receive, grouped[start : start + TOPICS_PER_STEP]))
        await self.write(note_positions)
        await self.catch_up()

    def _connect(self) -> remote.Remote:
        stored, named = self._stored, None
        if self._link.scope == "workspace" and stored.remote:
            named = remote.address_of(self.folder, stored.remote)
        address = named or remote.Address(stored.url, stored.url)
        if stored.remote and (not named or named.shown != stored.url):
            raise Refused(
                "sync_remote_changed",
                f"The remote {stored.remote} is no longer at {stored.url}, so sync has stopped. "
                "Run `aura sync` to see where memory would go now.",
            )
        cache = self._link.folder / "cache.git"
        return remote.Remote(cache, self.folder, address, self._link.scope, self._must_stop)

    def _must_stop(self) -> bool:
        return self._library.stopping.is_set() or self._link.must_yield

    async def _take(self, git: remote.Remote) -> dict[str, str]:
        terms, read = await self._read(lambda view: (self._terms(view), queries.positions(view)))
        reading = Reading(self._link, git, terms.trusted)
        try:
            tips = await asyncio.to_thread(git.tips)
        except Refused:  # A machine that was trusted just now may have been fetched before.
            seen = {id: each.tip for id, each in self._stored.machines.items() if each.tip}
            unread = [id for id in seen if id in terms.trusted and id not in read]
            if unread := [id for id in unread if id != terms.machine]:
                await self._record(await asyncio.to_thread(reading.read, unread, read))
            raise
        wanted = reading.wanted(tips, read)
        fetched = await asyncio.to_thread(reading.fetch, tips, wanted)
        arrivals = await asyncio.to_thread(reading.read, fetched, read)
        # An oversized download takes the cache with it, and so what was fetched before it.
        lost = [id for id in fetched if id not in arrivals and id in reading.wanted(tips, read)]
        if lost and (fetched := await asyncio.to_thread(reading.fetch, tips, lost)):
            arrivals |= await asyncio.to_thread(reading.read, fetched, read)
        if arrivals:
            await self._record(arrivals)
        return tips

    async def _publish(self, git: remote.Remote, tip: str) -> None:
        stored, key = self._stored, self._link.key
        last = (await self._read(queries.positions)).get(key.machine, Position())
        seen = stored.machines.get(key.machine, Seen())

        async def edition(since: Position) -> publishing.Edition:
            return await self._read(lambda view: publishing.edition(view, self._terms(view), since))

        new = await edition(last)
        is_same = (tip, last.pages, seen.name) == (last.tip, new.position.pages, stored.name)
        if tip and is_same and not seen.refused:
            new = new._replace(position=replace(new.position, tip=tip))
        else:
            stored.revision = max(stored.revision, seen.revision) + 1
            # Without a parent, the ref leads to nothing that it held before.
            follows = (
                new.is_addition and tip == last.tip and stored.revision % COMMITS_IN_HISTORY_MAX
            )
            if not (follows and (await asyncio.to_thread(git.sizes, [f"{tip}:manifest.json"]))[0]):
                new, follows = await edition(Position()) if new.is_addition else new, False
            about = (stored.name, self._link.scope, stored.project, stored.revision)
            manifest = format.Manifest(format.FORMAT, key.public, *about, new.position.pages)
            trusted = (await self._read(self._terms)).trusted
            for id in [id for id in stored.machines if id in trusted][: format.WITNESSED_MAX]:
                if id != key.machine:
                    manifest.seen[id] = stored.machines[id].revision
            files = key.sign(manifest)
            files |= {format.page_path(number): page for number, page in new.pages.items()}
            stored.unsent = True
            await asyncio.to_thread(self._link.save)  # No revision is ever used twice.
            commit = await asyncio.to_thread(
                git.commit, key.machine, tip if follows else None, files
            )
            await asyncio.to_thread(git.push, key.machine, commit, tip)
            digest = format.hash_of(files["manifest.json"])
            stored.machines[key.machine] = Seen(commit, stored.name, stored.revision, digest)
            self.sent = max(0, new.position.records - last.records)
            new = new._replace(position=replace(new.position, tip=commit))
        if new.position != last:
            await self.write(lambda batch: queries.set_position(batch, key.machine, new.position))
        stored.unsent = False

    def _is_unsent(self, view: View) -> bool:
        machine = self._stored.machine
        last = queries.positions(view).get(machine, Position())
        now = (queries.count_records(view, machine), publishing.basis(view, self._terms(view)))
        return bool(queries.new_reviews(view)) or now != (last.records, last.basis)

    async def has_news(self) -> bool:
        return await self._read(self._is_unsent)

    async def run(self) -> None:
        """Sync once. What goes wrong is kept as the link's trouble."""
        stored = self._stored
        try:
            if fault := (await self._library.ensure(self._link.root)).fault:
                raise refusal_for(fault)  # It may differ from what was signed.
            stored.machine = (await asyncio.to_thread(lambda: self._link.key)).machine
            await self.catch_up()
            stored.unsent = await self.has_news()
            git = await asyncio.to_thread(self._connect)
            tips = await self._take(git)
            own = stored.machines.get(stored.machine, Seen()).refused
            await self._publish(git, tips.get(stored.machine, ""))
            stored.synced_ms, stored.trouble = now_ms(), ""
            stored.repaired = own or ("" if self.sent else stored.repaired)
            await asyncio.to_thread(git.tidy)
        except Refused as refusal:
            self.refusal = refusal
            stored.trouble = stored.trouble if refusal.code == "interrupted" else refusal.message
        finally:
            await self.finish()
        self._link.due_at = time.monotonic() + (RETRY_SECONDS if self.refusal else EVERY_SECONDS)

    async def finish(self) -> None:
        if self._has_erased:
            await asyncio.to_thread(remote.drop, self._link.folder / "cache.git")
        await asyncio.to_thread(self._link.save)
        self._library.announce(self._link.root)


async def on_forget(call: Call, request: Forget) -> None:
    link = await state.link_of(call.library, call.root_of(request.scope))
    if not link or call.author == AURA:
        return
    async with link.at_once():
        work = Round(call.library, link)
        for seen in link.stored.machines.values():
            seen.tip = "" if seen.sample else seen.tip  # The next sync describes it again.
            seen.name, seen.sample = "", []
        await asyncio.to_thread(remote.drop, link.folder / "cache.git")
        if link.stored.machine:
            await work.catch_up(for_others=bool(request.id or request.matching or request.secrets))
        decided = await call.library.read(link.root, queries.decisions, personal=True)
        if own := decided.get(link.stored.machine):
            link.stored.name = own.name  # Its name may be among what was erased.
        await work.finish()


async def _sync_if_due(library: Library, link: Link) -> None:
    revision, is_due = library.revision(link.root), time.monotonic() >= link.due_at
    if not (is_due or revision != link.checked_revision):
        return
    if not load_settings(library.home, SyncSettings).automatic:
        return
    link.checked_revision = revision
    if link is not await state.link_of(library, link.root):
        link.due_at = time.monotonic() + EVERY_SECONDS
        return
    async with link.lock:
        work = Round(library, link)
        if link.stored.on and (is_due or await work.has_news()):
            # While a remote fails, only a new signature makes it try before its time.
            is_waiting = link.stored.trouble and link.stored.unsent and not is_due
            reviews = await library.read(link.root, queries.new_reviews, personal=True)
            if reviews or not is_waiting:
                await work.run()


async def _guarded(library: Library, link: Link) -> None:
    try:
        await _sync_if_due(library, link)
    except Exception as error:
        if not isinstance(error, Refused):
            log.exception("Could not sync %s", link.root)
        link.stored.trouble = "Sync failed. `aura daemon logs` has the cause."
        link.due_at = time.monotonic() + RETRY_SECONDS


async def _keep_syncing(library: Library) -> None:
    running: dict[Link, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            for link in state.links(library):
                if link.stored.on and (link not in running or running[link].done()):
                    running[link] = tasks.create_task(_guarded(library, link))


def service(library: Library) -> AbstractAsyncContextManager[None]:
    return in_background(_keep_syncing(library))
