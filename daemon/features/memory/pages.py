"""Now, Inbox and History."""

import asyncio
from collections import Counter
from typing import Any

from aura.daemon.core import inbox, repository, told
from aura.daemon.core.conversation_start import opening
from aura.daemon.core.pages import Page, Visit, just_once
from aura.daemon.features.memory.queries import among, subjects_named, text_of, waiting_ids, worded
from aura.daemon.features.memory.state import add_effects, history_of
from aura.daemon.features.memory.tables import Stored
from aura.daemon.features.memory.together import batch_of
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.hosts import HostStarted
from aura.schema.known_hosts import DEFAULT_HOST
from aura.schema.memory import State
from aura.schema.package import PackageHanded
from aura.schema.review import EVERY_CANDIDATE, INBOX_ITEMS_MAX, Inbox

MEMORIES_PER_PAGE = 40
CANDIDATES_PER_PAGE = 25
HISTORIES_PER_PAGE = 10


def _latest(view: View) -> dict[str, Any]:
    def last(event_type: str) -> int | None:
        found = view.select("e.type = ?", [event_type], limit=1, newest_first=True)
        return found[0].recorded_ms if found else None

    evidence = filter(None, map(last, ("session.entry", "note.recorded")))
    return {
        "evidence_ms": max(evidence, default=None),
        "package_ms": last(PackageHanded.event_type),
    }


async def _starting(visit: Visit) -> dict[str, str] | None:
    """Return, by id, the keys that a conversation would start with now. Nothing is recorded."""
    request = HostStarted(host=DEFAULT_HOST, session="-", source="doctor")
    try:
        ids = (await opening(visit.call, request)).items
    except Refused:  # A damaged ledger tells nothing, and the page's banner says so.
        return None
    found = await visit.call.read(lambda view: worded(view, among(view, ids)))
    return {each.memory.id: each.text.key for each in found}


async def _now(visit: Visit) -> dict[str, Any]:
    as_of = visit.parameters.get("as_of") or None
    limit = None if visit.export else MEMORIES_PER_PAGE
    layers = {
        layer: await visit.perform(
            State(
                layer=layer,
                as_of=visit.time("as_of") or None,
                limit=limit,
                offset=visit.number(layer),
            )
        )
        for layer in ("high", "mid")
    }
    ids = [memory.id for state in layers.values() for memory in state.memories]
    return {
        "layers": layers,
        "starting": None if as_of or visit.export else await _starting(visit),
        "times_told": await visit.call.read(lambda view: told.times_told(view, ids)),
        "as_of": as_of,
        "per_page": limit,
        "branch": await asyncio.to_thread(repository.branch_of, visit.call.folder),
        "waiting": sum((await inbox.counts(visit.call)).values()),
        **await visit.call.read(_latest),
    }


async def _batch(visit: Visit, name: str) -> dict[str, Any]:
    """Candidates that arrive while the list is read stay out of it, since they would be ticked."""
    reply, upto = await visit.perform(Inbox(limit=INBOX_ITEMS_MAX)), visit.parameters.get("upto")
    items = [i for i in reply.items if i.is_in(name) and (not upto or i.id <= upto)]
    return {
        "batch": name,
        "items": items,
        "versions": {item.id: item.version for item in items},
        "numbers": {item.id: number for number, item in enumerate(items, 1)},
    }


def _batches(view: View) -> dict[str, Any]:
    waiting, names = worded(view, among(view, waiting_ids(view))), dict[str, str]()
    sizes = Counter(batch_of(view, each.facts, names) for each in waiting)
    if len(sizes) > 1 or "" in sizes:
        sizes[EVERY_CANDIDATE] = len(waiting)
    return {
        "batches": {name: size for name, size in sizes.items() if name and size > 1},
        "upto": max((each.memory.id for each in waiting), default=""),
    }


async def _inbox(visit: Visit) -> dict[str, Any]:
    if name := visit.parameters.get("batch"):
        return await _batch(visit, name)
    wanted = max(CANDIDATES_PER_PAGE, visit.number("limit"))
    limit = INBOX_ITEMS_MAX if visit.export else min(wanted, INBOX_ITEMS_MAX)
    reply = await visit.perform(Inbox(limit=limit))
    # One button confirms all the marked memories, so they are shown all together.
    marked = sum(item.kind == "changed" for item in reply.items)
    if 0 < marked < reply.counts.get("changed", 0):
        limit = min(limit + reply.counts["changed"] - marked, INBOX_ITEMS_MAX)
        reply = await visit.perform(Inbox(limit=limit))
    items = [item for item in reply.items if not (visit.export and item.scope == "user")]
    total = len(items) if visit.export else reply.total
    return {
        "batch": "",
        **await visit.call.read(_batches),
        "items": items,
        "total": total,
        "next_limit": limit + CANDIDATES_PER_PAGE,
        "changed_versions": {item.id: item.version for item in items if item.kind == "changed"},
    }


def _subjects_with(view: View, part: str) -> list[str]:
    """Return the subjects whose keys hold each word of `part`, the latest first."""
    sql = "SELECT subject, max(seq) FROM memories GROUP BY subject ORDER BY 2 DESC"
    newest, words = view.db.execute(sql).fetchall(), part.casefold().split()
    events = view.by_seq(seq for _, seq in newest) if words else {}
    return [
        subject
        for subject, seq in newest
        if all(word in text_of(events[seq]).key.casefold() for word in words)
    ]


async def _history(visit: Visit) -> dict[str, Any]:
    key, offset = visit.parameters.get("key", "").strip(), visit.number("offset")

    def load(view: View) -> dict[str, Any]:
        subjects = (key and subjects_named(view, key)) or _subjects_with(view, key)
        shown = subjects if visit.export else subjects[offset : offset + HISTORIES_PER_PAGE]
        histories = [
            history_of(view, Stored(view.db).where("subject = ?", id), folder=visit.call.folder)
            for id in shown
        ]
        is_id = histories and as_event_id(key)
        return {
            "histories": histories,
            "total": len(subjects),
            "typed": histories[0].key if is_id else key,
        }

    per_page = None if visit.export else HISTORIES_PER_PAGE
    shown = await visit.call.read(load)
    await add_effects(visit.call, shown["histories"])
    return {"key": key, "offset": offset, "per_page": per_page, **shown}


PAGES = (
    Page(
        "memory/now.html", "Now", _now, order=10, assets=("memory/memory.css",), offline=just_once
    ),
    Page(
        "memory/inbox.html",
        "Inbox",
        _inbox,
        order=20,
        assets=("memory/memory.css", "memory/inbox.js"),
        offline=just_once,
    ),
    Page(
        "memory/history.html",
        "History",
        _history,
        order=70,
        assets=("memory/memory.css",),
        offline=just_once,
    ),
)
