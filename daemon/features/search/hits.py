"""Turning ranked events into hits that say what each is and where it comes from."""

from collections.abc import Mapping, Sequence

from aura.daemon.features.index.documents import kind_of, searchable
from aura.daemon.features.index.neighbours import calls_of
from aura.daemon.features.index.query import Query
from aura.daemon.features.index.snippets import Highlighter
from aura.daemon.features.sessions.folding import Item
from aura.daemon.features.sessions.titles import titles
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import MemoryText
from aura.schema.search import Hit, Standing
from aura.schema.sessions import EntryBody, EntryCaptured, SessionDescribed
from aura.schema.times import iso


def hits_for(
    view: View, events: Sequence[Event], query: Query, standings: Mapping[str, Standing]
) -> list[Hit]:
    highlighter, commands = Highlighter(query), _commands(view, events)
    named = titles(view, {event.conversation for event in events if event.conversation})
    hits = [_hit(event, highlighter, standings.get(event.id)) for event in events]
    for event, hit in zip(events, hits, strict=True):
        hit.title = named.get(event.conversation or "") or None
        hit.command = commands.get(event.seq)
    return hits


def _hit(event: Event, highlighter: Highlighter, standing: Standing | None) -> Hit:
    snippet, marks = highlighter.snippet(searchable(event))
    hit = Hit(event.id, snippet, kind_of(event), iso(event.occurred_ms), marks, standing)
    hit.conversation = event.conversation
    if isinstance(event.facts, EntryCaptured) and isinstance(event.body, EntryBody):
        hit.host, hit.failed = event.facts.host, event.facts.failed
        hit.tool = event.body.tool or None
        hit.status = "echo" if event.facts.echo else None
    elif isinstance(event.facts, SessionDescribed):
        hit.host = event.facts.host
    elif isinstance(event.body, MemoryText):
        hit.key = event.body.key
    return hit


def _commands(view: View, events: Sequence[Event]) -> dict[int, str]:
    """Return, by each result's sequence number, the command or other main argument of its call."""
    pairs = calls_of(view.db, [event.seq for event in events if kind_of(event) == "tool_result"])
    briefs = {
        seq: Item(call.id, seq, call.occurred_ms, call.facts, call.body).brief
        for seq, call in view.by_seq(pairs.values()).items()
        if isinstance(call.facts, EntryCaptured) and isinstance(call.body, EntryBody)
    }
    return {result: briefs[call] for result, call in pairs.items() if call in briefs}
