"""Every decision about proposing and signing memory. State and a command go in, events come out."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from aura.daemon.features.memory.lifecycle import OPEN, Memory
from aura.daemon.features.memory.wording import cleaned, key_of, required
from aura.schema.errors import Refused
from aura.schema.events import Body, Facts
from aura.schema.memory import (
    NOTES,
    FileDigests,
    MemoryAction,
    MemoryChecked,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
    notes_of,
    refuse_unless_allowed,
)
from aura.schema.review import CANDIDATES_MAX, OF_SIGNED, Review, Signature, Signed, inbox_full
from aura.schema.times import iso, parse_time

NewEvents = list[tuple[Facts, Body]]


class Worded(NamedTuple):
    """A memory with the event that proposed it."""

    memory: Memory
    facts: MemoryProposed
    text: MemoryText
    proposed_ms: int = 0


class Key(NamedTuple):
    """What one key holds in one layer and branch."""

    subject: str | None = None
    current: Worded | None = None
    candidates: Sequence[Worded] = ()


class Signing(NamedTuple):
    """The parts of a command that every signature has."""

    signature: Signature
    now_ms: int
    new_id: str = ""  # The id that the first new event will get.
    commit: str | None = None
    digests: tuple[str, ...] = ()  # Of the files that the person vouches for.
    seen: str | None = None  # The version that the person was shown, if any.
    replaces: str | None = None  # The memory that the person agreed to replace.


def version_of(memory: Memory, current: Memory | None) -> str:
    """Return a token that changes whenever what a reviewer is shown about a memory changes."""
    return f"{current.seq if current else 0}.{memory.flag_seq or 0}"


def _check(memory: Memory, current: Memory | None, action: MemoryAction, seen: str | None) -> None:
    """Refuse a review that the memory's state does not allow, or that was made on an old view."""
    refuse_unless_allowed(memory.id, "erased" if memory.erased else memory.status, action)
    # Turning a candidate down leaves alone whatever is signed under its key.
    if seen not in (None, version_of(memory, current)) and action not in ("reject", "defer"):
        raise Refused(
            "stale_review",
            f"What is signed under the key of memory {memory.id} changed after you were shown it. "
            "Nothing was signed. Look at it again, then review.",
        )
    if action == "undo" and memory.status == "retired" and current:
        raise Refused(
            "bad_transition",
            f"Memory {current.id} has since been signed under the same key. Edit that one instead.",
        )


def dated(facts: MemoryProposed, valid_from: str | None, valid_to: str | None) -> MemoryProposed:
    """Set the dates that are given. An empty one clears the date."""
    starts, ends = facts.valid_from_ms, facts.valid_to_ms
    if valid_from is not None:
        starts = parse_time(valid_from) if valid_from else None
    if valid_to is not None:
        ends = parse_time(valid_to, end_of_day=True) if valid_to else None
    if starts is not None and ends is not None and ends < starts:
        raise Refused("bad_time", "The memory would end before it starts. Check both dates.")
    return replace(facts, valid_from_ms=starts, valid_to_ms=ends)


def _substance(facts: MemoryProposed, text: MemoryText) -> tuple[object, ...]:
    """Return the parts that tell two memories apart. The reason and the sources do not count."""
    return (text.text, notes_of(text), {*text.files}, facts.valid_from_ms, facts.valid_to_ms)


def says_the_same(other: Worded | None, facts: MemoryProposed, text: MemoryText) -> bool:
    return other is not None and _substance(other.facts, other.text) == _substance(facts, text)


def _minute(ms: int) -> str:
    return iso(ms)[:16].replace("T", " ")


def _refuse_if_ended(facts: MemoryProposed, now_ms: int) -> None:
    if facts.valid_to_ms is not None and facts.valid_to_ms < now_ms:
        raise Refused(
            "bad_time",
            f"This memory holds until {_minute(facts.valid_to_ms)} UTC, which has passed. Give "
            "it a later date, or reject or retire it.",
        )


def _refuse_gap(key: Key, facts: MemoryProposed, now_ms: int) -> None:
    """Refuse a replacement that would leave its key empty until it starts."""
    if not (key.current and facts.valid_from_ms) or key.current.memory.has_ended(now_ms):
        return
    if facts.valid_from_ms > max(now_ms, key.current.memory.valid_from_ms or 0):
        raise Refused(
            "bad_time",
            f"This starts on {_minute(facts.valid_from_ms)} UTC, but would replace memory "
            f"{key.current.memory.id} at once and leave its key empty until then. Sign it once it "
            "starts, give it another key, or retire that memory first.",
        )


def _refuse_unseen(key: Key, command: Signing) -> None:
    """Refuse to sign under a key that is in use, unless the command names that memory."""
    if not key.current or key.current.memory.has_ended(command.now_ms):
        return
    id, text = key.current.memory.id, key.current.text
    if (command.replaces or "").strip().lower() in (id, id[-8:]):
        return
    notes = (f"{NOTES[name].label}: {note}" for name, note in notes_of(text).items())
    said = "\n".join((text.text, *notes))
    raise Refused(
        "key_in_use",
        f"The key {text.key!r} is in use, and nothing was signed. Its memory says:\n{said}\n"
        f"Choose another key, or replace that memory by adding `--replaces {id}`.",
        replaces={"id": id, "title": text.key, "text": said},
    )


