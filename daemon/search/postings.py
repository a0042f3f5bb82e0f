"""Which events hold each term, read within bounds however large the ledger is."""

import sqlite3
from collections.abc import Sequence
from math import log

from msgspec import Struct, json

from aura.daemon.search.documents import JUDGED, TRAIT_BITS, TRAIT_MASK
from aura.daemon.search.query import Term
from aura.daemon.search.tables import SPAN_BITS

ROWS_PER_TERM_MAX = 2000
ROWS_PER_QUERY_MAX = 16_000
ALL_TIME = (-(2**63), 2**63 - 1)

_NUMBERS = json.Decoder(list[int])
_NEWEST = """SELECT json_group_array(number) FROM (
    SELECT rowid AS number FROM search_words WHERE search_words MATCH ? AND rowid BETWEEN ? AND ?
    {} ORDER BY rowid DESC LIMIT ?)"""
_IN_PERIOD = f"""AND (SELECT occurred_ms FROM events WHERE seq = search_words.rowid >> {TRAIT_BITS})
    BETWEEN ? AND ?"""


class Filters(Struct, frozen=True):
    required: tuple[str, ...] = ()  # FTS5 expressions.
    excluded: tuple[str, ...] = ()
    period_ms: tuple[int, int] = ALL_TIME


class Postings(Struct):
    rows: list[int]
    rarity: float
    weight: float


class Index:
    """The rows of the index that pass some filters."""

    def __init__(self, db: sqlite3.Connection, last_seq: int, filters: Filters) -> None:
        self._db = db
        self._period = filters.period_ms
        self._narrowing = "".join(
            [f" AND {each}" for each in filters.required]
            + [f" NOT {each}" for each in filters.excluded]
        )
        # First and last sequence number, and whether every event between is in the period.
        self._ranges = [(0, last_seq, True)] if self._period == ALL_TIME else self._in_period()
        self.size = last_seq

    def _in_period(self) -> list[tuple[int, int, bool]]:
        ranges: list[tuple[int, int, bool]] = []
        for span, inside in self._db.execute(
            """SELECT span, first_ms >= ?1 AND last_ms <= ?2 FROM search_spans
            WHERE last_ms >= ?1 AND first_ms <= ?2 ORDER BY span DESC""",
            self._period,
        ).fetchall():
            first, last = span << SPAN_BITS, (span + 1 << SPAN_BITS) - 1
            if ranges and ranges[-1][0] == last + 1 and ranges[-1][2] == inside:
                last = ranges.pop()[1]
            ranges.append((first, last, inside))
        return ranges

    def newest(self, expression: str, limit: int, *, below: int = 2**62) -> list[int]:
        """Return the numbers of the newest rows that match, newest first."""
        rows: list[int] = []
        match = f"({expression}){self._narrowing}"
        for first, last, inside in self._ranges:
            bounds = (first << TRAIT_BITS, min(below - 1, last << TRAIT_BITS | TRAIT_MASK))
            if len(rows) < limit and bounds[0] <= bounds[1]:
                sql, period = ("", ()) if inside else (_IN_PERIOD, self._period)
                found = self._db.execute(
                    _NEWEST.format(sql), (match, *bounds, *period, limit - len(rows))
                )
                rows += _NUMBERS.decode(found.fetchone()[0])
        return rows

    def postings(self, terms: Sequence[Term]) -> list[Postings]:
        """Return the rows of each term.

        Of a common term these are the newest, and those older ones that can still rank high:
        memory and taste, rows that hold a rare term too, and rows that hold every common one.
        """
        limit = min(ROWS_PER_TERM_MAX, ROWS_PER_QUERY_MAX // len(terms))
        found, rare, common = [], [f'"{JUDGED}"'], []
        for term in terms:
            expression = term.expression
            if not (rows := self.newest(expression, limit)) and term.otherwise:
                rows = self.newest(expression := term.otherwise, limit)
            found.append(Postings(rows, self._rarity(rows, limit), term.weight))
            if len(rows) == limit:
                common.append((expression, rows))
            elif rows:
                rare.append(expression)
        together = []
        if len(common) > 1:
            together = self.newest(" AND ".join(each for each, _ in common), limit // 8)
        for expression, rows in common:
            oldest = rows[-1]
            older = self.newest(f"{expression} AND ({' OR '.join(rare)})", limit, below=oldest)
            rows += {*older, *(row for row in together if row < oldest)}
        return found

    def _rarity(self, rows: list[int], limit: int) -> float:
        """Return BM25's inverse document frequency, from a common term's newest rows."""
        among = self.size
        if len(rows) == limit:
            among = (rows[0] >> TRAIT_BITS) - (rows[-1] >> TRAIT_BITS) + 1
        return log(1 + (among - len(rows) + 0.5) / (len(rows) + 0.5))
