"""A session in parts of bounded size. A part that is being watched is folded only where it grew."""

import asyncio
import threading
import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.folding import Turn, fold, refold
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.ledger import BodiesErased

ENTRIES_PER_PART = 20_000
PARTS_KEPT_MAX = 3
KEPT_SECONDS = 60


class _Folded(NamedTuple):
    events: list[Event]
    turns: list[Turn]
    used_at: float


# By the part's first event and the ledger's last erasure, so that erased text is never served.
# The key also changes with each correction, which alters turns that are already folded.
_kept: dict[tuple[str, ...], _Folded] = {}
_lock = threading.Lock()


def drop_unused() -> None:
    with _lock:
        for key in [
            k for k, part in _kept.items() if time.monotonic() - part.used_at >= KEPT_SECONDS
        ]:
            del _kept[key]


def drop_later() -> None:
    asyncio.get_running_loop().call_later(KEPT_SECONDS + 1, drop_unused)


class Parts:
    def __init__(self, view: View, session: Session) -> None:
        self.session, self._view, self._id = session, view, session.id
        self._seqs = queries.entry_seqs(view, session.id)
        self.count = -(-len(self._seqs) // ENTRIES_PER_PART)

    def holding(self, seq: int) -> int:
        return min(bisect_left(self._seqs, seq) // ENTRIES_PER_PART, self.count - 1)

    def call_of(self, result: Event) -> Event:
        """A result is shown with its call, which may be in the part before."""
        where = "e.seq = (SELECT seq FROM session_calls WHERE conversation = ? AND result = ?)"
        found = self._view.select(where, (bytes.fromhex(self._id), bytes.fromhex(result.id)))
        return found[0] if found else result

    def whole(self) -> list[Turn]:
        return fold(queries.entries(self._view, self._id, 0, self._seqs[-1], len(self._seqs)))

    def every_turn(self) -> Iterator[Turn]:
        for part in range(self.count):
            yield from self.turns(part, displaces=False)

    def turns(self, part: int, displaces: bool = True) -> list[Turn]:
        view, seqs = self._view, self._seqs[part * ENTRIES_PER_PART :][:ENTRIES_PER_PART]
        erasure = view.select("e.type = ?", [BodiesErased.event_type], limit=1, newest_first=True)
        key = tuple(event.id for event in (*view.by_seq(seqs[:1]).values(), *erasure))
        key += (str(queries.count_late(view, self._id)),)
        events, turns, _ = _kept.get(key) or ([], [], 0)
        if events and not view.find(events[-1].id):  # A backup was restored.
            events, turns = [], []
        after = events[-1].seq if events else seqs[0] - 1
        added = queries.entries(view, self._id, after + 1, seqs[-1], ENTRIES_PER_PART)
        if part < self.count - 1:
            added += self._late_results(seqs, max(after, seqs[-1]))
        if added:
            events = events + added
            turns = refold(turns, events, after)
        with _lock:
            if _kept.pop(key, None) or displaces or len(_kept) < PARTS_KEPT_MAX:
                _kept[key] = _Folded(events, turns, time.monotonic())
            if len(_kept) > PARTS_KEPT_MAX:
                del _kept[next(iter(_kept))]
        return turns

    def _late_results(self, seqs: list[int], after: int) -> list[Event]:
        """Return the results that a part's calls got only in a later part."""
        where = """e.id IN (SELECT result FROM session_calls
            WHERE conversation = ? AND seq BETWEEN ? AND ?) AND +e.seq > ?"""
        return self._view.select(where, (bytes.fromhex(self._id), seqs[0], seqs[-1], after))
