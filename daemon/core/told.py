"""Records the ids of the items that each conversation was told."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from aura.daemon.core.call import Call
from aura.daemon.ledger.projection import Projection
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_of
from aura.schema.memory import MemoryText
from aura.schema.package import PackageHanded, PackageTask

_COUNT = """INSERT INTO told_counts VALUES (?, 1, ?) ON CONFLICT DO UPDATE SET
    times = times + 1, uses = uses + excluded.uses"""


class Told(NamedTuple):
    """What a conversation holds since its last compaction."""

    ids: frozenset[str]
    # It has heard of all that was signed up to this event and time. None if it was told nothing.
    seq: int | None
    ms: int | None
    uses: tuple[str, ...]  # The items that were relevant to its prompts, the latest first.


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        assert isinstance(facts := event.facts, PackageHanded)
        db.executemany(_COUNT, [(id, id in facts.relevant) for id in facts.items])
        if not event.conversation or facts.occasion == "handoff":  # It holds no memory.
            continue
        if facts.occasion in ("start", "subagent"):
            db.execute("DELETE FROM told_records WHERE conversation = ?", [event.conversation])
        db.execute("INSERT INTO told_records VALUES (?, ?)", (event.conversation, event.seq))


TABLES = (
    Projection(
        name="told",
        version="1",
        tables=("told_records", "told_counts"),
        schema=(
            "CREATE TABLE told_records (conversation, seq, PRIMARY KEY (conversation, seq)) "
            "WITHOUT ROWID",
            "CREATE TABLE told_counts (id PRIMARY KEY, times, uses) WITHOUT ROWID",
            "CREATE INDEX told_uses ON told_counts (uses) WHERE uses > 0",
        ),
        apply=_apply,
        follows=(PackageHanded,),
    ),
)


def told_to(view: View, conversation: str) -> Told:
    packaged: set[str] = set()
    prompted: set[str] = set()
    uses: list[str] = []
    seq = ms = None
    where = "e.seq IN (SELECT seq FROM told_records WHERE conversation = ?)"
    for event in view.select(where, [conversation], limit=-1):
        assert isinstance(facts := event.facts, PackageHanded)
        if facts.occasion == "resume":  # Its package says that it replaces the earlier one.
            packaged.clear()
        for ids in (packaged, prompted):
            ids.difference_update(facts.withdrawn)
        (prompted if facts.occasion == "prompt" else packaged).update(facts.items)
        uses[:0] = facts.relevant
        # A later package need not hold all that is new, so only a prompt brings this forward.
        if seq is None or facts.occasion == "prompt":
            seq, ms = event.seq if facts.as_of is None else facts.as_of, event.recorded_ms
    return Told(frozenset(packaged | prompted), seq, ms, tuple(uses))


def latest(view: View, conversation: str, limit: int) -> list[tuple[Event, dict[str, str]]]:
    """Return a conversation's last records, each with the keys of the memories that it names."""
    where = "e.conversation = ? AND e.seq IN (SELECT seq FROM events WHERE type = ?)"
    values = (bytes.fromhex(conversation), PackageHanded.event_type)
    found = []
    for event in view.select(where, values, limit=limit, newest_first=True):
        assert isinstance(facts := event.facts, PackageHanded)
        named = view.by_id((*facts.items, *facts.withdrawn)).values()
        found.append((event, {e.id: e.body.key for e in named if isinstance(e.body, MemoryText)}))
    return found


def times_told(view: View, ids: Iterable[str]) -> dict[str, int]:
    sql = "SELECT id, times FROM told_counts WHERE id IN (SELECT value FROM json_each(?))"
    return dict(view.db.execute(sql, [json.dumps(list(ids))]))


def uses(view: View) -> dict[str, int]:
    """Return how often a prompt has called for each item, which a package alone does not show."""
    return dict(view.db.execute("SELECT id, uses FROM told_counts WHERE uses > 0"))


async def record(call: Call, session: str | None, facts: PackageHanded, task: str = "") -> None:
    conversation = conversation_of(session)
    with suppress(Refused):  # A full disk must not keep memory from a conversation.
        await call.write(
            lambda batch: batch.append(facts, PackageTask(task), conversation=conversation),
            repeated=lambda first: first,
        )
