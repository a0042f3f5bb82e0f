"""Tells whether a memory that came from a lead has stopped the thing from recurring."""

from aura.daemon.core.call import Call
from aura.daemon.features.extraction.history import History, with_history
from aura.daemon.features.extraction.recurrence import Occurrence
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.sessions.queries import top_conversation
from aura.daemon.ledger.replica import Rebuilding
from aura.daemon.ledger.view import View
from aura.schema.memory import Effect
from aura.schema.package import PackageHanded
from aura.schema.times import parse_time

BEFORE_MIN = 2
# It keeps recurring once that has happened in this many conversations that were told it,
# since a person last reworded or pinned it.
RECURRENCES_MIN = 2
TELLINGS_READ_MAX = 1000
EFFECTS_MAX = 50


def _told_at(view: View, memory: Memory) -> dict[str, int]:
    """Return when each conversation was first told a memory."""
    where = "e.type = ? AND e.seq > ? AND e.conversation IS NOT NULL AND instr(e.facts, ?)"
    values = PackageHanded.event_type, memory.signed_seq, memory.id
    return {
        top_conversation(view, event.conversation or ""): event.recorded_ms
        for event in view.select(where, values, limit=TELLINGS_READ_MAX, newest_first=True)
        if isinstance(event.facts, PackageHanded) and memory.id in event.facts.items
    }


def _effect(
    view: View, history: History, memory: Memory, like: list[Occurrence], *, only_recurring: bool
) -> Effect | None:
    found, seq = history.found, memory.signed_seq or memory.seq
    if len(like) < BEFORE_MIN:
        return None
    signed_ms = view.by_seq([seq])[seq].recorded_ms
    before = found.conversations(e for e in like if found.occasions[e.event].ms <= signed_ms)
    if len(before) < BEFORE_MIN:
        return None
    reviewed_ms = max((parse_time(e.time) for e in queries.reviews_of(view, memory.id)), default=0)
    late = {each for each in like if found.occasions[each.event].ms > reviewed_ms}
    if only_recurring and len(found.conversations(late)) < RECURRENCES_MIN:
        return None  # Every page asks, and the tellings of a year take long to read.
    told = _told_at(view, memory)
    again = [
        each
        for each in found.latest_first(like)
        if (at := found.occasions[each.event]).ms > told.get(at.conversation, at.ms)
    ]
    after, (shown,) = len(found.conversations(again)), queries.described(view, [memory])
    keeps_recurring = len(found.conversations(late.intersection(again))) >= RECURRENCES_MIN
    if only_recurring and not keeps_recurring:
        return None
    return Effect(
        memory=memory.id,
        key=shown.key,
        text=shown.text,
        version=shown.version,
        pinned=bool(memory.pinned),
        before=len(before),
        told=len(told),
        after=after,
        sources=list(dict.fromkeys(each.event for each in again)),
        keeps_recurring=keeps_recurring,
    )


def effects(view: View, history: History, *, only_recurring: bool = False) -> list[Effect]:
    """A new wording under the same key inherits the lead, and its count starts again."""
    anchors: dict[str, list[Occurrence]] = {}
    for memory in queries.among(view, list(history.proposed)):
        anchors.setdefault(memory.subject, []).extend(history.proposed[memory.id])
    found = []
    for subject, cited in anchors.items():
        if (signed := queries.current(view, subject)) and not signed.erased:
            like = max(map(history.like, cited), key=len)
            if effect := _effect(view, history, signed, list(like), only_recurring=only_recurring):
                found.append(effect)
    found.sort(key=lambda each: (not each.keeps_recurring, -each.before, each.key))
    return found[:EFFECTS_MAX]


async def measured(call: Call) -> list[Effect]:
    try:
        return await with_history(call, effects)
    except Rebuilding:  # A memory's history is worth showing without them.
        return []
