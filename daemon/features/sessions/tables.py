"""Each conversation's totals, and each call paired with its latest result."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from aura.daemon.features.sessions.summary_cache import CACHE
from aura.daemon.ledger.projection import Projection
from aura.daemon.ledger.storage import insert_rows
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured, SessionBody, SessionDescribed, call_ref

# Tokens are summed by the quarter of an hour, since every time zone's days begin on one.
SLOT_MS = 900_000

_SCHEMA = (
    # `kept` counts the entries that are not erased. `reader` is the oldest one that made any.
    """CREATE TABLE sessions (
        conversation BLOB PRIMARY KEY, host TEXT NOT NULL, first_ms INTEGER NOT NULL,
        last_ms INTEGER NOT NULL, kept INTEGER NOT NULL, tokens_in INTEGER NOT NULL,
        tokens_out INTEGER NOT NULL, reader INTEGER NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX sessions_by_time ON sessions (last_ms)",
    """CREATE TABLE session_descriptions (
        conversation BLOB, seq INTEGER, PRIMARY KEY (conversation, seq)
    ) WITHOUT ROWID""",
    "CREATE TABLE session_parents (conversation BLOB PRIMARY KEY, parent BLOB) WITHOUT ROWID",
    "CREATE INDEX session_children ON session_parents (parent)",
    """CREATE TABLE session_calls (
        conversation BLOB, call BLOB, seq INTEGER, result BLOB, failed INTEGER NOT NULL,
        PRIMARY KEY (conversation, call, seq)
    ) WITHOUT ROWID""",
    "CREATE INDEX session_failures ON session_calls (seq) WHERE failed",
    # The current reading of each prompt. `place` is where it stands among the events.
    """CREATE TABLE session_prompts (
        id BLOB PRIMARY KEY, conversation BLOB, place INTEGER, seq INTEGER, withdrawn INTEGER,
        occurred_ms INTEGER
    ) WITHOUT ROWID""",
    "CREATE INDEX session_prompts_in_order ON session_prompts (conversation, place, seq)",
    """CREATE TABLE session_late_entries (
        conversation BLOB, place INTEGER, seq INTEGER, PRIMARY KEY (conversation, place, seq)
    ) WITHOUT ROWID""",
    # `model` is a reference, or empty if it is unknown. `input` leaves out the cached tokens.
    """CREATE TABLE session_tokens (
        slot_ms INTEGER, conversation BLOB, model TEXT, input INTEGER, output INTEGER,
        cache_read INTEGER, cache_write INTEGER, PRIMARY KEY (slot_ms, conversation, model)
    ) WITHOUT ROWID""",
    # The events that have a model's name, which is text and so is not kept here.
    """CREATE TABLE session_models (
        model TEXT, seq INTEGER, PRIMARY KEY (model, seq)
    ) WITHOUT ROWID""",
)
_ADD_TOKENS = """
    INSERT INTO session_tokens VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        input = input + excluded.input, output = output + excluded.output,
        cache_read = cache_read + excluded.cache_read,
        cache_write = cache_write + excluded.cache_write"""
_ADD_TOTALS = """
    INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        first_ms = min(first_ms, excluded.first_ms), last_ms = max(last_ms, excluded.last_ms),
        kept = kept + excluded.kept, tokens_in = tokens_in + excluded.tokens_in,
        tokens_out = tokens_out + excluded.tokens_out,
        reader = min(reader, excluded.reader)"""
_ANSWER_EARLIER_CALL = """
    UPDATE session_calls SET result = ?3, failed = ?4 WHERE conversation = ?1 AND call = ?2
    AND seq = (SELECT max(seq) FROM session_calls WHERE conversation = ?1 AND call = ?2)"""

_Entries = list[tuple[Event, EntryCaptured]]


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for conversation, run in groupby(events, lambda event: event.conversation):
        key = bytes.fromhex(conversation or "")
        entries: _Entries = []
        for event in run:
            if isinstance(event.facts, EntryCaptured):
                entries.append((event, event.facts))
            elif isinstance(event.facts, SessionDescribed):
                db.execute("INSERT INTO session_descriptions VALUES (?, ?)", (key, event.seq))
                if parent := event.facts.parent:
                    link = key, bytes.fromhex(parent)
                    db.execute("INSERT OR IGNORE INTO session_parents VALUES (?, ?)", link)
        if entries:
            _add_totals(db, key, entries)
            _pair(db, key, entries)
            _place(db, key, entries)
            _add_tokens(db, key, entries)
    db.executemany("INSERT INTO session_models VALUES (?, ?)", _models(events))


