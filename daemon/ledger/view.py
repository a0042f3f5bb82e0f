"""Reading events from one consistent snapshot of a ledger."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from aura.daemon.ledger.codec import HEADER_SELECT, decode_event
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.ledger import BodiesWithheld

EVENTS_PER_PAGE = 1000

_EVENT_ID = re.compile(r"[0-9a-f]{24}")
_WITH_BODIES = f"SELECT {HEADER_SELECT}, b.data FROM events e LEFT JOIN bodies b USING (seq)"


def as_event_id(text: str) -> str | None:
    """Return an id as Aura writes it, or None if the text is not an event id."""
    id = text.strip().lower()
    return id if _EVENT_ID.fullmatch(id) else None


class View:
    """Events, through the methods, and projections, through `db`.

    Unless `personal` is set, the methods act as if personal events did not exist, and as if the
    withheld ones were erased.
    """

    def __init__(self, db: sqlite3.Connection, *, personal: bool) -> None:
        self.db = db
        self.personal = personal
        self._audience = "1" if personal else "e.audience = 'shared'"

    @cached_property
    def withheld(self) -> frozenset[str]:
        """It needs no projection, so it also holds while those are rebuilt."""
        sql = f"{_WITH_BODIES} WHERE e.type = ? ORDER BY e.seq DESC LIMIT 1"
        rows = self.db.execute(sql, [BodiesWithheld.event_type]).fetchall()
        return frozenset(getattr(decode_event(rows[0]).facts, "events", ()) if rows else ())

    def last_seq(self) -> int:
        return self.db.execute("SELECT max(seq) FROM events").fetchone()[0] or 0

    def has_table(self, name: str) -> bool:
        """A projection's tables are absent while it is rebuilt after an upgrade."""
        sql = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
        return bool(self.db.execute(sql, [name]).fetchone())

    def select(
        self,
        where: str,
        parameters: Sequence[object] = (),
        *,
        limit: int = EVENTS_PER_PAGE,
        newest_first: bool = False,
    ) -> list[Event]:
        """Return events in ledger order. `where` is SQL over `events e` and `bodies b`."""
        order = "DESC" if newest_first else "ASC"
        sql = f"{_WITH_BODIES} WHERE {self._audience} AND ({where}) ORDER BY e.seq {order} LIMIT ?"
        events = list(map(decode_event, self.db.execute(sql, (*parameters, limit)).fetchall()))
        for event in events if events and not self.personal and self.withheld else ():
            if event.id in self.withheld:
                event.body = None
        return events

    def pages(
        self, where: str = "1", parameters: Sequence[object] = (), *, after: int = 0
    ) -> Iterator[list[Event]]:
        """Yield every matching event past a sequence number, a bounded page at a time."""
        while page := self.select(f"({where}) AND e.seq > ?", (*parameters, after)):
            yield page
            after = page[-1].seq

    def every(
        self, where: str, parameters: Sequence[object] = (), *, after: int = 0
    ) -> Iterator[Event]:
        return chain.from_iterable(self.pages(where, parameters, after=after))

    def find(self, id: str) -> Event | None:
        return next(iter(self.by_id([id]).values()), None)

    def get(self, id: str) -> Event:
        event = self.find(id)
        if event is None:
            raise Refused(
                "not_found",
                f"No event has the id {id[:80]!r} here. Find ids with `aura search` or "
                "`aura log`, and check --workspace.",
            )
        return event

    def by_id(self, ids: Iterable[str]) -> dict[str, Event]:
        keys = [bytes.fromhex(id) for id in map(as_event_id, ids) if id]
        return {event.id: event for event in self._among("e.id", keys)}

    def by_seq(self, seqs: Iterable[int]) -> dict[int, Event]:
        return {event.seq: event for event in self._among("e.seq", list(seqs))}

    def origins(self, origins: Sequence[bytes]) -> dict[bytes, int]:
        """Return the sequence number of the newest event under each origin key that has one."""
        found: dict[bytes, int] = {}
        for marks, keys in _in_pages(origins):
            sql = f"SELECT origin, max(seq) FROM events WHERE origin IN ({marks}) GROUP BY origin"
            found.update(self.db.execute(sql, keys))
        return found

    def origins_of(self, ids: Iterable[str]) -> dict[str, bytes | None]:
        """Return the origin key of each of these events that is here."""
        found: dict[str, bytes | None] = {}
        for marks, keys in _in_pages([bytes.fromhex(id) for id in map(as_event_id, ids) if id]):
            sql = f"SELECT lower(hex(id)), origin FROM events WHERE id IN ({marks})"
            found.update(self.db.execute(sql, keys))
        return found

    def _among(self, column: str, values: Sequence[object]) -> Iterator[Event]:
        for marks, keys in _in_pages(values):
            yield from self.select(f"{column} IN ({marks})", keys)


def _in_pages(values: Sequence[object]) -> Iterator[tuple[str, Sequence[object]]]:
    for start in range(0, len(values), EVENTS_PER_PAGE):
        page = values[start : start + EVENTS_PER_PAGE]
        yield ",".join("?" * len(page)), page
