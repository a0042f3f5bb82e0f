"""Proposing and reviewing: from a command and the ledger's state to events."""

from collections.abc import Sequence

from msgspec.structs import replace

from aura.daemon.features.memory.queries import IS_OPEN, proposal, reviews_of, text_of
from aura.daemon.features.memory.rules import OPEN, Memory, check
from aura.daemon.features.memory.tables import BranchName, Stored, on_branch
from aura.daemon.features.memory.wording import digest
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.memory import (
    MemoryAction,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
    Remembered,
)
from aura.schema.review import CANDIDATES_MAX, Signature, inbox_full
from aura.schema.times import iso

REVIEWED_AS: dict[MemoryAction, str] = {
    "accept": "accepted",
    "reject": "rejected",
    "defer": "deferred",
    "edit": "edited",
    "retire": "retired",
    "confirm": "confirmed",
    "undo": "undone",
}


def subject_of(
    batch: Batch, facts: MemoryProposed, text: MemoryText, names: Sequence[BranchName] = ()
) -> str | None:
    """Return the subject that has this layer, key and branch, if there is one yet.

    The batch's own events do not count, so its proposals need keys that differ. `names` are
    those that the branch has had; without them, any branch of its name will do.
    """
    own, values = on_branch(names if names and text.branch else [BranchName(text.branch)])
    same = Stored(batch.view.db).named(f"key = ? AND {own}", digest(text.key), *values)[::-1]
    return next((memory.subject for memory in same if memory.layer == facts.layer), None)


def _substance(facts: MemoryProposed, text: MemoryText) -> tuple[object, ...]:
    """Return what makes a memory what it is. Another reason or source does not."""
    return (text.text, text.next_step, {*text.files}, facts.valid_from_ms, facts.valid_to_ms)


def _refuse_if_rejected(batch: Batch, text: MemoryText) -> None:
    for memory in Stored(batch.view.db).named("text = ?", digest(text.text)):
        before = text_of(batch.view.get(memory.id))
        if memory.status == "rejected" and before.next_step == text.next_step:
            review = reviews_of(batch.view, memory.id)[-1]
            why = f"saying: {review.reason}" if review.reason else "giving no reason."
            raise Refused(
                "rejected_before",
                f"{review.signer or 'A person'} rejected this on {review.time[:10]} (memory "
                f"{memory.id}), {why}\nDo not propose it again unless you change it.",
            )


def _refuse_if_ended(batch: Batch, valid_to_ms: int | None) -> None:
    """Refuse what would never hold, and would only take away the memory that it replaces."""
    if valid_to_ms is not None and valid_to_ms < batch.now_ms:
        raise Refused(
            "bad_time",
            f"This memory holds until {iso(valid_to_ms)[:16].replace('T', ' ')} UTC, which has "
            "passed. Give it a later date, or reject or retire it.",
        )


def _refuse_gap(batch: Batch, subject: str | None, starts_ms: int | None) -> None:
    current = Stored(batch.view.db).current(subject or "")
    if not (current and starts_ms) or current.has_ended(batch.now_ms):
        return
    if starts_ms > max(batch.now_ms, current.valid_from_ms or 0):
        raise Refused(
            "bad_time",
            f"This starts on {iso(starts_ms)[:16].replace('T', ' ')} UTC, but would replace memory "
            f"{current.id} at once and leave its key empty until then. Sign it once it starts, "
            "give it another key, or retire that memory first.",
        )


def refuse_overtaken(batch: Batch, memory: Memory, replaces: str | None) -> None:
    current = Stored(batch.view.db).current(memory.subject)
    if memory.status in OPEN and current and current.id != memory.proposed_against:
        _refuse_unseen(batch, memory.subject, replaces)


def _refuse_unseen(batch: Batch, subject: str | None, replaces: str | None) -> None:
    """Refuse to sign under a key that is in use, unless the request names that memory."""
    current = Stored(batch.view.db).current(subject or "")
    if not current or current.has_ended(batch.now_ms):
        return
    if (replaces or "").strip().lower() in (current.id, current.id[-8:]):
        return
    text = text_of(batch.view.get(current.id))
    said = text.text + (text.next_step and f"\nNext step: {text.next_step}")
    raise Refused(
        "key_in_use",
        f"The key {text.key!r} is in use, and nothing was signed. Its memory says:\n{said}\n"
        f"Choose another key, or replace that memory by adding `--replaces {current.id}`.",
        replaces={"id": current.id, "title": text.key, "text": said},
    )