def model_named_by(event: Event) -> str:
    if isinstance(event.body, SessionBody):
        return event.body.model
    is_usage = isinstance(event.facts, EntryCaptured) and event.facts.kind == "usage"
    return event.body.label if is_usage and isinstance(event.body, EntryBody) else ""


def _models(events: Sequence[Event]) -> list[tuple[str, int]]:
    return [(call_ref(name), event.seq) for event in events if (name := model_named_by(event))]


def _place(db: sqlite3.Connection, key: bytes, entries: _Entries) -> None:
    for event, facts in entries:
        if facts.place:
            late = key, facts.place, event.seq
            db.execute("INSERT INTO session_late_entries VALUES (?, ?, ?)", late)
        if facts.supersedes:
            older = bytes.fromhex(facts.supersedes)
            db.execute("DELETE FROM session_prompts WHERE id = ?", [older])
        if facts.kind == "prompt":
            row = bytes.fromhex(event.id), key, facts.place or event.seq, event.seq, facts.withdrawn
            db.execute(
                "INSERT INTO session_prompts VALUES (?, ?, ?, ?, ?, ?)", (*row, event.occurred_ms)
            )


def _add_tokens(db: sqlite3.Connection, key: bytes, entries: _Entries) -> None:
    sums: defaultdict[tuple[int, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for event, facts in entries:
        if (facts.tokens_in or facts.tokens_out or facts.recounted) and not facts.supersedes:
            slot = event.occurred_ms // SLOT_MS * SLOT_MS
            moved_in, moved_out = facts.recounted or (0, 0)
            row = sums[slot, facts.model or ""]
            row[0] += facts.tokens_in + moved_in - facts.cache_read - facts.cache_write
            row[1] += facts.tokens_out + moved_out
            row[2] += facts.cache_read
            row[3] += facts.cache_write
            if facts.recounted:
                sums[slot, ""][0] -= moved_in
                sums[slot, ""][1] -= moved_out
    db.executemany(_ADD_TOKENS, [(slot, key, model, *row) for (slot, model), row in sums.items()])


def _add_totals(db: sqlite3.Connection, key: bytes, entries: _Entries) -> None:
    times = [event.occurred_ms for event, _ in entries]
    first_readings = [facts for _, facts in entries if not facts.supersedes]
    totals = (
        min(times),
        max(times),
        sum(event.body is not None for event, _ in entries),
        sum(facts.tokens_in for facts in first_readings),
        sum(facts.tokens_out for facts in first_readings),
        min(facts.reader for _, facts in entries),
    )
    db.execute(_ADD_TOTALS, (key, entries[0][1].host, *totals))


def _pair(db: sqlite3.Connection, key: bytes, entries: _Entries) -> None:
    rows: defaultdict[str, list[list[Any]]] = defaultdict(list)
    corrections = []
    for event, facts in entries:
        if facts.call is None:
            continue
        answer = [bytes.fromhex(event.id), facts.failed]
        if facts.supersedes:
            corrections.append((*answer, key, bytes.fromhex(facts.supersedes)))
        elif facts.kind == "tool_call":
            rows[facts.call].append([key, bytes.fromhex(facts.call), event.seq, None, False])
        elif facts.call in rows:
            rows[facts.call][-1][3:] = answer
        else:
            db.execute(_ANSWER_EARLIER_CALL, (key, bytes.fromhex(facts.call), *answer))
        if facts.child:
            # The call knows its parent exactly, where the child's log may give a shared id.
            link = bytes.fromhex(facts.child), key
            db.execute("INSERT OR REPLACE INTO session_parents VALUES (?, ?)", link)
    insert_rows(db, "session_calls", [row for calls in rows.values() for row in calls])
    db.executemany(
        "UPDATE session_calls SET result = ?, failed = ? WHERE conversation = ? AND result = ?",
        corrections,
    )


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    erased = Counter(e.conversation or "" for e in events if isinstance(e.facts, EntryCaptured))
    db.executemany(
        "UPDATE sessions SET kept = kept - ? WHERE conversation = ?",
        [(number, bytes.fromhex(conversation)) for conversation, number in erased.items()],
    )
    db.executemany("DELETE FROM session_models WHERE model = ? AND seq = ?", _models(events))


TABLES = (
    CACHE,
    Projection(
        name="sessions",
        version="3",
        tables=(
            *("sessions", "session_descriptions", "session_parents", "session_calls"),
            *("session_prompts", "session_late_entries", "session_tokens", "session_models"),
        ),
        schema=_SCHEMA,
        apply=_apply,
        erase=_erase,
        follows=(EntryCaptured, SessionDescribed),
    ),
)