def _refuse_overtaken(memory: Memory, key: Key, command: Signing) -> None:
    """Without a version, a candidate replaces only the memory that it was proposed against."""
    if command.seen is None and key.current and key.current.memory.id != memory.proposed_against:
        _refuse_unseen(key, command)


def duplicate(key: Key, facts: MemoryProposed, text: MemoryText) -> Memory | None:
    live = sorted(filter(None, (key.current, *key.candidates)), key=lambda each: each.memory.seq)
    same = (each.memory for each in live if says_the_same(each, facts, text))
    return next((memory for memory in same if memory.has_pin or not facts.pin), None)


def propose(
    key: Key,
    facts: MemoryProposed,
    text: MemoryText,
    now_ms: int,
    rejections: Sequence[tuple[Worded, Signed]] = (),
    waiting: int = 0,
) -> NewEvents:
    """File a candidate, unless it says nothing new. `rejections` are those of the same text."""
    if duplicate(key, facts, text):
        return []
    _refuse_if_ended(facts, now_ms)
    for rejected, review in rejections:
        if notes_of(rejected.text) == notes_of(text):
            why = f"saying: {review.reason}" if review.reason else "giving no reason."
            raise Refused(
                "rejected_before",
                f"{review.signer or 'A person'} rejected this on {review.time[:10]} (memory "
                f"{rejected.memory.id}), {why}\nDo not propose it again unless you change it.",
            )
    if waiting >= CANDIDATES_MAX:
        raise inbox_full("memory")
    return [(replace(facts, subject=key.subject), text)]


def write(key: Key, facts: MemoryProposed, text: MemoryText, command: Signing) -> NewEvents:
    """Add a memory that the person wrote, and sign it."""
    _refuse_if_ended(facts, command.now_ms)
    if not says_the_same(key.current, facts, text):
        _refuse_unseen(key, command)
    _refuse_gap(key, facts, command.now_ms)
    review = MemoryReviewed(command.new_id, "accept", commit=command.commit)
    return [(replace(facts, subject=key.subject), text), (review, command.signature)]


def review(target: Worded, key: Key, action: MemoryAction, command: Signing) -> NewEvents:
    """Carry out any review but an edit."""
    memory = target.memory
    _check(memory, key.current.memory if key.current else None, action, command.seen)
    if action == "accept":
        _refuse_if_ended(target.facts, command.now_ms)
        _refuse_gap(key, target.facts, command.now_ms)
        _refuse_overtaken(memory, key, command)
    reviewed = MemoryReviewed(memory.id, action, commit=command.commit)
    events: NewEvents = [(reviewed, replace(command.signature))]
    if command.digests:
        events.append((MemoryChecked(memory.id), FileDigests(command.digests)))
    return events


def edit(target: Worded, key: Key, new_key: Key, request: Review, command: Signing) -> NewEvents:
    """Sign new words in place of a candidate or a signed memory, and move it to `new_key`."""
    memory, old = target.memory, target.text
    _check(memory, key.current.memory if key.current else None, "edit", command.seen)
    # The reason and the confidence are the proposer's, so they stay with the proposal.
    text = replace(old, request=None, reason="", digests=command.digests or old.digests)
    text.text = old.text if request.text is None else required(request.text, "text")
    text.key = old.key if request.key is None else key_of(request.key)
    for name in NOTES:
        if (note := getattr(request, name)) is not None:
            setattr(text, name, cleaned(note))
    facts = replace(
        dated(target.facts, request.valid_from, request.valid_to),
        subject=new_key.subject,
        resembles=(),
        noted_ms=(target.facts.noted_ms or target.proposed_ms) if text.branch else None,
        confidence=None,
        author=None,
        pin=memory.has_pin,
    )
    _refuse_if_ended(facts, command.now_ms)
    if new_key.subject != memory.subject:
        _refuse_unseen(new_key, command)
    elif memory.status in OPEN:
        _refuse_overtaken(memory, key, command)
    if new_key.subject != memory.subject or memory.status in OPEN:
        _refuse_gap(new_key, facts, command.now_ms)
    reviewed = MemoryReviewed(memory.id, "edit", command.new_id, command.commit)
    return [(facts, text), (reviewed, command.signature)]


def meant_by_key(same_key: Sequence[Worded], request: Review) -> Memory | None:
    """Choose which of a key's memories a review by key is about."""
    waiting = [each for each in same_key if each.memory.status in OPEN]
    signed = [each for each in same_key if each.memory.status == "current"]
    found = signed if request.action in OF_SIGNED else waiting or signed
    has_more = any(w.facts.pin or any(_substance(w.facts, w.text)[1:]) for w in waiting)
    if request.action == "edit" and has_more:
        found = waiting + signed  # An edit would sign parts of a candidate that nobody was shown.
    if len(found) > 1:
        ids = ", ".join(each.memory.id for each in found)
        raise Refused("ambiguous_key", f"The key {request.id!r} could mean {ids}. Use one id.")
    return next((each.memory for each in found or same_key[-1:]), None)
