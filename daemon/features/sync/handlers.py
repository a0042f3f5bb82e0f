"""Turning sync on and off, running it by hand, and keeping a memory out of it."""

import asyncio
import os
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import json

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import default_signer
from aura.daemon.features.sync import format, publishing, queries, remote, topics, trust
from aura.daemon.features.sync.remote import Address
from aura.daemon.features.sync.rounds import Round
from aura.daemon.features.sync.state import Stored, ensure_link, link_of, links
from aura.daemon.features.sync.status import notices, state_of
from aura.daemon.features.taste import queries as tastes
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.ledger import Scope
from aura.schema.memory import MemoryReviewed
from aura.schema.review import ReviewSettings
from aura.schema.settings import load_settings
from aura.schema.sync import (
    KeepLocal,
    Named,
    Previewed,
    PreviewSync,
    SharingChanged,
    StopSync,
    Sync,
    SyncState,
    SyncStatus,
    SyncTroubles,
    Troubles,
    Trust,
    TrustChanged,
)

LOOK_SECONDS_MAX = 8


class _Plan(NamedTuple):
    shown: Previewed
    address: Address


def _places_of_projects(call: Call, top: Path, names: list[str]) -> set[str]:
    """Return where this repository fetches and pushes, and where any other project syncs."""
    urls = [url for name in names for url in remote.address_of(top, name) or ()]
    urls += [link.stored.url for link in links(call.library) if link.scope == "workspace"]
    return {Address(url, url).place for url in urls if url}


def _why_no_remote(scope: Scope, given: str, top: Path, names: list[str]) -> str:
    if scope == "user":
        return (
            "Your own taste needs the address of a private Git repository, as in "
            "`aura sync --user ADDRESS`."
        )
    if names:
        listed = remote.shown(", ".join(names))
        if given:
            return f"There is no such Git remote. Give an address, or one of: {listed}."
        return f"No Git remote here is named origin. Give an address, or one of: {listed}."
    if given:
        return "There is no Git repository at that address, and no remote here. Check the address."
    if not (top / ".git").exists():
        return (
            "This folder is not in a Git repository, and sync goes through a Git remote. Run it "
            "in a clone, or give an address with `aura sync ADDRESS`."
        )
    return (
        "This repository has no Git remote, and sync goes through one. Add one with "
        "`git remote add origin ADDRESS`, or give an address with `aura sync ADDRESS`."
    )


def _destination(call: Call, request: Sync | PreviewSync, stored: Stored) -> tuple[str, Address]:
    """Return the remote's name, which is empty for an address, and where it is."""
    top, given = repository.top_of(call.folder), request.remote.strip()
    names = remote.remotes_of(top)
    if not given and stored.url and not stored.remote:
        return "", Address(stored.url, stored.url)
    if request.scope == "workspace":
        usual = "origin" if "origin" in names else names[0] if len(names) == 1 else ""
        name = given or (stored.remote if stored.remote in names else usual)
        if name in names and (address := remote.address_of(top, name)):
            return name, address
    url = remote.absolute(call.folder, given) if given.isprintable() else ""
    exists = os.path.exists(url)  # noqa: PTH110 - Path.exists raises for a name that is too long.
    is_missing = Path(url).is_absolute() and not exists and url != stored.url
    if not (given and url) or given.startswith("-") or is_missing:
        raise Refused("no_remote", _why_no_remote(request.scope, given, top, names))
    if remote.shown(url) != url:
        raise Refused(
            "holds_secret",
            "The address holds a password or a token. Leave it out, and let a Git credential "
            "helper supply it.",
        )
    address = Address(url, url)
    if request.scope == "user" and address.place in _places_of_projects(call, top, names):
        raise Refused(
            "not_private",
            "That is a project's remote, which others may read. Your own taste needs a "
            "private one.",
        )
    return "", address


def _last_signer(view: View) -> str:
    where = "e.type = ? AND +e.actor = 'person'"
    found = view.select(where, [MemoryReviewed.event_type], limit=1, newest_first=True)
    return next((getattr(event.body, "signer", "") for event in found), "")


async def _plan(call: Call, request: Sync | PreviewSync) -> _Plan:
    link = await link_of(call.library, call.root_of(request.scope))
    stored = link.stored if link else Stored(root="", ledger="")
    name, address = await asyncio.to_thread(_destination, call, request, stored)
    progress = stored.progress if request.progress is None else request.progress
    signer = load_settings(call.library.home, ReviewSettings).signer or stored.name
    signer = signer or await call.read(_last_signer) or default_signer(call)
    shown = Previewed(
        remote=name, url=address.shown, name=format.one_line(signer), progress=progress, terms=""
    )
    is_agreed = stored.on and stored.url == shown.url and stored.progress >= progress
    if not is_agreed or getattr(request, "in_full", False):
        by_topic = await call.read(
            lambda view: publishing.leaving(view, topics.terms_of(view, stored.machine, progress)),
            request.scope,
        )
        shown.leaving = [each for versions in by_topic.values() for each in versions]
    if not is_agreed:
        shown.terms = format.hash_of(json.encode(shown))[:32]
    return _Plan(shown, address)