def propose(
    batch: Batch,
    facts: MemoryProposed,
    text: MemoryText,
    conversation: str | None = None,
    names: Sequence[BranchName] = (),
) -> Remembered:
    """File a candidate, unless it says nothing new."""
    text = batch.as_stored(text)
    view, subject = batch.view, subject_of(batch, facts, text, names)
    live = Stored(view.db).where(f"subject = ? AND (status = 'current' OR {IS_OPEN})", subject)
    events = view.by_seq(memory.seq for memory in live)
    for memory in live:
        event = events[memory.seq]
        if _substance(proposal(event), text_of(event)) == _substance(facts, text):
            if memory.status == "current":
                return Remembered(status="unchanged", id=memory.id, message="It is already signed.")
            message = "It already awaits a person's signature."
            return Remembered(status="already_pending", id=memory.id, message=message)
    _refuse_if_ended(batch, facts.valid_to_ms)
    _refuse_if_rejected(batch, text)
    if Stored(view.db).count(IS_OPEN) + len(batch.events) >= CANDIDATES_MAX:
        raise inbox_full("memory")
    event = batch.append(replace(facts, subject=subject), text, conversation=conversation)
    return Remembered(
        status="proposed",
        id=event.id,
        message="It becomes memory once a person signs it.",
        replaces=next((memory.id for memory in live if memory.status == "current"), None),
        rivals=sum(memory.status in OPEN for memory in live),
    )


def write(
    batch: Batch,
    facts: MemoryProposed,
    text: MemoryText,
    signature: Signature,
    commit: str | None,
    names: Sequence[BranchName] = (),
    replaces: str | None = None,
) -> Event:
    """Add a memory that the person wrote, signed."""
    subject = subject_of(batch, facts, text, names)
    _refuse_if_ended(batch, facts.valid_to_ms)
    current = Stored(batch.view.db).current(subject or "")
    before = batch.view.get(current.id) if current else None
    if not before or _substance(proposal(before), text_of(before)) != _substance(facts, text):
        _refuse_unseen(batch, subject, replaces)
    _refuse_gap(batch, subject, facts.valid_from_ms)
    event = batch.append(replace(facts, subject=subject), text)
    batch.append(MemoryReviewed(event.id, "accept", commit=commit), signature)
    return event


def reviewable(batch: Batch, id: str, action: MemoryAction, seen: str | None) -> Memory:
    stored = Stored(batch.view.db)
    if not (memory := stored.get(id)):
        raise Refused("not_found", f"There is no memory {id} here. See `aura state`.")
    if action == "undo" and memory.status == "edited":  # Undo the edit, which is another memory.
        memory = next(iter(stored.where("edits = ? AND status = 'current'", id)), memory)
    if action == "undo" and as_event_id(seen or ""):  # It names the review that it takes back.
        reviews = reviews_of(batch.view, memory.id)
        seen = None if reviews and reviews[-1].id == seen else seen
    check(memory, stored.current(memory.subject), action, seen)
    if action == "accept":
        _refuse_if_ended(batch, memory.valid_to_ms)
        _refuse_gap(batch, memory.subject, memory.valid_from_ms)
    return memory


def edit(
    batch: Batch,
    memory: Memory,
    facts: MemoryProposed,
    text: MemoryText,
    signature: Signature,
    commit: str | None,
    replaces: str | None = None,
) -> Event:
    """Sign new words in place of a candidate or a signed memory."""
    before = batch.view.get(memory.id)
    same_key = digest(text_of(before).key) == digest(text.key)
    subject = memory.subject if same_key else subject_of(batch, facts, text)
    noted_ms = (proposal(before).noted_ms or before.occurred_ms) if text.branch else None
    facts = replace(facts, subject=subject, resembles=(), noted_ms=noted_ms)
    _refuse_if_ended(batch, facts.valid_to_ms)
    if subject != memory.subject:
        _refuse_unseen(batch, subject, replaces)
    if subject != memory.subject or memory.status in OPEN:
        _refuse_gap(batch, subject, facts.valid_from_ms)
    # The reason and the confidence are the proposer's, and stay with the proposal.
    wording = batch.append(replace(facts, confidence=None, author=None), replace(text, reason=""))
    batch.append(MemoryReviewed(memory.id, "edit", wording.id, commit), signature)
    return wording
