"""Recording notes, and listing and showing events of any type."""

from collections.abc import Collection, Iterator

from msgspec import to_builtins

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.evidence.citations import is_withheld
from aura.daemon.features.sessions.folding import one_line
from aura.daemon.features.sessions.queries import in_session
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.archive import Listed, Log, Logged, Shown
from aura.schema.catalog import event_types
from aura.schema.errors import Refused
from aura.schema.events import Event, Facts, conversation_of
from aura.schema.ledger import Mention, NoteRecorded, NoteText, Record, Recorded
from aura.schema.package import PackageHanded
from aura.schema.times import iso

EXCERPT_CHARS_MAX = 200
MENTIONS_MAX = 100


def excerpt(event: Event) -> str:
    return "" if is_withheld(event) else one_line(event.content(), EXCERPT_CHARS_MAX)


def mention(event: Event) -> Mention:
    return Mention(event.id, event.facts.event_type, excerpt(event))


def listed(event: Event) -> Listed:
    return Listed(
        event.id,
        event.seq,
        event.facts.event_type,
        iso(event.occurred_ms),
        event.actor,
        event.channel,
        event.conversation,
        to_builtins(event.facts),
        excerpt(event),
        erased=event.body is None,
    )


def citations(view: View, *, of: str | None = None, after: int = 0) -> Iterator[Event]:
    """Yield the events of the types that cite others, or only those that name one id."""
    names = {name for (name, _), each in event_types().items() if each.cited is not Facts.cited}
    for name in sorted(names):
        yield from view.every("e.type = ? AND instr(e.facts, ?)", [name, of or "{"], after=after)


def citing(view: View, ids: Collection[str]) -> list[Mention]:
    """Return the newest of the events that rest on any of these."""
    only = next(iter(ids)) if len(ids) == 1 else None
    cited = view.find(only) if only else None
    events = citations(view, of=only, after=cited.seq if cited else 0)  # Citing comes later.
    found = (event for event in events if any(id in ids for id in event.facts.cited()))
    # A memory's citation matters more than that of a package that passed the event on.
    ranked = sorted(found, key=lambda event: (isinstance(event.facts, PackageHanded), -event.seq))
    return list(map(mention, ranked[:MENTIONS_MAX]))


async def cited_by(call: Call, ids: Collection[str]) -> list[Mention]:
    here = await call.read(lambda view: citing(view, ids))
    return here + await call.read(lambda view: citing(view, ids), "user")


async def record(call: Call, request: Record) -> Recorded:
    if not request.text.strip():
        raise Refused("empty_text", "There is no text to record. Give what was observed.")
    conversation = conversation_of(request.session)

    def decide(batch: Batch) -> Recorded:
        note = NoteText(request.text, request.session)
        return Recorded(id=batch.append(NoteRecorded(), note, conversation=conversation).id)

    return await call.write(decide, repeated=lambda first: Recorded(id=first.id))


def _types_named(wanted: str) -> list[str]:
    known = sorted({name for name, _ in event_types()})
    if names := [name for name in known if wanted.lower() in (name, name.partition(".")[0])]:
        return names
    raise Refused(
        "unknown_type", f"No event has the type {wanted!r}. Use one of: {', '.join(known)}."
    )


async def log(call: Call, request: Log) -> Logged:
    filters: list[tuple[str, list[object]]] = [("1", [])]
    if request.actor:
        indexed = "" if request.actor == "host" else " AND e.actor != 'host'"
        filters.append((f"e.actor = ?{indexed}", [request.actor]))
    if request.session:
        filters.append(in_session(request.session))
    if request.before_seq:
        filters.append(("e.seq < ?", [request.before_seq]))
    where = " AND ".join(sql for sql, _ in filters)
    parameters = [value for _, values in filters for value in values]
    # One query for each type reads its index backwards; a single one would sort every match.
    queries = [(where, parameters)]
    if request.type:
        queries = [
            (f"{where} AND e.type = ?", [*parameters, n]) for n in _types_named(request.type)
        ]

    def newest(view: View) -> Logged:
        found = [
            view.select(*query, limit=request.limit + 1, newest_first=True) for query in queries
        ]
        events = sorted((event for page in found for event in page), key=lambda event: -event.seq)
        page = events[: request.limit]
        more = page[-1].seq if len(events) > len(page) else None
        return Logged(events=list(map(listed, page)), next_before_seq=more)

    return await call.read(newest, request.scope)


async def shown_alone(call: Call, id: str) -> Shown:
    id = await call.whole_id(id)
    event = await call.read(lambda view: view.get(id), await call.scope_of(id))
    return Shown(
        event=listed(event),
        text=event.content(),
        body=to_builtins(event.body),
        cited_by=await cited_by(call, {event.id}),
    )


HANDLERS: Handlers = {Record: record, Log: log}