async def preview(call: Call, request: PreviewSync) -> Previewed:
    shown, address = await _plan(call, request)

    def look() -> int:
        with TemporaryDirectory() as folder:
            cache, stopping = Path(folder, "cache.git"), call.library.stopping.is_set
            git = remote.Remote(cache, call.folder, address, request.scope, stopping)
            return len(git.tips(LOOK_SECONDS_MAX))

    shown.machines = await asyncio.to_thread(look) if request.look and shown.terms else None
    return shown


async def sync(call: Call, request: Sync) -> SyncState:
    shown, address = await _plan(call, request)
    if shown.terms and shown.terms != request.agreed:
        raise Refused(
            "needs_confirmation",
            "Nothing was sent, because you have not seen what would leave now. Look at it again.",
        )
    link = await ensure_link(call.library, call.root_of(request.scope))
    async with link.at_once():
        stored, work = link.stored, Round(call.library, link)
        machine = stored.machine = (await asyncio.to_thread(lambda: link.key)).machine
        if shown.terms or (stored.progress, stored.name) != (shown.progress, shown.name):

            def begin(batch: Batch) -> None:
                # If this ledger goes on with another key, what it signed before still counts.
                # The event also marks the moment of consent.
                if shown.terms or queries.decisions(batch.view).get(machine) != (shown.name, True):
                    batch.append(TrustChanged(machine, True), Named(shown.name))
                queries.start_over(batch)

            await call.write(begin, request.scope)
        if request.scope == "workspace" and (shown.terms or not stored.project.root):
            stored.project = await asyncio.to_thread(remote.project_of, call.folder, address)
        for seen in stored.machines.values() if stored.url != shown.url else ():
            seen.tip = seen.refused = ""
        stored.on, stored.remote, stored.url = True, shown.remote, shown.url
        stored.name, stored.progress = shown.name, shown.progress
        await work.run()
    if work.refusal:
        raise work.refusal
    reply = await state_of(call, request.scope, with_local=False)
    reply.sent, reply.received = work.sent, work.received
    return reply


async def sync_status(call: Call, request: SyncStatus) -> SyncState:
    return await state_of(call, request.scope)


async def sync_troubles(call: Call, request: SyncTroubles) -> Troubles:
    return Troubles(troubles=await notices(call))


async def stop_sync(call: Call, request: StopSync) -> SyncState:
    if link := await link_of(call.library, call.root_of(request.scope)):
        link.stored.on = False
        async with link.at_once():
            await Round(call.library, link).finish()
    return await state_of(call, request.scope)


def _stem_named(view: View, name: str) -> tuple[str, str]:
    """Return the stem of a key or an id, and what to call it."""
    local = queries.kept_local(view)
    if name in local:
        return name, local[name]
    if not as_event_id(name):
        return format.key_stem(name), format.one_line(name)
    event = view.get(name)
    if not (topic := topics.topic_of(view, event)):
        raise Refused("not_found", f"{name} is neither a memory nor a taste. See `aura state`.")
    # A taste's words are not repeated here, where erasing the taste would not reach them.
    item = tastes.find(view, event.id)
    return format.stem_of(topic), f"taste {item.id}" if item else getattr(event.body, "key", "")


async def keep_local(call: Call, request: KeepLocal) -> SyncState:
    name = await call.whole_id(request.id)
    if not name:
        raise Refused("empty_text", "The key is empty. Give one.")

    def decide(batch: Batch) -> None:
        stem, key = _stem_named(batch.view, name)
        if (stem in queries.kept_local(batch.view)) != request.local:
            batch.append(SharingChanged(stem, request.local), Named(key))
            if not request.local:
                queries.start_over(batch)

    link = await link_of(call.library, call.root_of(request.scope))
    async with link.at_once() if link else nullcontext():
        await call.write(decide, request.scope)
    return await state_of(call, request.scope)


HANDLERS: Handlers = {
    PreviewSync: preview,
    Sync: sync,
    SyncStatus: sync_status,
    SyncTroubles: sync_troubles,
    StopSync: stop_sync,
    Trust: trust.trust,
    KeepLocal: keep_local,
}
