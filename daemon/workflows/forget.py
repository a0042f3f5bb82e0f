"""Choosing events to erase, and erasing them from every file."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.view import View
from aura.daemon.workflows.archive import MENTIONS_MAX, cited_by, in_session, mention
from aura.daemon.workflows.call import Call, Handlers
from aura.daemon.workflows.copies import copies_of
from aura.schema.catalog import gather
from aura.schema.errors import Refused
from aura.schema.events import Body, Event
from aura.schema.ledger import Forget, Forgotten, Mention, Scope
from aura.schema.times import parse_time

SAMPLE_SIZE = 10


def _holds(value: Any, folded: str) -> bool:
    """Look in every field, for the search index knows only words, and only some fields."""
    if isinstance(value, Struct):
        value = astuple(value)
    elif isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return any(_holds(item, folded) for item in value)
    return isinstance(value, str) and folded in value.casefold()


def _selected(view: View, request: Forget, up_to_seq: int) -> Iterator[Event]:
    filters: list[tuple[str, list[object]]] = [("e.seq <= ? AND b.data IS NOT NULL", [up_to_seq])]
    if request.id:
        filters.append(("e.seq = ?", [view.get(request.id).seq]))
    if request.session:
        filters.append(in_session(request.session))
    if request.before:
        filters.append(("e.occurred_ms < ?", [parse_time(request.before)]))
    where = " AND ".join(sql for sql, _ in filters)
    folded = request.matching and request.matching.casefold()
    for page in view.pages(where, [value for _, values in filters for value in values]):
        advance("Choosing", page[-1].seq, up_to_seq)
        for event in page:
            has_text = event.facts.body_type is not Body
            if has_text and (not folded or _holds(event.body, folded)):
                yield event


def _choose(view: View, request: Forget) -> tuple[list[str], list[Mention], int]:
    last = view.last_seq()
    up_to_seq = last if request.up_to_seq is None else max(0, min(last, request.up_to_seq))
    ids: list[str] = []
    sample: list[Mention] = []
    for event in _selected(view, request, up_to_seq):
        ids.append(event.id)
        if len(sample) < SAMPLE_SIZE:
            sample.append(mention(event))
    return ids, sample, up_to_seq


async def forget(call: Call, request: Forget) -> Forgotten:
    if not (request.id or request.session or request.matching or request.before or request.all):
        raise Refused(
            "nothing_selected",
            "Say what to forget: an event id, --session, --matching, --before or --all.",
        )
    request.id = request.id and await call.whole_id(request.id)
    scope = await call.scope_of(request.id) if request.id else request.scope
    ids, sample, up_to_seq = await call.read(lambda view: _choose(view, request), scope)
    chosen: dict[Scope, list[str]] = {scope: ids}
    # Words said in this workspace may have become the user's own taste.
    if scope == "workspace" and (request.matching or request.session) and not request.id:
        unbounded = replace(request, up_to_seq=None)
        chosen["user"], more, _ = await call.read(lambda view: _choose(view, unbounded), "user")
        sample += more
    also_in: list[Event] = []
    if request.id and ids:
        event = await call.read(lambda view: view.get(ids[0]), scope)
        repeats, also_in = await call.read(lambda view: copies_of(view, event))
        chosen["workspace"] = [*chosen.get("workspace", ()), *(each.id for each in repeats)]
        sample += map(mention, repeats[: SAMPLE_SIZE - 1])
    everything = {id for each in chosen.values() for id in each}
    mentions = [each for each in await cited_by(call, everything) if each.id not in everything]
    erased = 0
    for where, each in () if request.preview else chosen.items():
        if ledger := await call.library.find(call.root_of(where)):
            async with ledger.upkeep:
                erased += await ledger.erase(call.author, each)
    if not request.preview:  # For what a feature keeps unmasked or outside the ledger.
        for clear in gather("aura.daemon.workflows", "ON_FORGET"):
            await clear(call, request)
    return Forgotten(
        erased=erased,
        matched=len(everything),
        sample=sample if request.preview else [],
        cited_by=mentions,
        also_in=list(map(mention, also_in[:MENTIONS_MAX])),
        up_to_seq=up_to_seq,
    )


HANDLERS: Handlers = {Forget: forget}
