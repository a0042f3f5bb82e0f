"""The full-text tables into which the index is divided, each for one range of events.

Deleting a row from FTS5 leaves its words in the file, and the only sure way to remove them is to
drop the table. Each part is small, so that after an erasure it can be built again in a moment.

Parts stand on two shelves. `WORK` has tool calls, their results and reasoning, which are most of
a ledger. `TALK` has the rest, so any amount of tool output leaves it just as quick to search.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from aura.daemon.features.index.documents import TRAIT_BITS, documents
from aura.daemon.features.index.words import TOKENIZER
from aura.daemon.ledger.projection import PART_PREFIX
from aura.daemon.ledger.storage import insert_rows
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured

TALK, WORK = 0, 1
EVENTS_PER_PART = {TALK: 32_768, WORK: 16_384}
# A search pays for each part, and an erasure for the size of one. So the first parts are smaller.
EVENTS_PER_PART_MIN = 4096
ROWS_PER_SEGMENT_MAX = 2048
EVENTS_PER_STEP = 500

# A part is stale from an erasure until its successor, filled up to `position`, takes its place.
SCHEMA = """CREATE TABLE search_words (
    shelf INTEGER, first_seq INTEGER, name TEXT NOT NULL, is_stale INTEGER NOT NULL DEFAULT 0,
    successor TEXT, position INTEGER, PRIMARY KEY (shelf, first_seq)
) WITHOUT ROWID"""

_THE_PART = "WHERE shelf = ? AND first_seq = ?"
_WORK_KINDS = ("tool_call", "tool_result", "reasoning")
_SHELF_OF_EVENT = f"""(e.type || '' = '{EntryCaptured.event_type}'
    AND json_extract(e.facts, '$.kind') IN {_WORK_KINDS})"""

Place = tuple[int, int]  # A part's shelf, and the first sequence number of its range.


def _size(shelf: int, seq: int) -> int:
    """Return the number of events in the range of the part to which an event belongs."""
    growing = max(EVENTS_PER_PART_MIN, (1 << seq.bit_length()) // 4)
    return min(growing, EVENTS_PER_PART[WORK]) if shelf == WORK else EVENTS_PER_PART[TALK]


def _place(event: Event) -> Place:
    is_work = isinstance(event.facts, EntryCaptured) and event.facts.kind in _WORK_KINDS
    shelf = WORK if is_work else TALK
    return shelf, event.seq - event.seq % _size(shelf, event.seq)


def _by_place(events: Sequence[Event]) -> Iterator[tuple[Place, list[tuple[int, str]]]]:
    for place, members in groupby(sorted(events, key=_place), _place):
        if rows := sorted(chain.from_iterable(map(documents, members))):
            yield place, rows


def _create(db: sqlite3.Connection) -> str:
    name = f"{PART_PREFIX}{os.urandom(6).hex()}"
    db.execute(
        f"""CREATE VIRTUAL TABLE {name} USING fts5(
            words, content='', detail=none, columnsize=0, tokenize='{TOKENIZER}')"""
    )
    db.execute(f"INSERT INTO {name} ({name}, rank) VALUES ('automerge', 8)")
    return name


def _name_at(db: sqlite3.Connection, place: Place) -> str | None:
    row = db.execute(f"SELECT name FROM search_words {_THE_PART}", place).fetchone()
    return row and str(row[0])


def _insert(db: sqlite3.Connection, name: str, rows: Sequence[tuple[int, str]]) -> None:
    """FTS5 writes a segment for each statement, so `insert_rows` would cost half as much again."""
    for start in range(0, len(rows), ROWS_PER_SEGMENT_MAX):
        some = rows[start : start + ROWS_PER_SEGMENT_MAX]
        size = 1 << (len(some) - 1).bit_length()  # Few sizes, for the cache of statements.
        db.execute(
            f"""INSERT OR FAIL INTO {name} (rowid, words)
            SELECT * FROM (VALUES {",".join(["(?,?)"] * size)}) WHERE column1 IS NOT NULL""",
            [*chain.from_iterable(some), *[None, None] * (size - len(some))],
        )


def _compact(db: sqlite3.Connection, name: str) -> None:
    """Merge a part's segments, so that looking up a word in it takes one seek."""
    db.execute(f"INSERT INTO {name} ({name}) VALUES ('optimize')")


def add(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for place, rows in _by_place(events):
        if not (name := _name_at(db, place)):
            newest = "SELECT name FROM search_words WHERE shelf = ? ORDER BY first_seq DESC LIMIT 1"
            for (full,) in db.execute(newest, place[:1]).fetchall():
                _compact(db, full)
            name = _create(db)
            db.execute("INSERT INTO search_words VALUES (?, ?, ?, 0, NULL, NULL)", (*place, name))
        _insert(db, name, rows)


def remove(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    """Take events out of the results at once, and leave the removal of their bytes to `scrub`."""
    for place, rows in _by_place(events):
        name = _name_at(db, place)
        insert_rows(db, f"{name} ({name}, rowid, words)", [("delete", *row) for row in rows])
        db.execute(f"UPDATE search_words SET is_stale = 1, successor = NULL {_THE_PART}", place)


def scrub(db: sqlite3.Connection) -> bool:
    """Take one step in replacing the stale parts, and return whether there was one to take."""
    stale = "SELECT shelf, first_seq, successor, position FROM search_words WHERE is_stale LIMIT 1"
    if not (row := db.execute(stale).fetchone()):
        return False
    shelf, first, successor, position = row
    if successor is None:
        successor, position = _create(db), first - 1
    events = View(db, personal=True).select(
        f"e.seq > ? AND e.seq < ? AND b.data IS NOT NULL AND {_SHELF_OF_EVENT} = ?",
        (position, first + _size(shelf, first), shelf),
        limit=EVENTS_PER_STEP,
    )
    _insert(db, successor, list(chain.from_iterable(map(documents, events))))
    if len(events) == EVENTS_PER_STEP:
        sql = f"UPDATE search_words SET successor = ?, position = ? {_THE_PART}"
        db.execute(sql, (successor, events[-1].seq, shelf, first))
    else:
        _compact(db, successor)
        sql = f"UPDATE search_words SET name = ?, is_stale = 0, successor = NULL {_THE_PART}"
        db.execute(sql, (successor, shelf, first))
    return True


def in_use(db: sqlite3.Connection) -> list[str]:
    rows = db.execute("SELECT name, successor FROM search_words").fetchall()
    return [name for row in rows for name in row if name]


def on_shelf(db: sqlite3.Connection, shelf: int) -> list[tuple[str, int, int]]:
    """Return each part's name and its lowest and highest row number, newest part first."""
    sql = "SELECT name, first_seq FROM search_words WHERE shelf = ? ORDER BY first_seq DESC"
    return [
        (name, first << TRAIT_BITS, (first + _size(shelf, first) << TRAIT_BITS) - 1)
        for name, first in db.execute(sql, [shelf]).fetchall()
    ]


def contents(db: sqlite3.Connection) -> Iterator[object]:
    """Yield each word of each part with its rows, for comparing the index with a replay."""
    for name, _, _ in (*on_shelf(db, TALK), *on_shelf(db, WORK)):
        listing = f"temp.words_of_{name}"
        db.execute(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {listing} USING fts5vocab(main, {name}, instance)"
        )
        yield from db.execute(
            f"SELECT CAST(term AS BLOB), group_concat(doc) FROM {listing} GROUP BY term"
        )
