"""Keeps the pinned memories within the room that every package has for them."""

from aura.daemon.core.package import bullet
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.lifecycle import Memory, evolve
from aura.daemon.features.memory.tables import Stored
from aura.daemon.features.memory.wording import as_told
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.memory import MemoryAction, MemoryReviewed
from aura.schema.package import PINNED_BYTES_MAX
from aura.schema.times import iso


class _Planned:
    """The memories as they will be once a batch is committed."""

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self.changed: dict[str, Memory] = {}

    def get(self, id: str) -> Memory | None:
        return self.changed.get(id) or self._stored.get(id)

    def current(self, subject: str) -> Memory | None:
        stored = self._stored.current(subject)
        known = {stored.id: stored, **self.changed} if stored else self.changed
        signed = (each for each in known.values() if each.status == "current")
        return next((each for each in signed if each.subject == subject), None)

    def put(self, memory: Memory) -> None:
        self.changed[memory.id] = memory


def _pinned_bytes(batch: Batch, memories: list[Memory]) -> int:
    """Measure the pinned ones at their longest, which is when all of their files have changed."""
    added, total = {event.id: event for event, _ in batch.events}, 0
    for memory in memories:
        if memory.pinned and memory.status == "current" and not memory.has_ended(batch.now_ms):
            text = queries.text_of(added.get(memory.id) or batch.view.get(memory.id))
            ends = None if memory.valid_to_ms is None else iso(memory.valid_to_ms)
            total += len(bullet(as_told(text, ends, text.files)).encode()) + 1
    return total


def undoing(view: View, memory: Memory) -> MemoryReviewed | None:
    """Return the review that takes back the latest pin or unpin made after a memory's signing."""
    if memory.status != "current" or not (seq := memory.signed_seq):
        return None
    where = "e.seq IN (SELECT seq FROM memory_reviews WHERE memory = ? AND seq > ?)"
    signing, standing = view.by_seq([seq])[seq].batch, list[MemoryAction]()
    for event in view.select(where, [memory.id, seq], limit=-1):
        assert isinstance(review := event.facts, MemoryReviewed)
        if event.batch != signing and review.action in ("pin", "unpin"):
            standing = standing[:-1] if review.undoes else [*standing, review.action]
    if not standing:
        return None
    return MemoryReviewed(memory.id, "unpin" if standing[-1] == "pin" else "pin", undoes=True)


def refuse_overfull(batch: Batch) -> None:
    """Refuse a batch that adds to what is pinned, if the result would not fit a package."""
    stored = Stored(batch.view.db)
    planned, before = _Planned(stored), stored.where("status = 'current' AND pinned")
    for event, _ in batch.events:
        evolve(planned, event)
    if not any(memory.pinned for memory in planned.changed.values()):
        return
    after = {memory.id: memory for memory in before} | planned.changed
    needed = _pinned_bytes(batch, list(after.values()))
    if needed > max(PINNED_BYTES_MAX, _pinned_bytes(batch, before)):
        raise Refused(
            "pins_full",
            f"Pinned memory would take {needed:,} bytes, and a package has room for "
            f"{PINNED_BYTES_MAX:,}. Nothing was changed. Shorten it, or unpin another memory with "
            "`aura review KEY unpin`.",
        )
