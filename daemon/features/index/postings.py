"""Which events hold each term, read within bounds however large the ledger is."""

import re
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, json

from aura.daemon.features.index.documents import JUDGED, SHOWN_BY_TRAITS, TRAIT_BITS, TRAIT_MASK
from aura.daemon.features.index.parts import TALK, WORK, on_shelf
from aura.daemon.features.index.query import Term
from aura.daemon.features.index.tables import SPAN_BITS

ROWS_PER_TERM_MIN, ROWS_PER_TERM_MAX = 250, 2000
ROWS_PER_QUERY = {TALK: 8000, WORK: 5000}
# How many common terms are looked for in the older rows that hold a rare one.
COMMON_TERMS_TRACED_MAX = {TALK: 8, WORK: 2}
ROWS_WITH_ALL_TERMS_MAX = 30_000
# FTS5 intersects two words by reading through both, so these are budgets for doing so.
OLDER_ROWS_PASSED_MAX = 200_000
FACET_ROWS_PASSED_MAX = 40_000
ROWS_PER_ESTIMATE = 200
ALL_TIME = (-(2**63), 2**63 - 1)
PAST_ALL_ROWS = 2**62

_NUMBERS = json.Decoder(list[int])
_NEWEST_OF_EACH = """SELECT (SELECT json_group_array(number) FROM (
    SELECT rowid AS number FROM {0} AS part WHERE {0} MATCH asked.value
    AND rowid BETWEEN ?2 AND ?3 {1} ORDER BY rowid DESC LIMIT ?4
)) FROM json_each(?1) AS asked"""
_IN_PERIOD = f""" AND (
    SELECT occurred_ms FROM events WHERE seq = part.rowid >> {TRAIT_BITS}
) BETWEEN ?5 AND ?6"""


class Filters(Struct, frozen=True):
    # FTS5 expressions. A required one is a quoted facet, or several joined by OR, or any words.
    required: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    period_ms: tuple[int, int] = ALL_TIME


class Postings(Struct):
    """The rows of one shelf that hold a term, newest first."""

    expression: str
    rows: list[int]
    # The number of events among which there are `found` such rows.
    among: int
    found: int
    is_common: bool  # Older rows hold it too, and only some of them were read.


class Listing(Struct):
    """What a shelf has for a query."""

    postings: list[Postings]
    # Whether rows that hold every one of the common terms may have been left unread.
    lacks_full_matches: bool = False


class _Stretch(NamedTuple):
    """Rows of one part, and whether all of them are known to be in the period."""

    part: str
    low: int
    high: int
    is_in_period: bool = True


def _events_spanned(rows: list[int]) -> int:
    return (rows[0] >> TRAIT_BITS) - (rows[-1] >> TRAIT_BITS) + 1


