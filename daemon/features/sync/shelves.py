"""One topic as the memory or the taste feature holds it, and the events that change that."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from aura.daemon.features.memory import lifecycle as memory_lifecycle
from aura.daemon.features.memory import queries as memories
from aura.daemon.features.sync import format
from aura.daemon.features.sync.queries import Words
from aura.daemon.features.taste import lifecycle as taste_lifecycle
from aura.daemon.features.taste import queries as tastes
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import (
    FileDigests,
    Layer,
    MemoryAction,
    MemoryChecked,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
)
from aura.schema.review import Signature
from aura.schema.sync import Standing
from aura.schema.taste import TasteAction, TasteProposed, TasteReviewed, TasteText

_SIGN_A_TASTE = ("adopt", "edit", "resume")
_LEADS_TO: dict[Standing, TasteAction] = {
    "signed": "resume",
    "paused": "pause",
    "retired": "retire",
}


class Held(NamedTuple):
    """What a topic holds. `wording` is an event of this ledger."""

    standing: Standing = "retired"
    wording: str | None = None
    pinned: bool = False
    digests: tuple[str, ...] = ()


class Shelf(Protocol):
    """It follows the events that it appends, since a batch cannot read its own."""

    def held(self) -> Held: ...

    def signed(self, agreed: int) -> list[tuple[Held, str]]:
        """Return each wording that was signed, oldest first, with the review that did so.

        What was signed before the event numbered `agreed`, and has no successor in force, is
        left out. The person was not shown it, so using its key again must not publish it.
        """

    def add(self, batch: Batch, words: Words, digests: tuple[str, ...]) -> str:
        """Append a wording, and return its id."""

    def hold(self, batch: Batch, target: Held, signature: Signature) -> str | None:
        """Append the reviews that lead to a state, and return the id of the first."""

    def dispute(self, batch: Batch, wordings: Sequence[str]) -> None:
        """Take the topic out of force, because these wordings disagree."""


class MemoryShelf:
    def __init__(self, view: View, topic: str, words: Words | None) -> None:
        self._view = view
        self._layer: Layer = "mid" if format.kind_of(topic) == "mid" else "high"
        self._subject: str | None = None
        if isinstance(words, format.Memory):
            named = MemoryText(words.key, "", branch=words.branch)
            self._subject = memories.key_named(view, self._layer, named).subject
        self._memories = memory_lifecycle.Replay()
        for memory in memories.of_subject(view, self._subject):
            self._memories.put(memory)
        self._digests: dict[str, tuple[str, ...]] = {}

    def _held(self, memory: memory_lifecycle.Memory) -> Held:
        if memory.watches_files and memory.id not in self._digests:
            events = self._view.by_seq(filter(None, (memory.seq, memory.checked_seq)))
            latest = events[memory.checked_seq or memory.seq].body
            self._digests[memory.id] = getattr(latest, "digests", ())
        return Held("signed", memory.id, bool(memory.pinned), self._digests.get(memory.id, ()))

    def held(self) -> Held:
        current = self._memories.current(self._subject or "")
        return self._held(current) if current else Held()

    def signed(self, agreed: int) -> list[tuple[Held, str]]:
        found = {m.signed_seq: m for m in self._memories.all.values() if m.signed_seq}
        replaced = {memory.replaces for memory in found.values()}
        ended = (seq for seq, m in found.items() if m.status != "current" and m.id not in replaced)
        last_ended = max((seq for seq in ended if seq < agreed), default=0)
        found = {seq: memory for seq, memory in found.items() if seq > last_ended}
        reviews = self._view.by_seq(found)
        return [(self._held(found[seq]), reviews[seq].id) for seq in sorted(found)]

    def _follow(self, event: Event) -> str:
        memory_lifecycle.evolve(self._memories, event)
        return event.id

    def add(self, batch: Batch, words: Words, digests: tuple[str, ...]) -> str:
        assert isinstance(words, format.Memory)
        facts = MemoryProposed(
            self._layer,
            self._subject,
            valid_from_ms=words.valid_from_ms,
            valid_to_ms=words.valid_to_ms,
            watches_files=bool(words.files),
            author=words.proposer,
        )
        texts = (words.key, words.text, words.reason, words.next_step, words.files, words.branch)
        id = self._follow(batch.append(facts, MemoryText(*texts, digests)))
        self._subject, self._digests[id] = self._subject or id, digests
        return id

    def hold(self, batch: Batch, target: Held, signature: Signature) -> str | None:
        done: list[str] = []

        def review(id: str, action: MemoryAction) -> None:
            said = Signature(signature.signer, "" if done else signature.reason)
            done.append(self._follow(batch.append(MemoryReviewed(id, action), said)))

        if id := target.wording:
            if self.held().wording != id:
                review(id, "accept")
            if self.held().pinned != target.pinned:
                review(id, "pin" if target.pinned else "unpin")
            if self.held().digests != target.digests:
                review(id, "confirm")
                self._follow(batch.append(MemoryChecked(id), FileDigests(target.digests)))
                self._digests[id] = target.digests
        for memory in list(self._memories.all.values()):
            if memory.status in ("current", "disputed") and memory.id != target.wording:
                review(memory.id, "retire")
        return next(iter(done), None)

    def dispute(self, batch: Batch, wordings: Sequence[str]) -> None:
        for memory in list(self._memories.all.values()):
            is_side = memory.id in wordings
            if memory.status != "disputed" if is_side else memory.status in ("current", "disputed"):
                facts = MemoryReviewed(memory.id, "dispute" if is_side else "retire")
                self._follow(batch.append(facts, Signature("Aura")))


class TasteShelf:
    def __init__(self, view: View, wording: str | None) -> None:
        self._view = view
        self._item = tastes.find(view, wording) if wording else None
        self._reviews: list[tuple[TasteReviewed, str]] = []
        for event in tastes.events_of(view, self._item) if self._item else ():
            if isinstance(facts := event.facts, TasteReviewed):
                kept = self._reviews
                self._reviews = kept[:-1] if facts.action == "undo" else [*kept, (facts, event.id)]

    def held(self) -> Held:
        # A taste that an agent quoted from a prompt is active, but nobody has signed it.
        is_signed = any(r.action in _SIGN_A_TASTE and not r.quoted for r, _ in self._reviews)
        if not (self._item and is_signed and self._item.status in ("active", "paused")):
            return Held()
        return Held("signed" if self._item.status == "active" else "paused", self._item.wording)

    def signed(self, agreed: int) -> list[tuple[Held, str]]:
        signing = ((r, id) for r, id in self._reviews if r.action in ("adopt", "edit"))
        return [(Held("signed", r.wording or r.item), id) for r, id in signing if not r.quoted]

    def add(self, batch: Batch, words: Words, digests: tuple[str, ...]) -> str:
        assert isinstance(words, format.Taste)
        text = TasteText(words.attitude, words.example, words.avoid, words.reason)
        event = batch.append(
            TasteProposed(words.track, self._item.id if self._item else None), text
        )
        id, ms = event.id, event.occurred_ms
        self._item = self._item or taste_lifecycle.Item(id, event.seq, "taste", id, id, ms)
        return id

    def hold(self, batch: Batch, target: Held, signature: Signature) -> str | None:
        done: list[str] = []

        def review(action: TasteAction, wording: str | None = None) -> None:
            assert self._item
            facts = TasteReviewed(self._item.id, action, wording, revives=bool(wording))
            event = batch.append(
                facts, Signature(signature.signer, "" if done else signature.reason)
            )
            self._item = taste_lifecycle.reviewed(self._item, event, facts)
            self._reviews.append((facts, event.id))
            done.append(event.id)

        if target.wording and self._item and self.held().wording != target.wording:
            review("adopt" if self._item.wording == target.wording else "edit", target.wording)
        if self.held().standing != target.standing:
            review(_LEADS_TO[target.standing])
        return next(iter(done), None)

    def dispute(self, batch: Batch, wordings: Sequence[str]) -> None:
        if (held := self.held()).standing == "signed":
            self.hold(batch, Held("paused", held.wording), Signature("Aura", "It is disputed."))
