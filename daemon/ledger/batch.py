"""What a decider is given: the ledger's state, and a place to put the events it decides on."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aura.daemon.ledger.chain import Head, link_hash
from aura.daemon.ledger.checkpoint import Erased
from aura.daemon.ledger.codec import Draft, draft, encode_body
from aura.daemon.ledger.projection import Tables, apply_all
from aura.daemon.ledger.redact import masked, refuse_secrets
from aura.daemon.ledger.storage import insert_rows, set_meta
from aura.daemon.ledger.view import View
from aura.schema.events import Actor, Audience, B, Body, Channel, Event, Facts
from aura.schema.ledger import BodiesErased

IDS_PER_ERASURE_MAX = 1000
SCRUB_DUE = "scrub_due"


class Author(NamedTuple):
    actor: Actor
    channel: Channel


class Commit:
    """The events of several batches that share one transaction, and so one sync.

    Events wait in memory until a later batch reads, so that most commits need only one
    statement for each table, and a batch that fails needs no savepoint.
    """

    def __init__(self, db: sqlite3.Connection, tables: Tables, head: Head) -> None:
        self.db = db
        self.tables = tables
        self.head = head
        self.erased: Erased = {}
        self.waiting: list[tuple[Event, Draft]] = []
        self.waiting_origins: set[bytes | None] = set()
        self.failure: BaseException | None = None

    def accept(self, batch: "Batch") -> None:
        self.waiting += batch.events
        self.waiting_origins.update(sealed.origin for _, sealed in batch.events)
        for sql, parameters in batch.statements:
            self.db.execute(sql, parameters)

    def flush(self) -> None:
        waiting, self.waiting, self.waiting_origins = self.waiting, [], set()
        try:
            if waiting:
                self._store(waiting)
        except BaseException as error:
            self.failure = error  # It may surface inside a decider, but it dooms them all.
            raise

    def _store(self, waiting: list[tuple[Event, Draft]]) -> None:
        rows, previous = [], self.head.hash
        for event, sealed in waiting:
            header = (
                event.seq,
                bytes.fromhex(event.id),
                event.facts.event_type,
                event.facts.event_version,
                event.recorded_ms,
                event.occurred_ms,
                event.actor,
                event.channel,
                event.audience,
                bytes.fromhex(event.conversation) if event.conversation else None,
                sealed.origin,
                event.batch,
                sealed.facts_json,
                sealed.body_hash,
            )
            previous = link_hash(previous, header)
            rows.append((*header, previous))
        insert_rows(self.db, "events", rows)
        insert_rows(self.db, "bodies", [(e.seq, sealed.salt, sealed.data) for e, sealed in waiting])
        events = [event for event, _ in waiting]
        apply_all(self.db, self.tables.projections, events)
        for event in events:
            if isinstance(event.facts, BodiesErased):
                self._erase(event.facts.events)
        self.head = Head(self.head.ledger, events[-1].seq, previous)

    def _erase(self, ids: Sequence[str]) -> None:
        events = [e for e in View(self.db, personal=True).by_id(ids).values() if e.body]
        for projection in self.tables.projections:
            projection.erase(self.db, projection.followed(events))
        for tables in self.tables.operational:
            tables.erase(self.db, events)
        # A DELETE would rebalance pages, which can leave stray copies of neighbouring bodies
        # in their unused space, out of reach of a later erasure. Shrinking a row moves nothing.
        self.db.executemany(
            "UPDATE bodies SET salt = NULL, data = NULL WHERE seq = ?", [(e.seq,) for e in events]
        )
        set_meta(self.db, SCRUB_DUE, "1")
        self.erased |= View(self.db, personal=True).origins_of(ids)


class Batch:
    """One decider's events. All of them commit, or none if it raises.

    Reads show every earlier batch, but not this one's own events.
    """

    def __init__(self, commit: Commit, author: Author, now_ms: int) -> None:
        self._commit = commit
        self._first_seq = commit.head.seq + len(commit.waiting) + 1
        # Ids start with the time and count up from a random point, which keeps the index
        # of ids compact and rules out a collision within a batch.
        self._first_id = now_ms << 48 | int.from_bytes(os.urandom(6)) >> 1
        self.author = author
        self.now_ms = now_ms
        self.events: list[tuple[Event, Draft]] = []
        self.statements: list[tuple[str, Sequence[object]]] = []
        # The origin key and request digest that the first appended event will carry.
        self.idempotency: tuple[bytes, str] | None = None

    @property
    def view(self) -> View:
        self._commit.flush()
        return View(self._commit.db, personal=self.author.actor != "agent")

    @property
    def next_id(self) -> str:
        """The id that the next event will get, so that a rule can refer to it."""
        return f"{self._first_id + len(self.events):024x}"

    def origins(self, origins: Sequence[bytes]) -> dict[bytes, int]:
        """Do what `view.origins` does, without making earlier batches write out first."""
        if not self._commit.waiting_origins.isdisjoint(origins):
            self._commit.flush()
        return View(self._commit.db, personal=True).origins(origins)

    def as_stored(self, body: B, earlier: Body | None = None) -> B:
        """Return a body as `append` would store it, so that it can be compared with others.

        A person's words are never rewritten, and are refused if they surely hold a secret.
        Anyone else's are masked, apart from fields that are carried over from an `earlier` body.
        """
        encoded = encode_body(body)
        if self.author.actor == "person" and not body.is_captured:
            refuse_secrets(body)
            return body
        safe = masked(body, encoded)
        for field in body.__struct_fields__ if earlier and safe is not body else ():
            if getattr(body, field) == getattr(earlier, field):
                setattr(safe, field, getattr(body, field))
        return safe

    def append(
        self,
        facts: Facts,
        body: Body | None = None,
        *,
        occurred_ms: int | None = None,
        conversation: str | None = None,
        audience: Audience = "shared",
        earlier: Body | None = None,
    ) -> Event:
        origin = None
        body = self.as_stored(body or Body(), earlier)
        if self.idempotency and not self.events:
            origin, body.request = self.idempotency
        return self.add(
            draft(
                facts,
                body,
                occurred_ms=occurred_ms,
                conversation=conversation,
                origin=origin,
                audience=audience,
                is_screened=True,
            )
        )

    def add(self, sealed: Draft) -> Event:
        """Append a draft. Checking its origin key first, with `origins`, is the caller's job."""
        position = len(self.events)
        event = Event(
            self._first_seq + position,
            self.next_id,
            self.now_ms,
            self.now_ms if sealed.occurred_ms is None else sealed.occurred_ms,
            self.author.actor,
            self.author.channel,
            sealed.audience,
            sealed.conversation,
            self._first_seq,
            sealed.facts,
            sealed.body,
        )
        self.events.append((event, sealed))
        return event

    def erase(self, ids: Iterable[str]) -> int:
        """Erase those of these events that still have a body, and return their number."""
        present = [id for id, event in self.view.by_id(ids).items() if event.body]
        for start in range(0, len(present), IDS_PER_ERASURE_MAX):
            self.append(BodiesErased(tuple(present[start : start + IDS_PER_ERASURE_MAX])))
        return len(present)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        """Change an operational table, in the same commit as this batch's events."""
        self.statements.append((sql, parameters))
