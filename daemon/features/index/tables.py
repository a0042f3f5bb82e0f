"""The search index. It keeps which events hold a word, and neither positions nor text."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from aura.daemon.features.index import words
from aura.daemon.features.index.documents import document
from aura.daemon.ledger.projection import Projection
from aura.daemon.ledger.storage import insert_rows
from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured

SPAN_BITS = 8  # Times are summarised for each 256 events, to turn a period into ranges of them.
ROWS_PER_SEGMENT_MAX = 2048

_SCHEMA = (
    f"""CREATE VIRTUAL TABLE search_words USING fts5(
        words, content='', detail=none, columnsize=0, tokenize='{words.TOKENIZER}'
    )""",
    "CREATE VIRTUAL TABLE search_postings USING fts5vocab(search_words, instance)",
    "CREATE TABLE search_spans (span INTEGER PRIMARY KEY, first_ms INTEGER, last_ms INTEGER)",
    "CREATE TABLE search_superseded (id TEXT PRIMARY KEY) WITHOUT ROWID",
)
_WIDEN_SPAN = """INSERT INTO search_spans VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET
    first_ms = min(first_ms, excluded.first_ms), last_ms = max(last_ms, excluded.last_ms)"""


def _documents(events: Sequence[Event]) -> list[tuple[int, str]]:
    return list(filter(None, map(document, events)))


def _index(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    """FTS5 writes a segment for each statement, so `insert_rows` would cost half as much again."""
    rows = _documents(events)
    for start in range(0, len(rows), ROWS_PER_SEGMENT_MAX):
        part = rows[start : start + ROWS_PER_SEGMENT_MAX]
        size = 1 << (len(part) - 1).bit_length()  # Few sizes, for the cache of statements.
        db.execute(
            f"""INSERT OR FAIL INTO search_words (rowid, words)
            SELECT * FROM (VALUES {",".join(["(?,?)"] * size)}) WHERE column1 IS NOT NULL""",
            [*chain.from_iterable(part), *[None, None] * (size - len(part))],
        )


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for span, members in groupby(events, lambda event: event.seq >> SPAN_BITS):
        times = [event.occurred_ms for event in members]
        db.execute(_WIDEN_SPAN, (span, min(times), max(times)))
    for event in events:
        if isinstance(event.facts, EntryCaptured) and (older := event.facts.supersedes):
            db.execute("INSERT OR IGNORE INTO search_superseded VALUES (?)", (older,))
    _index(db, events)


def _erase(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    rows = [("delete", *each) for each in sorted(_documents(events))]
    insert_rows(db, "search_words (search_words, rowid, words)", rows)


def _contents(db: sqlite3.Connection) -> Iterator[object]:
    yield from db.execute(
        "SELECT CAST(term AS BLOB), group_concat(doc) FROM search_postings GROUP BY term"
    )
    yield from db.execute("SELECT * FROM search_spans ORDER BY span")
    yield from db.execute("SELECT * FROM search_superseded ORDER BY id")


TABLES = (
    Projection(
        name="search",
        version=f"3, words {words.VERSION}",
        tables=("search_postings", "search_words", "search_spans", "search_superseded"),
        schema=_SCHEMA,
        apply=_apply,
        erase=_erase,
        contents=_contents,
        keeps_text=True,
    ),
)
