"""Choosing events to erase in each ledger, and erasing them from every file."""

import asyncio
import json
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import USER
from aura.daemon.features.archive.handlers import EXCERPT_CHARS_MAX, MENTIONS_MAX, citing, mention
from aura.daemon.features.erasing.copies import copies_of, named_by
from aura.daemon.features.erasing.stored_secrets import secret_search
from aura.daemon.features.index.documents import searchable
from aura.daemon.features.sessions.queries import in_session
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.replica import Rebuilding
from aura.daemon.ledger.unmasked import describe_secret
from aura.daemon.ledger.view import EVENTS_PER_PAGE, View
from aura.schema.errors import Refused
from aura.schema.events import Body, Event
from aura.schema.ledger import Forget, Forgotten, Mention, Place
from aura.schema.times import iso, parse_time

SAMPLE_SIZE = 10
REBUILD_POLL_SECONDS = 0.5


class _Choice(Struct):
    """What goes from one ledger."""

    place: Place
    ids: dict[str, None] = {}  # A set that keeps its order.
    up_to_seq: int = 0
    named: list[Event] = []  # What was asked for by its id.
    failure: Refused | None = None

    def take(self, events: Iterable[Event], request: Forget) -> None:
        for event in (each for each in events if each.id not in self.ids):
            self.ids[event.id] = None
            if request.preview and len(self.place.sample) < SAMPLE_SIZE:
                self.place.sample.append(_shown(event, request))
        self.place.matched = len(self.ids)


def _shown(event: Event, request: Forget) -> Mention:
    if request.secrets:
        return replace(mention(event), excerpt=describe_secret(event) or "")
    shown = mention(event)
    shown.excerpt = shown.excerpt or " ".join(searchable(event)[:EXCERPT_CHARS_MAX].split())
    return shown


