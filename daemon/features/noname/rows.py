"""Turns each of NoName's rows into events.

A row's id is the origin key of its last event. That is how later rows find it, and why importing
again adds only what is new and brings back nothing that was erased.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import ValidationError, convert
from msgspec.structs import replace

from aura.daemon.features.memory import queries as memories
from aura.daemon.features.memory.rules import Worded
from aura.daemon.features.memory.wording import cleaned, key_of
from aura.daemon.features.noname import database as noname
from aura.daemon.features.noname import rules
from aura.daemon.features.taste import queries as tastes
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.codec import draft
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Body, Event, Facts, conversation_id, origin_key
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.noname import NonameEventImported, NonameText
from aura.schema.review import Citation, Signature
from aura.schema.taste import (
    CardImage,
    CardProposed,
    CardText,
    TasteProposed,
    TasteText,
)
from aura.schema.times import parse_time


def origin(id: str) -> bytes:
    return origin_key("noname", id)


def brought(view: View, ids: Sequence[str]) -> list[Event]:
    """Return the events that these rows became, leaving out the rows that were not brought."""
    seqs = view.origins(list(map(origin, ids)))
    events = view.by_seq(seqs.values())
    return [events[seqs[origin(id)]] for id in dict.fromkeys(ids) if origin(id) in seqs]


def _ms(moment: datetime | None) -> int | None:
    return None if moment is None else round(moment.timestamp() * 1000)


def _add(batch: Batch, facts: Facts, body: Body, at: datetime, row: str | None = None) -> str:
    return batch.add(
        draft(facts, body, occurred_ms=_ms(at), origin=origin(row) if row else None)
    ).id


def _texts(content: Any, *names: str) -> list[str]:
    """Return the named fields of free-form content. The first also takes whatever else it has."""
    rest = dict(content) if isinstance(content, dict) else {names[0]: content}
    texts = [rest.pop(name) if isinstance(rest.get(name), str) else "" for name in names]
    for name, value in rest.items():
        if value is not None:
            written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            texts[0] += f"\n{written}" if name == names[0] else f"\n{name}: {written}"
    return [mask(cleaned(text)) for text in texts]


def add_event(batch: Batch, row: noname.SessionEvent, spans: list[noname.Span]) -> None:
    quoted = (part for span in spans for part in (span.artifact_uri, span.content))
    text = "\n".join(filter(None, (*_texts(row.payload, "text"), *quoted)))
    sealed = draft(
        NonameEventImported(),
        NonameText(row.event_type, text, row.session_id),
        occurred_ms=parse_time(row.occurred_at),
        conversation=conversation_id(row.session_id),
        origin=origin(row.id),
    )
    batch.add(sealed)


def _wording(batch: Batch, row: noname.Wording) -> tuple[MemoryProposed, MemoryText]:
    text, reason, next_step, then = _texts(row.content, "text", "reason", "next_step", "next")
    words = MemoryText(
        mask(key_of(row.logical_key)), text or next_step or then, reason, next_step or then
    )
    sources = tuple(Citation(event.id) for event in brought(batch.view, row.source_event_ids))
    facts = MemoryProposed(row.layer, None, sources, _ms(row.valid_from), _ms(row.valid_to))
    return replace(facts, subject=memories.key_named(batch.view, row.layer, words).subject), words


def add_candidate(batch: Batch, row: noname.Wording) -> None:
    facts, text = _wording(batch, row)
    if isinstance(row, noname.Proposal):
        facts = replace(facts, confidence=row.confidence)
        text.reason = text.reason or row.proposal_reason or ""
    _add(batch, facts, text, row.created_at, row.id)


def _add_all(batch: Batch, events: rules.NewEvents, at: datetime, row: str) -> None:
    for event in events:
        _add(batch, *event, at, row if event is events[-1] else None)


def _candidate(view: View, id: str) -> Worded | None:
    found = (memories.get(view, event.id) for event in brought(view, [id]))
    return next(iter(memories.worded(view, list(filter(None, found)))), None)


def add_review(batch: Batch, row: noname.Review) -> None:
    """Bring a rejection or a deferral. The other reviews come with their revisions."""
    signature = Signature(row.reviewer_id, row.reason or "")
    events = rules.review(_candidate(batch.view, row.proposal_id), row.action, signature)
    _add_all(batch, events, row.reviewed_at, row.id)


def add_revision(batch: Batch, row: noname.Revision, reason: str) -> None:
    view, (facts, text) = batch.view, _wording(batch, row)
    candidate = _candidate(view, row.origin_proposal_id)
    signature = Signature(row.approved_by, reason)
    if row.status == "retired":
        events = rules.retire(candidate, memories.current(view, facts.subject), signature)
    else:
        events = rules.sign(candidate, facts, text, signature, batch.next_id)
    _add_all(batch, events, row.created_at, row.id)


def add_taste(batch: Batch, row: noname.Taste, sources: dict[str, str]) -> None:
    cited = tuple(Citation(sources[id]) for id in row.source_event_ids if id in sources)
    text = TasteText(*_texts(row.content, "attitude", "example", "avoid"))
    if not row.supersedes_id:
        text.reason = row.reason or ""
    _add_version(batch, row, TasteProposed(row.track, sources=cited), text)


def add_card(batch: Batch, row: noname.Card) -> None:
    grouped = brought(batch.view, row.taste_ids)
    if len(grouped) < len({*row.taste_ids}):
        raise Refused("bad_card", "Cards whose tastes were left behind")
    try:
        image = convert(row.image, CardImage | None, strict=False)
    except ValidationError:
        image = None
    words = map(cleaned, (row.title, row.attitude, row.tensions or "", row.influence or ""))
    title, attitude, tensions, influence = words
    facts = CardProposed(row.track, tuple(taste.id for taste in grouped))
    _add_version(batch, row, facts, CardText(title, attitude, tensions, influence, image))


def _add_version(
    batch: Batch,
    row: noname.Version,
    facts: TasteProposed | CardProposed,
    text: TasteText | CardText,
) -> None:
    view, signature = batch.view, Signature(row.actor_id, row.reason or "")
    if row.supersedes_id:
        before = next((event.id for event in brought(view, [row.supersedes_id])), "")
        item = tastes.find(view, before)
        old = view.get(item.wording).body if item else None
        events = rules.next_version(
            item, old, before, facts, text, row.status, signature, batch.next_id
        )
    else:
        events = rules.first_version(facts, text, row.status, signature, batch.next_id)
    _add_all(batch, events, row.recorded_at, row.id)
