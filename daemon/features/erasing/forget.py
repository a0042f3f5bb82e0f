"""Choosing events to erase in each ledger, and erasing them from every file."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import USER
from aura.daemon.features.archive.handlers import EXCERPT_CHARS_MAX, MENTIONS_MAX, citing, mention
from aura.daemon.features.erasing.copies import copies_of, is_prompt, named_by, repeats_of_many
from aura.daemon.features.erasing.matching import around_match, spellings_of
from aura.daemon.features.erasing.stored_secrets import secret_search
from aura.daemon.features.index.documents import searchable
from aura.daemon.features.memory import queries as memories
from aura.daemon.features.sessions.queries import in_session
from aura.daemon.features.taste import queries as tastes
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.redact.unmasked import describe_secret
from aura.daemon.ledger.replica import Rebuilding
from aura.daemon.ledger.view import EVENTS_PER_PAGE, View
from aura.schema.errors import Refused
from aura.schema.events import Body, Event
from aura.schema.ledger import ErasedIds, FindErased, Forget, Forgotten, Mention, Place
from aura.schema.memory import MemoryText
from aura.schema.sessions import SessionDescribed
from aura.schema.taste import TasteText
from aura.schema.times import iso, parse_time

SAMPLE_SIZE = 10
REBUILD_POLL_SECONDS = 0.5


class _Choice(Struct):
    """What goes from one ledger."""

    place: Place
    ids: dict[str, None] = {}  # A set that keeps its order.
    up_to_seq: int = 0
    # What Aura may have passed on, so that its echoes go too. See `named_by` for each list.
    originals: list[list[Event]] = []
    is_selected: bool = True  # False for a ledger that is searched only for copies.
    failure: Refused | None = None

    def take(self, view: View, events: Iterable[Event], request: Forget) -> None:
        for event in (each for each in events if each.id not in self.ids):
            self.ids[event.id] = None
            # Signed memories are listed even past the sample, since erasing retires them.
            retires = _signed_key(view, event) if request.preview else None
            if request.preview and len(self.place.sample) < (
                MENTIONS_MAX if retires else SAMPLE_SIZE
            ):
                self.place.sample.append(replace(_shown(event, request), retires=retires))
        self.place.matched = len(self.ids)


def _signed_key(view: View, event: Event) -> str | None:
    if isinstance(event.body, MemoryText):
        memory = memories.get(view, event.id)
        return event.body.key if memory and memory.status == "current" else None
    return None


def _shown(event: Event, request: Forget) -> Mention:
    if request.secrets:
        return replace(mention(event), excerpt=describe_secret(event) or "")
    shown = mention(event)
    if request.matching:
        shown.excerpt = around_match(event, spellings_of(request.matching)) or shown.excerpt
    shown.excerpt = shown.excerpt or " ".join(searchable(event)[:EXCERPT_CHARS_MAX].split())
    return shown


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


def _is_by_text(request: Forget) -> bool:
    return bool(request.matching or request.secrets)


def _takes_taste_whole(request: Forget) -> bool:
    """Tell whether a part of the user's ledger goes, whose taste was told to every workspace."""
    return request.scope == "user" and not (request.id or _is_by_text(request))


def _choose(view: View, choice: _Choice, request: Forget, secrets: list[str]) -> None:
    spellings = spellings_of(request.matching) if request.matching else None
    naming: dict[str | None, Event] = {}  # Each title, and each conversation's first prompt.
    for page in _pages(view, request, choice.up_to_seq, secrets):
        advance("Choosing", page[-1].seq, choice.up_to_seq)
        with_text = (event for event in page if event.facts.body_type is not Body)
        chosen = [each for each in with_text if not spellings or around_match(each, spellings)]
        choice.take(view, chosen, request)
        for each in chosen:
            if is_prompt(each) or isinstance(each.facts, SessionDescribed):
                naming.setdefault(each.conversation if is_prompt(each) else each.id, each)
        is_part = (request.session or request.before) and not _is_by_text(request)
        if _takes_taste_whole(request) or is_part:  # Packages give the words without an id.
            choice.originals += [[e] for e in page if isinstance(e.body, MemoryText | TasteText)]
    if request.id and choice.ids:
        choice.originals = [named_by(view, request.id)]
        choice.take(view, choice.originals[0], request)
    elif choice.ids and (request.session or request.before or _is_by_text(request)):
        repeats = repeats_of_many(view, set(choice.ids), [*naming.values()], choice.up_to_seq)
        choice.take(view, repeats, request)


def _choose_copies(
    view: View, choice: _Choice, request: Forget, originals: list[list[Event]], is_passed_on: bool
) -> None:
    found = [copies_of(view, named, choice.up_to_seq) for named in originals]
    repeats = [each for echoes, _ in found for each in echoes]
    others = [*{e.id: e for _, same in found for e in same if e.id not in choice.ids}.values()]
    if not is_passed_on:  # Then they repeat this workspace's own text, which is merely the same.
        repeats, others = [], [*repeats, *others]
    choice.take(view, [*repeats, *others] if request.copies else repeats, request)
    if not request.copies:
        choice.place.kept = len(others)
        choice.place.also_in = [_shown(each, request) for each in others[:MENTIONS_MAX]]


def _reach(call: Call, request: Forget, first: Path) -> list[Path]:
    """Return the ledgers to look in, beginning with the one that the request is about."""
    roots = [call.root_of(request.scope)]
    is_wide = request.id or _is_by_text(request) or _takes_taste_whole(request)
    if is_wide and not request.confined:
        roots += [*call.library.links.roots(), USER]
    elif request.session and not is_wide:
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
        choice.is_selected = root == first or not (request.id or _takes_taste_whole(request))
        read = partial(call.library.read, root, personal=True)
        # Of an event of one workspace, another is asked only what it keeps.
        loses_text = not request.id or request.copies or first in (root, USER)
        try:
            choice.up_to_seq = await read(
                partial(_last_considered, request=request, root=root, is_first=root == first)
            )
            if choice.is_selected:
                found = await secret_search(call.library).finish(root) if request.secrets else ()
                await read(partial(_choose, choice=choice, request=request, secrets=sorted(found)))
            if originals := choices[first].originals:
                copies = partial(
                    _choose_copies, choice=choice, request=request, originals=originals
                )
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
        if not (choice.is_selected or request.id):  # `all` must not reach that workspace's files.
            request = Forget(id=next(iter(choice.ids)))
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
            if choice.ids or choice.is_selected:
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


async def find_erased(call: Call, request: FindErased) -> ErasedIds:
    def load(view: View) -> list[str]:
        found = []
        for id, event in view.by_id(request.ids).items():
            # A taste, and a side of a dispute, go by the id of an event that names their words.
            wording = getattr(tastes.find(view, id) or event.facts, "wording", None)
            if not (event.body and view.get(wording or id).body):
                found.append(id)
        return found

    return ErasedIds(ids=[*await call.read(load), *await call.read(load, "user")])


HANDLERS: Handlers = {Forget: forget, FindErased: find_erased}