def _spellings(text: str) -> set[str]:
    """Return a text as it stands plainly, and inside the JSON that tools often print."""
    quoted = (json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    return {each.casefold() for each in (text, *quoted)}


def _holds(value: Any, spellings: set[str]) -> bool:
    """Look in every field, for the search index knows only words, and only some fields."""
    if isinstance(value, Struct):
        value = astuple(value)
    elif isinstance(value, dict):  # A tool's arguments, where a PIN may be a number.
        value = [*value, *(str(each) if type(each) is int else each for each in value.values())]
    if isinstance(value, list | tuple):
        return any(_holds(item, spellings) for item in value)
    return isinstance(value, str) and any(map(value.casefold().__contains__, spellings))


def _matches(event: Event, spellings: set[str]) -> bool:
    # Colour codes may cut a stored text that its reader sees whole.
    is_coloured = "\x1b" in getattr(event.body, "text", "")
    return _holds((event.body, event.content() if is_coloured else None), spellings)


def _pages(view: View, request: Forget, up_to_seq: int, among: list[str]) -> Iterator[list[Event]]:
    filters: list[tuple[str, list[object]]] = [("e.seq <= ? AND b.data IS NOT NULL", [up_to_seq])]
    if request.id:
        filters.append(("e.seq = ?", [view.get(request.id).seq]))
    if request.session:
        filters.append(in_session(request.session))
    if request.before:
        filters.append(("e.occurred_ms < ?", [parse_time(request.before)]))
    where = " AND ".join(sql for sql, _ in filters)
    parameters = [value for _, values in filters for value in values]
    if not request.secrets:
        yield from view.pages(where, parameters)
    for start in range(0, len(among), EVENTS_PER_PAGE):
        ids = list(map(bytes.fromhex, among[start : start + EVENTS_PER_PAGE]))
        marks = ",".join("?" * len(ids))
        yield from view.pages(f"{where} AND e.id IN ({marks})", [*parameters, *ids])


def _choose(view: View, choice: _Choice, request: Forget, secrets: list[str]) -> None:
    spellings = _spellings(request.matching) if request.matching else None
    for page in _pages(view, request, choice.up_to_seq, secrets):
        advance("Choosing", page[-1].seq, choice.up_to_seq)
        with_text = (event for event in page if event.facts.body_type is not Body)
        choice.take((e for e in with_text if not spellings or _matches(e, spellings)), request)
    if request.id and choice.ids:
        choice.named = named_by(view, request.id)
        choice.take(choice.named, request)


def _choose_copies(
    view: View, choice: _Choice, request: Forget, named: list[Event], is_passed_on: bool
) -> None:
    repeats, others = copies_of(view, named, choice.up_to_seq)
    if not is_passed_on:  # Then they repeat this workspace's own text, which is merely the same.
        repeats, others = [], [*repeats, *others]
    choice.take([*repeats, *others] if request.copies else repeats, request)
    if not request.copies:
        choice.place.kept = len(others)
        choice.place.also_in = [_shown(each, request) for each in others[:MENTIONS_MAX]]


def _reach(call: Call, request: Forget, first: Path) -> list[Path]:
    """Return the ledgers to look in, beginning with the one that the request is about."""
    roots = [call.root_of(request.scope)]
    if (request.id or request.matching or request.secrets) and not request.confined:
        roots += [*call.library.links.roots(), USER]
    elif request.session and not (request.id or request.matching or request.secrets):
        roots.append(USER)  # What was said in it may have become the user's own taste.
    return list(dict.fromkeys([first, *roots]))


def _last_considered(view: View, request: Forget, root: Path, is_first: bool) -> int:
    last = view.last_seq()
    if request.seen is not None:
        last = min(last, request.seen.get(str(root), 0))
    if is_first and request.up_to_seq is not None:
        last = min(last, request.up_to_seq)
    return max(0, last)


async def _read_when_indexed(call: Call, root: Path, query: Callable[[View], None]) -> None:
    """Wait out a rebuild, because nothing leads to a text's copies once it is erased."""
    while True:
        try:
            return await call.library.read(root, query, personal=True)
        except Rebuilding as refusal:
            ledger = await call.library.find(root)
            if not ledger or ledger.stalled or call.library.stopping.is_set():
                raise
            advance(f"Waiting for the {refusal.projection} index", 0, 0)
            await asyncio.sleep(REBUILD_POLL_SECONDS)


async def _survey(call: Call, request: Forget, first: Path) -> dict[Path, _Choice]:
    """Choose in each ledger. One that cannot be read does not keep the text in the others."""
    choices: dict[Path, _Choice] = {}
    for root in _reach(call, request, first):
        choice = choices[root] = _Choice(Place(str(root)))
        read = partial(call.library.read, root, personal=True)
        # Of an event of one workspace, another is asked only what it keeps.
        loses_text = not request.id or request.copies or first in (root, USER)
        try:
            choice.up_to_seq = await read(
                partial(_last_considered, request=request, root=root, is_first=root == first)
            )
            if root == first or not request.id:
                found = await secret_search(call.library).finish(root) if request.secrets else ()
                await read(partial(_choose, choice=choice, request=request, secrets=sorted(found)))
            if named := choices[first].named:
                copies = partial(_choose_copies, choice=choice, request=request, named=named)
                query = partial(copies, is_passed_on=first in (root, USER))
                await (_read_when_indexed(call, root, query) if loses_text else read(query))
        except Refused as refusal:
            if refusal.code == "interrupted" or (request.id and root == first):
                raise
            choice.place.problem = refusal.message
            if loses_text:
                choice.failure = refusal
    return choices


async def _citers(call: Call, choices: dict[Path, _Choice], request: Forget) -> list[Mention]:
    going = {id for choice in choices.values() for id in choice.ids}
    roots = [root for root, choice in choices.items() if choice.ids and not choice.failure]
    found: list[Mention] = []
    for root in dict.fromkeys([*roots, call.root, USER]) if going else ():
        if root not in choices or not choices[root].place.problem:
            found += await call.library.read(root, partial(citing, ids=going), personal=True)
    # What cites a secret may well quote it.
    return [replace(m, excerpt="") if request.secrets else m for m in found if m.id not in going]


async def _erase(call: Call, request: Forget, root: Path, choice: _Choice) -> None:
    try:
        if ledger := await call.library.find(root):
            async with ledger.upkeep:
                choice.place.erased = await ledger.erase(call.author, list(choice.ids))
    finally:  # For what a feature keeps unmasked or outside the ledger, also if the ledger fails.
        there = copy(call)
        if root != USER:
            there.root = root
        for clear in call.library.app.all(lambda feature: feature.on_forget):
            await clear(there, replace(request, scope="user" if root == USER else "workspace"))


def _incomplete(choices: dict[Path, _Choice]) -> Refused | None:
    failures = {root: choice.failure for root, choice in choices.items() if choice.failure}
    if not failures:
        return None
    erased = sum(choice.place.erased for choice in choices.values())
    causes = " ".join(f"In the ledger of {root}: {each.message}" for root, each in failures.items())
    rest = f" Events erased in the other ledgers: {erased:,}." * (len(choices) > len(failures))
    return Refused(next(iter(failures.values())).code, f"{causes}{rest}")


async def forget(call: Call, request: Forget) -> Forgotten:
    if not request.selects() or (request.matching and request.matching.isspace()):
        raise Refused(
            "nothing_selected",
            "Say what to forget: an event id, --session, --matching with a text, --secrets, "
            "--before or --all.",
        )
    request.before = request.before and iso(parse_time(request.before, destructive=True))
    request.id = request.id and await call.whole_id(request.id)
    first = call.root_of(await call.scope_of(request.id) if request.id else request.scope)
    choices = await _survey(call, request, first)
    if request.preview and len(choices) == 1 and (failure := choices[first].failure):
        raise failure
    cited_by = await _citers(call, choices, request)
    for root, choice in () if request.preview else choices.items():
        try:
            if choice.ids or root == first or not request.id:
                await _erase(call, request, root, choice)
        except Refused as refusal:
            if refusal.code == "interrupted":
                raise
            choice.failure = refusal
    if not request.preview and (incomplete := _incomplete(choices)):
        raise incomplete
    places = [choice.place for choice in choices.values()]
    if (request.matching or request.secrets or request.copies) and not request.confined:
        problem = "No folder is linked to this ledger. `aura daemon status` says what to do."
        places += [Place(str(path), problem=problem) for path in call.library.links.unlinked()]
    return Forgotten(
        erased=sum(place.erased for place in places),
        matched=sum(place.matched for place in places),
        sample=[each for place in places for each in place.sample][:MENTIONS_MAX],
        cited_by=cited_by,
        also_in=[each for place in places for each in place.also_in][:MENTIONS_MAX],
        up_to_seq=choices[first].up_to_seq,
        places=[place for place in places if place.matched or place.kept or place.problem],
        seen={str(root): choice.up_to_seq for root, choice in choices.items()},
        cutoff=request.before or None,
    )


HANDLERS: Handlers = {Forget: forget}
