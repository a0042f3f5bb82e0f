"""Decides which events stand for a review or a version that NoName recorded."""

from msgspec.structs import replace

from aura.daemon.features.memory.lifecycle import OPEN, Memory
from aura.daemon.features.memory.rules import NewEvents as NewEvents
from aura.daemon.features.memory.rules import Worded
from aura.daemon.features.taste.lifecycle import Item
from aura.schema.errors import Refused
from aura.schema.events import Body
from aura.schema.memory import MemoryAction, MemoryProposed, MemoryReviewed, MemoryText
from aura.schema.review import Signature
from aura.schema.taste import (
    CardProposed,
    TasteAction,
    TasteProposed,
    TasteReviewed,
    TasteStatus,
    TasteText,
)

_ACTIONS: dict[tuple[TasteStatus, TasteStatus], tuple[TasteAction, ...]] = {
    ("candidate", "active"): ("adopt",),
    ("candidate", "paused"): ("adopt", "pause"),
    ("candidate", "retired"): ("retire",),
    ("active", "paused"): ("pause",),
    ("active", "retired"): ("retire",),
    ("paused", "active"): ("resume",),
    ("paused", "retired"): ("retire",),
}


def _said(text: Body | None) -> Body | None:
    return replace(text, reason="") if isinstance(text, TasteText) else text


def _overtaken() -> Refused:
    return Refused("overtaken", "Reviews that do not apply to the state that they were made on")


def _if_waiting(candidate: Worded | None) -> Worded | None:
    if candidate and candidate.memory.erased:
        raise Refused("erased", "Signatures of memory that was erased in Aura")
    return candidate if candidate and candidate.memory.status in OPEN else None


def _same(waiting: Worded, facts: MemoryProposed, text: MemoryText) -> bool:
    before, words = waiting.facts, waiting.text
    dates = (before.valid_from_ms, before.valid_to_ms) == (facts.valid_from_ms, facts.valid_to_ms)
    return dates and (words.text, words.next_step) == (text.text, text.next_step)


def review(candidate: Worded | None, action: MemoryAction, signed: Signature) -> NewEvents:
    if not candidate or candidate.memory.status not in OPEN:
        raise _overtaken()
    return [(MemoryReviewed(candidate.memory.id, action), signed)]


def retire(candidate: Worded | None, current: Memory | None, signed: Signature) -> NewEvents:
    events = review(candidate, "reject", signed) if _if_waiting(candidate) else []
    if current:
        events.append((MemoryReviewed(current.id, "retire"), signed))
    if not events:
        raise _overtaken()
    return events


def sign(
    candidate: Worded | None,
    facts: MemoryProposed,
    text: MemoryText,
    signed: Signature,
    new_id: str,
) -> NewEvents:
    """Accept the candidate if a revision has its words, and otherwise sign the revision's."""
    if not (waiting := _if_waiting(candidate)):
        return [(facts, text), (MemoryReviewed(new_id, "accept"), signed)]
    if _same(waiting, facts, text):
        return review(waiting, "accept", signed)
    return [(facts, text), (MemoryReviewed(waiting.memory.id, "edit", new_id), signed)]


def first_version(
    facts: TasteProposed | CardProposed,
    text: Body,
    status: TasteStatus,
    signed: Signature,
    new_id: str,
) -> NewEvents:
    actions = _ACTIONS.get(("candidate", status), ())
    return [(facts, text), *((TasteReviewed(new_id, action), signed) for action in actions)]


def next_version(
    item: Item | None,
    old_text: Body | None,
    supersedes: str,
    facts: TasteProposed | CardProposed,
    text: Body,
    status: TasteStatus,
    signed: Signature,
    new_id: str,
) -> NewEvents:
    """Reword a taste or a card, or else change its status."""
    if not item or item.head != supersedes or item.status == "retired":
        raise _overtaken()
    if _said(old_text) != _said(text) or item.status == status:
        edit = TasteReviewed(item.id, "edit", new_id)
        return [(replace(facts, item=item.id), text), (edit, signed)]
    if not (actions := _ACTIONS.get((item.status, status))):
        raise _overtaken()
    return [(TasteReviewed(item.id, action), signed) for action in actions]
