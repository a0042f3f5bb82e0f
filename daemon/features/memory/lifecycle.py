"""How each event changes the status of a memory. Nothing here reads text, a clock or a disk."""

from typing import Literal, Protocol

from msgspec import Struct

from aura.schema.events import Event
from aura.schema.extraction import RuleRemoved
from aura.schema.ledger import BodiesErased
from aura.schema.memory import (
    Layer,
    MemoryChecked,
    MemoryFlagged,
    MemoryProposed,
    MemoryReviewed,
    MemoryStatus,
)

OPEN: tuple[MemoryStatus, ...] = ("pending", "deferred")


class Memory(Struct, gc=False):
    id: str
    seq: int
    subject: str
    layer: Layer
    valid_from_ms: int | None = None
    valid_to_ms: int | None = None
    watches_files: bool = False
    status: MemoryStatus = "pending"
    erased: bool = False
    replaces: str | None = None  # The memory that was current until this one was signed.
    edits: str | None = None  # The memory whose wording the person changed into this.
    signed_seq: int | None = None
    commit_id: str | None = None  # Where its files stood when the person last vouched for it.
    flag_seq: int | None = None
    # Set once its rule has left the imported file: the person is asked, and may keep it.
    removal: Literal["asked", "kept"] | None = None
    checked_seq: int | None = None  # The latest confirmation, or the digests recorded with it.
    proposed_against: str | None = None  # The memory that was current when this was proposed.
    asks_pin: bool = False
    pinned: bool = False  # Only a signature sets it.

    @property
    def has_pin(self) -> bool:
        """Whether it is pinned or, as a candidate, asks to be."""
        return bool(self.asks_pin if self.status in OPEN else self.pinned)

    def has_ended(self, ms: int) -> bool:
        return self.valid_to_ms is not None and self.valid_to_ms < ms

    def holds_at(self, ms: int) -> bool:
        starts, ends = self.valid_from_ms, self.valid_to_ms
        in_force = (starts is None or starts <= ms) and (ends is None or ms <= ends)
        return self.status == "current" and in_force


class Memories(Protocol):
    """Where `evolve` finds and keeps memories: the projection, or a replay of the past."""

    def get(self, id: str) -> Memory | None: ...
    def current(self, subject: str) -> Memory | None: ...
    def put(self, memory: Memory) -> None: ...


def evolve(memories: Memories, event: Event) -> None:
    match facts := event.facts:
        case MemoryProposed():
            subject = facts.subject or event.id
            dates = (facts.valid_from_ms, facts.valid_to_ms)
            new = Memory(event.id, event.seq, subject, facts.layer, *dates, facts.watches_files)
            current = memories.current(subject) if facts.subject else None
            new.proposed_against = current.id if current else None
            new.asks_pin = facts.pin
            memories.put(new)
        case MemoryReviewed():
            if memory := memories.get(facts.memory):
                _review(memories, memory, facts, event.seq)
        case MemoryFlagged():
            if memory := memories.get(facts.memory):
                memory.flag_seq = event.seq
                memories.put(memory)
        case RuleRemoved():
            if memory := memories.get(facts.memory):
                memory.removal = None if facts.is_back else "asked"
                _move(memories, memory, "withdrawn" if memory.status in OPEN else memory.status)
        case MemoryChecked():
            if memory := memories.get(facts.memory):
                memory.checked_seq = event.seq
                memories.put(memory)
        case BodiesErased():
            for memory in filter(None, map(memories.get, facts.events)):
                memory.erased = True
                _move(memories, memory, memory.status)


def _move(memories: Memories, memory: Memory, status: MemoryStatus) -> None:
    """Set a status. Erased text can be neither signed memory nor a candidate."""
    if memory.erased and status in (*OPEN, "current", "disputed"):
        status = "withdrawn" if status in OPEN else "retired"
    memory.status = status
    memories.put(memory)


def _review(memories: Memories, memory: Memory, review: MemoryReviewed, seq: int) -> None:
    match review.action:
        case "accept":
            _sign(memories, memory, review, seq)
        case "edit":
            _move(memories, memory, "superseded" if memory.status == "current" else "edited")
            if wording := memories.get(review.wording or ""):
                wording.edits = memory.id
                _sign(memories, wording, review, seq)
        case "reject":
            _move(memories, memory, "rejected")
        case "defer":
            _move(memories, memory, "deferred")
        case "retire":
            _move(memories, memory, "retired")
        case "dispute":
            _move(memories, memory, "disputed")
        case "confirm":
            memory.removal = memory.removal and "kept"
            memory.commit_id, memory.flag_seq, memory.checked_seq = review.commit, None, seq
            memories.put(memory)
        case "pin" | "unpin":
            memory.pinned = review.action == "pin"
            memories.put(memory)
        case "undo":
            _undo(memories, memory)


def _sign(memories: Memories, memory: Memory, review: MemoryReviewed, seq: int) -> None:
    if previous := memories.current(memory.subject):
        _move(memories, previous, "superseded")
    memory.replaces = previous.id if previous else None
    memory.pinned = memory.asks_pin or bool(previous and previous.pinned)
    memory.signed_seq, memory.commit_id = seq, review.commit
    _move(memories, memory, "current")


def _undo(memories: Memories, memory: Memory) -> None:
    if memory.status != "current":
        _move(memories, memory, "current" if memory.status == "retired" else "pending")
        return
    earlier = [memories.get(id) for id in (memory.replaces, memory.edits) if id]
    memory.replaces = memory.signed_seq = memory.commit_id = memory.flag_seq = None
    memory.checked_seq, memory.pinned = None, False
    _move(memories, memory, "withdrawn" if memory.edits else "pending")
    for each in filter(None, earlier):
        if each.status == "edited":
            _move(memories, each, "pending")
        elif not memories.current(each.subject):  # A renamed key may have been taken since.
            _move(memories, each, "current")


class Replay:
    """Memories as they stood after some of the events."""

    def __init__(self) -> None:
        self.all: dict[str, Memory] = {}
        self._current: dict[str, Memory] = {}

    def get(self, id: str) -> Memory | None:
        return self.all.get(id)

    def current(self, subject: str) -> Memory | None:
        memory = self._current.get(subject)
        return memory if memory and memory.status == "current" else None

    def put(self, memory: Memory) -> None:
        self.all[memory.id] = memory
        if memory.status == "current":
            self._current[memory.subject] = memory