class Index:
    """The rows of the index that pass some filters."""

    def __init__(self, db: sqlite3.Connection, last_seq: int, filters: Filters) -> None:
        self._db, self._size, self._period = db, last_seq, filters.period_ms
        self._whole = [[_Stretch(*part) for part in on_shelf(db, each)] for each in (TALK, WORK)]
        self._stretches = self._whole if self._period == ALL_TIME else self._in_period()
        self._narrowing = self._tests = ""
        for expression in filters.required:
            if test := self._trait_test(expression):
                self._tests += f" AND ({test})"
            else:
                self._narrowing += f" AND {expression}"
        self._narrowing += "".join(f" NOT {each}" for each in filters.excluded)

    def _trait_test(self, expression: str) -> str | None:
        """Return SQL to use in place of a facet that is too common to intersect with each term."""
        traits = [SHOWN_BY_TRAITS.get(word) for word in re.findall('"([^"]*)"', expression)]
        if None in traits or self._size <= FACET_ROWS_PASSED_MAX:
            return None
        counts = (self._estimates(shelf, [expression])[0] for shelf in (TALK, WORK))
        if sum(counts) <= FACET_ROWS_PASSED_MAX:
            return None
        return " OR ".join(f"rowid & {mask} = {value}" for mask, value in filter(None, traits))

    def _estimates(self, shelf: int, expressions: Sequence[str]) -> list[int]:
        """Guess the number of rows that match, whatever the filters, from the newest ones."""
        return [
            len(rows)
            if len(rows) < ROWS_PER_ESTIMATE
            else (rows[0] >> TRAIT_BITS) * len(rows) // _events_spanned(rows)
            for rows in self._read(self._whole[shelf], expressions, "", ROWS_PER_ESTIMATE)
        ]

    def _in_period(self) -> list[list[_Stretch]]:
        ranges: list[tuple[int, int, bool]] = []
        bits = SPAN_BITS + TRAIT_BITS
        for span, inside in self._db.execute(
            """SELECT span, first_ms >= ?1 AND last_ms <= ?2 FROM search_spans
            WHERE last_ms >= ?1 AND first_ms <= ?2 ORDER BY span DESC""",
            self._period,
        ).fetchall():
            low, high = span << bits, (span + 1 << bits) - 1
            if ranges and ranges[-1][0] == high + 1 and ranges[-1][2] == inside:
                high = ranges.pop()[1]
            ranges.append((low, high, inside))
        return [
            [
                _Stretch(each.part, max(low, each.low), min(high, each.high), inside)
                for each in shelf
                for low, high, inside in ranges
                if low <= each.high and each.low <= high
            ]
            for shelf in self._whole
        ]

    def _read(
        self, stretches: Sequence[_Stretch], matches: Sequence[str], tests: str, limit: int
    ) -> list[list[int]]:
        """Return the newest rows for each FTS5 query, with one statement for each stretch."""
        found: list[list[int]] = [[] for _ in matches]
        for part, low, high, is_in_period in stretches:
            if not (wanting := [at for at, rows in enumerate(found) if len(rows) < limit]):
                break
            test, period = ("", ()) if is_in_period else (_IN_PERIOD, self._period)
            asked = json.encode([matches[at] for at in wanting]).decode()
            most = limit - min(len(found[at]) for at in wanting)
            sql = _NEWEST_OF_EACH.format(part, tests + test)
            lists = self._db.execute(sql, (asked, low, high, most, *period)).fetchall()
            for at, (listed,) in zip(wanting, lists, strict=True):
                found[at] += _NUMBERS.decode(listed)
        return [rows[:limit] for rows in found]

    def _filtered(
        self, stretches: Sequence[_Stretch], expressions: Sequence[str], limit: int
    ) -> list[list[int]]:
        matches = [f"({expression}){self._narrowing}" for expression in expressions]
        return self._read(stretches, matches, self._tests, limit)

    def _below(self, shelf: int, row: int) -> list[_Stretch]:
        older = [each for each in self._stretches[shelf] if each.low < row]
        return [each if each.high < row else each._replace(high=row - 1) for each in older]

    def newest_on(
        self, shelf: int, expression: str, limit: int, *, below: int = PAST_ALL_ROWS
    ) -> list[int]:
        """Return the numbers of a shelf's newest rows that match, newest first."""
        return self._filtered(self._below(shelf, below), [expression], limit)[0]

    def newest(self, expression: str, limit: int, *, below: int = PAST_ALL_ROWS) -> list[int]:
        """Do what `newest_on` does for both shelves together."""
        talk, work = (self.newest_on(each, expression, limit, below=below) for each in (TALK, WORK))
        return sorted(talk + work, reverse=True)[:limit]

    def listings(self, terms: Sequence[Term], shelves: Sequence[int]) -> list[Listing]:
        """Return each shelf's rows for each term: all of a rare one's, some of a common one's."""
        expressions = [term.expression for term in terms]
        found = [self._postings(shelf, expressions, len(terms)) for shelf in shelves]
        for at, term in enumerate(terms):
            if term.otherwise and not any(postings[at].rows for postings in found):
                for shelf, postings in zip(shelves, found, strict=True):
                    (postings[at],) = self._postings(shelf, [term.otherwise], len(terms))
        return list(map(self._with_older, shelves, found))

    def _postings(self, shelf: int, expressions: Sequence[str], terms: int) -> list[Postings]:
        limit = min(ROWS_PER_TERM_MAX, max(ROWS_PER_TERM_MIN, ROWS_PER_QUERY[shelf] // terms))
        lists = self._filtered(self._stretches[shelf], expressions, limit)
        return [
            Postings(expression, rows, self._size, len(rows), is_common=False)
            if len(rows) < limit
            else Postings(expression, rows, _events_spanned(rows), limit, is_common=True)
            for expression, rows in zip(expressions, lists, strict=True)
        ]

    def _with_older(self, shelf: int, postings: list[Postings]) -> Listing:
        """Add those older rows of common terms that can still rank high: memory and taste, rows
        that hold a rare term too, and rows that hold all of the common ones."""
        if not (common := [each for each in postings if each.is_common]):
            return Listing(postings)
        older = self._below(shelf, max(each.rows[-1] for each in common))
        if shelf == TALK and self.newest_on(TALK, judged := f'"{JUDGED}"', 1):
            self._add_where(older, common, judged, ROWS_PER_TERM_MAX)
        if len(postings) == 1:
            return Listing(postings, lacks_full_matches=True)
        rare = [each for each in postings if each.rows and not each.is_common]
        affordable = self._affordable(shelf, common, at_least=1 if rare else 2)
        if rare:
            spans = {row >> TRAIT_BITS + SPAN_BITS for each in rare for row in each.rows}
            holding = [each for each in older if not spans.isdisjoint(_spans_of(each))]
            any_rare = " OR ".join(each.expression for each in rare)
            traced = affordable[: COMMON_TERMS_TRACED_MAX[shelf]]
            self._add_where(holding, traced, any_rare, sum(each.found for each in rare))
        if len(affordable) == 1 and rare:
            return Listing(postings, lacks_full_matches=True)
        every = " AND ".join(each.expression for each in affordable)
        (together,) = self._filtered(older, [every], ROWS_WITH_ALL_TERMS_MAX)
        kept = _varied(together, ROWS_PER_TERM_MIN)
        for each in affordable:
            each.rows += kept
        return Listing(postings, len(kept) < len(together))

    def _add_where(
        self, stretches: Sequence[_Stretch], common: Sequence[Postings], also: str, limit: int
    ) -> None:
        both = [f"{each.expression} AND ({also})" for each in common]
        for each, rows in zip(common, self._filtered(stretches, both, limit), strict=True):
            each.rows += rows

    def _affordable(self, shelf: int, common: list[Postings], at_least: int) -> list[Postings]:
        """Leave out the commonest terms, which say least and cost most, past the budget."""
        if self._narrowing or self._tests:
            counts = self._estimates(shelf, [each.expression for each in common])
        else:
            counts = [self._size * each.found // each.among for each in common]
        affordable, passed = list[Postings](), 0
        for count, each in sorted(zip(counts, common, strict=True), key=lambda pair: pair[0]):
            passed += count
            if passed <= OLDER_ROWS_PASSED_MAX or len(affordable) < at_least:
                affordable.append(each)
        return affordable


def _spans_of(stretch: _Stretch) -> range:
    bits = TRAIT_BITS + SPAN_BITS
    return range(stretch.low >> bits, (stretch.high >> bits) + 1)


def _varied(rows: list[int], newest: int) -> list[int]:
    """Keep the newest rows, and of the others the first and last of each role and length."""
    rest = rows[newest:]
    oldest_of_each = {row & TRAIT_MASK: row for row in rest}
    newest_of_each = {row & TRAIT_MASK: row for row in reversed(rest)}
    return [*rows[:newest], *{*oldest_of_each.values(), *newest_of_each.values()}]
