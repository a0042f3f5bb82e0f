"""Reads versions, trust and positions from a ledger."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct, json

from aura.daemon.features.sync import format
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import MemoryProposed, MemoryReviewed, MemoryText
from aura.schema.sync import Named, VersionRecorded
from aura.schema.taste import TasteProposed, TasteReviewed, TasteText

REVIEWS_PER_STEP = 100

Words = format.Memory | format.Taste


class Decision(NamedTuple):
    name: str
    trusted: bool


class Position(Struct):
    """What of a machine's ref this ledger holds."""

    tip: str = ""
    pages: list[str] = []
    # Only for this machine's own ref: how many records it has, and what else it was made from.
    records: int = 0
    basis: str = ""


def _named(view: View, sql: str) -> dict[str, tuple[str, bool]]:
    rows = view.db.execute(sql).fetchall()
    events = view.by_seq(seq for _, seq, _ in rows)
    return {id: ((events[seq].body_as(Named) or Named()).name, bool(on)) for id, seq, on in rows}


def decisions(view: View) -> dict[str, Decision]:
    found = _named(view, "SELECT * FROM sync_trust ORDER BY seq")
    return {id: Decision(name or id[:8], trusted) for id, (name, trusted) in found.items()}


def kept_local(view: View) -> dict[str, str]:
    """Return the name of each stem that is kept local."""
    found = _named(view, "SELECT * FROM sync_local WHERE local ORDER BY seq")
    return {stem: name for stem, (name, _) in found.items()}


def agreed_at(view: View, machine: str, stem: str) -> int:
    """Return the number of the event at which the person last agreed that a stem may leave."""
    sql = """
        SELECT max(seq, coalesce((SELECT seq FROM sync_local WHERE stem = ?), 0))
        FROM sync_trust WHERE machine = ?"""
    row = view.db.execute(sql, [stem, machine]).fetchone()
    return int(row[0]) if row else view.last_seq() + 1


def positions(view: View) -> dict[str, Position]:
    rows = view.db.execute("SELECT * FROM sync_read")
    return {machine: json.decode(stored, type=Position) for machine, stored in rows}


def set_position(batch: Batch, machine: str, position: Position) -> None:
    batch.execute("REPLACE INTO sync_read VALUES (?, ?)", (machine, json.encode(position)))


def start_over(batch: Batch) -> None:
    """Have the next sync look at everything again, here and on the remote."""
    batch.execute("DELETE FROM sync_read")
    batch.execute("DELETE FROM sync_cursor")


def records(view: View, condition: str, *parameters: object) -> list[Event]:
    where = f"e.seq IN (SELECT seq FROM sync_records WHERE {condition})"
    return view.select(where, parameters, limit=-1)


def count_records(view: View, machine: str) -> int:
    sql = "SELECT coalesce(max(number) + 1, 0) FROM sync_records WHERE machine = ?"
    return int(view.db.execute(sql, [machine]).fetchone()[0])


def known(view: View, ids: Iterable[str]) -> set[str]:
    sql = "SELECT id FROM sync_records WHERE id IN (SELECT value FROM json_each(?))"
    return {id for (id,) in view.db.execute(sql, [json.encode(list(ids)).decode()])}


def topic_of_wording(view: View, id: str) -> str | None:
    row = view.db.execute("SELECT topic FROM sync_records WHERE wording = ?", [id]).fetchone()
    return str(row[0]) if row else None


def first_with(view: View, wording: str | None) -> str | None:
    sql = "SELECT id FROM sync_records WHERE wording = ? ORDER BY seq LIMIT 1"
    return next((id for (id,) in view.db.execute(sql, [wording]).fetchall()), None)


def new_reviews(view: View, *, after: int | None = None) -> list[Event]:
    """Return the next reviews that were made here, and that sync has not looked at."""
    if after is None:
        after = view.db.execute("SELECT coalesce(max(seq), 0) FROM sync_cursor").fetchone()[0]
    where = "e.type = ? AND e.seq > ? AND +e.actor != 'aura'"
    found = [
        event
        for kind in (MemoryReviewed, TasteReviewed)
        for event in view.select(where, (kind.event_type, after), limit=REVIEWS_PER_STEP)
    ]
    return sorted(found, key=lambda event: event.seq)[:REVIEWS_PER_STEP]


def version_of(event: Event) -> VersionRecorded:
    assert isinstance(event.facts, VersionRecorded)
    return event.facts


def words_of(event: Event | None) -> Words | None:
    """Return the part of a wording that travels, which has none of its evidence."""
    if event is None:
        return None
    facts, body = event.facts, event.body
    if isinstance(facts, MemoryProposed) and isinstance(body, MemoryText):
        texts = (body.key, body.text, body.reason, body.next_step, body.branch, body.files)
        dates = (facts.valid_from_ms, facts.valid_to_ms)
        return format.Memory(*texts, *dates, facts.author or event.actor)
    if isinstance(facts, TasteProposed) and isinstance(body, TasteText):
        return format.Taste(body.attitude, body.example, body.avoid, body.reason, facts.track)
    return None
