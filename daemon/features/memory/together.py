"""Reviews that are made in one step, and so are taken back in one step."""

from aura.daemon.features.memory import pins, queries, rules
from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.extraction import InstructionsText
from aura.schema.memory import MemoryAction, MemoryProposed, MemoryReviewed
from aura.schema.review import CANDIDATES_MAX, Related, Reviewed, Signature

_REPLACED = "Replaced by memory {}."


def batch_of(view: View, facts: MemoryProposed, names: dict[str, str]) -> str:
    """Return the name of the file that a candidate came from. `names` keeps those seen before."""
    if not facts.sources:
        return ""
    if (id := facts.sources[0].id) not in names:
        event = view.find(id)
        names[id] = event.body.name if event and isinstance(event.body, InstructionsText) else ""
    return names[id]


def _apply(batch: Batch, id: str, action: MemoryAction, signed: Signature) -> None:
    (target,) = queries.worded(batch.view, queries.among(batch.view, [id]))
    key = queries.key_state(batch.view, target.memory.subject)
    for event in rules.review(target, key, action, rules.Signing(signed, batch.now_ms)):
        batch.append(*event)


def replace_other(batch: Batch, new: rules.Worded, id: str, signed: Signature) -> Related | None:
    """Retire a memory that has another key than the candidate which this batch signs."""
    old = queries.get(batch.view, id)
    if old and old.subject == new.memory.subject:
        return None
    if not old or old.status != "current":
        raise Refused(
            "stale_review",
            "The memory to be replaced is not signed memory now. Nothing was signed. Look again.",
        )
    if old.pinned:
        batch.append(MemoryReviewed(new.memory.id, "pin"), Signature(signed.signer))
    _apply(batch, id, "retire", Signature(signed.signer, _REPLACED.format(new.memory.id)))
    return queries.related(batch.view.get(id))


def _still_standing(view: View, first: Event, most: int) -> list[tuple[str, str]]:
    """Return the reviews that were made with this one, and that nothing has changed since.

    Each is given as its memory's id and its reason.
    """
    where = "e.seq BETWEEN ? AND ? AND e.batch = ?"
    span = (first.seq, first.seq + most, first.batch)
    standing = {"accept": "current", "reject": "rejected", "retire": "retired"}
    found = []
    for event in view.select(where, span, limit=-1):
        if not isinstance(review := event.facts, MemoryReviewed):
            continue
        memory = queries.get(view, review.memory)
        if not memory or memory.erased or memory.status != standing.get(review.action):
            continue
        is_free = memory.status != "retired" or not queries.current(view, memory.subject)
        if is_free and queries.reviews_of(view, memory.id)[-1].id == event.id:
            found.append((memory.id, (event.body_as(Signature) or Signature()).reason))
    return found


def retired_by(view: View, memory: Memory) -> list[str]:
    """Return the memories under other keys that signing this one replaced."""
    if not (seq := memory.signed_seq):
        return []
    reviews = _still_standing(view, view.by_seq([seq])[seq], 2)
    return [id for id, reason in reviews if reason == _REPLACED.format(memory.id)]


def bring_back(batch: Batch, memory: Memory, signed: Signature) -> None:
    for id in retired_by(batch.view, memory):
        _apply(batch, id, "undo", signed)


def undo_all(batch: Batch, first: Event, signed: Signature) -> Reviewed:
    """Take back a step, named by its first review. What was reviewed again since is left."""
    if not (reviews := _still_standing(batch.view, first, CANDIDATES_MAX)):
        raise Refused("already_reviewed", "All of that was reviewed again, so nothing was undone.")
    for id, _ in reviews:
        _apply(batch, id, "undo", signed)
    pins.refuse_overfull(batch)
    return Reviewed(status="undone", id=first.id, count=len(reviews))
