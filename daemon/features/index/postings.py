"""Which events hold each term, read within bounds however large the ledger is."""

import re
import sqlite3
from collections.abc import Sequence
from math import log
from typing import Any

from msgspec import Struct, json

from aura.daemon.features.index.documents import JUDGED, SHOWN_BY_TRAITS, TRAIT_BITS, TRAIT_MASK
from aura.daemon.features.index.parts import TALK, WORK, on_shelf
from aura.daemon.features.index.query import Term
from aura.daemon.features.index.tables import SPAN_BITS

ROWS_PER_TERM_MIN, ROWS_PER_TERM_MAX, ROWS_PER_QUERY = 250, 2000, 6000
# FTS5 intersects two words by reading through both, so these are budgets for doing so.
OLDER_ROWS_PASSED_MAX = 600_000
FACET_ROWS_PASSED_MAX = 40_000
ROWS_PER_ESTIMATE = 200
ALL_TIME = (-(2**63), 2**63 - 1)

_NUMBERS = json.Decoder(list[int])
_NEWEST = """SELECT json_group_array(number) FROM (
    SELECT rowid AS number FROM {0} AS part WHERE {0} MATCH ? AND rowid BETWEEN ? AND ?
    {1} ORDER BY rowid DESC LIMIT ?)"""
_IN_PERIOD = f""" AND (
    SELECT occurred_ms FROM events WHERE seq = part.rowid >> {TRAIT_BITS}
) BETWEEN ? AND ?"""


class Filters(Struct, frozen=True):
    # FTS5 expressions. A required one is a quoted facet, or several joined by OR, or any words.
    required: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    period_ms: tuple[int, int] = ALL_TIME


class Postings(Struct):
    expression: str
    rows: list[int]
    rarity: float
    weight: float


def _events_spanned(rows: list[int]) -> int:
    return (rows[0] >> TRAIT_BITS) - (rows[-1] >> TRAIT_BITS) + 1


class Index:
    """The rows of the index that pass some filters."""

    def __init__(self, db: sqlite3.Connection, last_seq: int, filters: Filters) -> None:
        self._db, self._size, self._period = db, last_seq, filters.period_ms
        self._shelves = [on_shelf(db, TALK), on_shelf(db, WORK)]
        self._narrowing = self._tests = ""
        for expression in filters.required:
            if test := self._trait_test(expression):
                self._tests += f" AND ({test})"
            else:
                self._narrowing += f" AND {expression}"
        self._narrowing += "".join(f" NOT {each}" for each in filters.excluded)
        # First and last sequence number, and whether every event between is in the period.
        self._ranges = [(0, last_seq, True)] if self._period == ALL_TIME else self._in_period()

    def _trait_test(self, expression: str) -> str | None:
        """Return SQL to use in place of a facet that is too common to intersect with each term."""
        traits = [SHOWN_BY_TRAITS.get(word) for word in re.findall('"([^"]*)"', expression)]
        if None in traits or self._size <= FACET_ROWS_PASSED_MAX:
            return None
        if self._estimate(expression) <= FACET_ROWS_PASSED_MAX:
            return None
        return " OR ".join(f"rowid & {mask} = {value}" for mask, value in filter(None, traits))

    def _estimate(self, expression: str) -> int:
        """Guess the number of rows that match, whatever the filters, from the newest ones."""
        rows = self._select("", (expression, 0, 2**62, ROWS_PER_ESTIMATE))
        if len(rows) < ROWS_PER_ESTIMATE:
            return len(rows)
        return (rows[0] >> TRAIT_BITS) * len(rows) // _events_spanned(rows)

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

    def _select(self, tests: str, parameters: Sequence[Any]) -> list[int]:
        match, low, high, *rest, limit = parameters
        rows: list[int] = []
        for shelf in self._shelves:
            found: list[int] = []
            for name, first, last in shelf:
                if first <= high and low <= last and len(found) < limit:
                    values = (match, low, high, *rest, limit - len(found))
                    (listed,) = self._db.execute(_NEWEST.format(name, tests), values).fetchone()
                    found += _NUMBERS.decode(listed)
            rows += found
        return sorted(rows, reverse=True)[:limit]

    def newest(self, expression: str, limit: int, *, below: int = 2**62) -> list[int]:
        """Return the numbers of the newest rows that match, newest first."""
        rows: list[int] = []
        match = f"({expression}){self._narrowing}"
        for first, last, inside in self._ranges:
            bounds = (first << TRAIT_BITS, min(below - 1, last << TRAIT_BITS | TRAIT_MASK))
            if len(rows) < limit and bounds[0] <= bounds[1]:
                test, period = ("", ()) if inside else (_IN_PERIOD, self._period)
                wanted = limit - len(rows)
                rows += self._select(self._tests + test, (match, *bounds, *period, wanted))
        return rows

    def postings(self, terms: Sequence[Term]) -> list[Postings]:
        """Return the rows of each term: all of a rare one's, and some of a common one's."""
        limit = min(ROWS_PER_TERM_MAX, max(ROWS_PER_TERM_MIN, ROWS_PER_QUERY // len(terms)))
        found = []
        for term in terms:
            expression = term.expression
            if not (rows := self.newest(expression, limit)) and term.otherwise:
                rows = self.newest(expression := term.otherwise, limit)
            # BM25's inverse document frequency, which for a common term is among recent events.
            among = _events_spanned(rows) if len(rows) == limit else self._size
            rarity = log(1 + (among - len(rows) + 0.5) / (len(rows) + 0.5))
            found.append(Postings(expression, rows, rarity, term.weight))
        if common := [each for each in found if len(each.rows) == limit]:
            rare = [each.expression for each in found if 0 < len(each.rows) < limit]
            self._add_older(common, rare, limit)
        return found

    def _add_older(self, common: list[Postings], rare: list[str], limit: int) -> None:
        """Add those older rows of common terms that can still rank high: memory and taste, rows
        that hold a rare term too, and rows that hold all of the common ones.

        The commonest terms, which say least and cost most, are left out once the budget is spent.
        """
        judged = [f'"{JUDGED}"'] if self.newest(f'"{JUDGED}"', 1) else []
        affordable, passed = list[str](), 0
        for each in sorted(common, key=lambda each: -each.rarity):
            passed += self._estimate(each.expression)
            if passed <= OLDER_ROWS_PASSED_MAX or len(affordable) < 2 - bool(rare):
                affordable.append(each.expression)
        together = self.newest(" AND ".join(affordable), limit // 8) if len(affordable) > 1 else []
        for each in common:
            paid, oldest = each.expression in affordable, each.rows[-1]
            older = {row for row in together if row < oldest} if paid else set()
            for others in filter(None, (judged, rare if paid else None)):
                both = f"{each.expression} AND ({' OR '.join(others)})"
                older.update(self.newest(both, limit, below=oldest))
            each.rows += older
