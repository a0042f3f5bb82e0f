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
from aura.schema.sessions import EntryCaptured, SessionDescribed

_SCHEMA = (
    # `kept` counts the entries that are not erased.
    """CREATE TABLE sessions (
        conversation BLOB PRIMARY KEY, host TEXT NOT NULL, first_ms INTEGER NOT NULL,
        last_ms INTEGER NOT NULL, kept INTEGER NOT NULL, tokens_in INTEGER NOT NULL,
        tokens_out INTEGER NOT NULL, first_prompt INTEGER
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
)
_ADD_TOTALS = """
    INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        first_ms = min(first_ms, excluded.first_ms), last_ms = max(last_ms, excluded.last_ms),
        kept = kept + excluded.kept, tokens_in = tokens_in + excluded.tokens_in,
        tokens_out = tokens_out + excluded.tokens_out,
        first_prompt = coalesce(first_prompt, excluded.first_prompt)"""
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


def _add_totals(db: sqlite3.Connection, key: bytes, entries: _Entries) -> None:
    times = [event.occurred_ms for event, _ in entries]
    first_readings = [facts for _, facts in entries if not facts.supersedes]
    totals = (
        min(times),
        max(times),
        sum(event.body is not None for event, _ in entries),
        sum(facts.tokens_in for facts in first_readings),
        sum(facts.tokens_out for facts in first_readings),
        next((event.seq for event, facts in entries if facts.kind == "prompt"), None),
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


TABLES = (
    CACHE,
    Projection(
        name="sessions",
        version="1",
        tables=("sessions", "session_descriptions", "session_parents", "session_calls"),
        schema=_SCHEMA,
        apply=_apply,
        erase=_erase,
        follows=(EntryCaptured, SessionDescribed),
    ),
)
