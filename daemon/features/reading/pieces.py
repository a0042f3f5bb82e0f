"""An entry of a conversation as a piece of text that says what it is."""

from typing import cast

from aura.daemon.features.reading.fitting import Piece
from aura.daemon.features.reading.work import facts_of
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.folding import Item
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import HOST_NAMES, EntryBody, Host
from aura.schema.times import iso

_OCCASIONS = {"rejection": "(rejecting a call)", "answer": "(answering a question)"}


def about(session: Session) -> str:
    host = HOST_NAMES[cast(Host, session.host)] if session.host else "Noted"
    return f"{host} conversation {session.id}, last active {iso(session.last_ms)[:16]}Z"


def item_of(entry: Event) -> Item:
    body = entry.body_as(EntryBody) or EntryBody(text="(erased)")
    return Item(entry.id, entry.seq, entry.occurred_ms, facts_of(entry), body)


def said(item: Item) -> str:
    facts, label = item.facts, item.body.label
    if facts.kind != "prompt":
        return item.body.content() or label
    is_typed = facts.typed or facts.withdrawn
    occasion = _OCCASIONS.get(label, label) if is_typed else "(not typed by the person)"
    return " ".join(filter(None, ("(withdrawn)" * facts.withdrawn, occasion, item.body.content())))


def called(call: Item) -> str:
    outcome = f"failed, {call.reason}" if call.outcome == "failed" else call.outcome
    return f"{call.body.tool} {call.brief}" + f" → {outcome}" * bool(call.results)


def piece_of(view: View, entry: Event, *, is_named: bool = True) -> Piece:
    """A result is named by its call."""
    item = item_of(entry)
    if item.facts.kind == "tool_result" and (call := queries.call_of(view, entry)):
        result, item = item, item_of(call)
        item.results = [result]
    if item.facts.kind == "tool_call":
        return Piece(entry.id, called(item))
    kind = "error" if item.facts.failed else item.facts.kind
    return Piece(entry.id, f"{kind}: " * is_named + said(item))
