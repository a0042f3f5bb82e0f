"""Finds the proposal that an edited memory began as, and what an undo would bring back."""

from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.memory.queries import proposal, related, text_of
from aura.daemon.features.memory.tables import Stored
from aura.daemon.features.memory.together import retired_by
from aura.daemon.ledger.view import View
from aura.schema.memory import Origin
from aura.schema.review import Related
from aura.schema.times import iso


def origin_of(view: View, memory: Memory) -> Origin | None:
    """Return the proposal that a person's edits began from, if this is an edit."""
    stored, first = Stored(view.db), memory
    while earlier := stored.get(first.edits or ""):
        first = earlier
    if first is memory:
        return None
    event = view.get(first.id)
    text = text_of(event)
    is_reworded = text.text != text_of(view.get(memory.id)).text
    author = proposal(event).author or event.actor
    return Origin(first.id, author, iso(event.occurred_ms), text.reason, is_reworded)


def restored_by_undo(view: View, memory: Memory) -> list[Related]:
    """Return the memories that would be signed memory again if this one's signature were undone."""
    if memory.status != "current":
        return []
    stored = Stored(view.db)
    earlier = (stored.get(id) for id in dict.fromkeys((memory.replaces, memory.edits)) if id)
    others = [related(view.get(id)) for id in retired_by(view, memory)]
    return others + [
        related(view.get(each.id))
        for each in earlier
        if each
        and each.status == "superseded"
        and not each.erased
        and (each.subject == memory.subject or not stored.current(each.subject))
    ]
