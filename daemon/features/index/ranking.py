"""The first pass of ranking, which needs no text: a row's terms, role, length and neighbours.

An answer seldom repeats the words of its question, and a result seldom those of its command.
So a term that an event lacks counts in part if a neighbour has it. `passages` then reads the
best rows.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import log
from statistics import fmean

from aura.daemon.features.index import documents, neighbours
from aura.daemon.features.index.documents import (
    CALL,
    FAILURE,
    LENGTH_MASK,
    NOTE,
    OWN,
    REPLY,
    RESULT,
    ROLE_MASK,
    TRAIT_BITS,
    TRAIT_MASK,
    is_echo,
)
from aura.daemon.features.index.postings import Listing
from aura.daemon.features.index.query import Term

# What was said explains more than the tool output that has the same words.
ROLE_WEIGHTS = {
    documents.JUDGEMENT: 1.8,
    documents.RESULT: 0.75,
    documents.CALL: 0.6,
    documents.REASONING: 0.55,
    documents.ASIDE: 0.55,
}
FAILURE_WEIGHT = 1.3  # People look for errors more often than for other output.
ECHO_WEIGHT = 1e-4
# Up to a paragraph, length costs nothing. Past it, a text holds more and more words by chance.
LENGTH_WEIGHTS = (1.0, 0.87, 0.65, 0.5)
FULL_MATCH_SCORE_MIN = 0.99 * ROLE_WEIGHTS[RESULT] * LENGTH_WEIGHTS[-1]
RARITY_POWER = 1.5
# The share of a term that is lent by remarks at these distances, largest first.
NEIGHBOURS = {-1: 0.6, -2: 0.6, 1: 0.35, 2: 0.35, -3: 0.25, -4: 0.25, 3: 0.25, 4: 0.25}
# A long remark is about many things, so its words say less about its neighbours.
LENDER_WEIGHTS = (1.0, 0.5, 0.25, 0.1)
SHARE_OF_CALL = 0.6
MINOR_SHARE, ENOUGH_ROWS = 0.35, 300
# Only this many of the best rows, and their neighbours, are seen in context.
REMARKS_IN_CONTEXT, TOOL_ROWS_IN_CONTEXT = 20, 12

_ROLES = [
    (ECHO_WEIGHT if is_echo(traits) else ROLE_WEIGHTS.get(traits & ROLE_MASK, 1.0))
    * (FAILURE_WEIGHT if traits & FAILURE else 1.0)
    for traits in range(TRAIT_MASK + 1)
]
_WEIGHTS = [role * LENGTH_WEIGHTS[traits & LENGTH_MASK] for traits, role in enumerate(_ROLES)]


class Worth(dict[int, float]):
    """The share of a query that a set of its terms is. Bit n of a key stands for term n."""

    def __init__(self, terms: Sequence[Term], listings: Sequence[Listing]) -> None:
        used = [each for each in listings if any(postings.rows for postings in each.postings)]
        rarities = [
            term.weight * fmean(_rarity(each, at) for each in used) ** RARITY_POWER
            for at, term in enumerate(terms)
        ]
        self.shares = [rarity / sum(rarities) for rarity in rarities]

    def __missing__(self, terms: int) -> float:
        self[terms] = worth = sum(each for bit, each in enumerate(self.shares) if terms >> bit & 1)
        return worth


def _rarity(listing: Listing, term: int) -> float:
    """Return BM25's inverse document frequency, which for a common term is among recent events."""
    postings = listing.postings[term]
    return log(1 + (postings.among - postings.found + 0.5) / (postings.found + 0.5))


def _terms_by_row(listing: Listing, worth: Worth) -> dict[int, int]:
    """Given many better rows, leave out those that hold only the least telling terms."""
    held, share_left = dict[int, int](), 1.0
    for at in sorted(range(len(worth.shares)), key=lambda at: -worth.shares[at]):
        bit, rows = 1 << at, listing.postings[at].rows
        is_minor = share_left <= MINOR_SHARE and len(held) >= ENOUGH_ROWS
        shared = {row: held[row] | bit for row in held.keys() & rows}
        held |= shared if is_minor else dict.fromkeys(rows, bit) | shared
        share_left -= worth.shares[at]
    return held


class Candidates:
    """The rows of one shelf that hold any of a query's terms, by row number."""

    def __init__(self, listing: Listing, worth: Worth) -> None:
        self._worth, self._listing = worth, listing
        self.held = held = _terms_by_row(listing, worth)
        # The index was not asked whether each older row has these terms.
        self.common = sum(each.is_common << at for at, each in enumerate(listing.postings))
        self.scores = {
            row: worth[terms] * _WEIGHTS[row & TRAIT_MASK] for row, terms in held.items()
        }
        self._lent: dict[int, float] = {}
        self._factors: defaultdict[int, float] = defaultdict(lambda: 1.0)

    def best_first(self, floor: float = 0.0) -> list[int]:
        """Order the rows that reach a score, with the newest first among equals."""
        rows = [row for row, score in self.scores.items() if score >= floor]
        return sorted(sorted(rows, reverse=True), key=self.scores.__getitem__, reverse=True)

    def multiply(self, row: int, factor: float) -> None:
        self.scores[row] *= factor
        self._factors[row] *= factor

    def lend(self, row: int, share: float) -> None:
        """Credit a row with a share of the query that stands near it. The largest share counts."""
        if (more := share - self._lent.get(row, 0.0)) > 0:
            self._lent[row] = share
            gain = more * _WEIGHTS[row & TRAIT_MASK] * self._factors[row]
            self.scores[row] = self.scores.get(row, 0.0) + gain
            self.held.setdefault(row, 0)

    def final_score(self, row: int, own_share: float) -> float:
        """Return a row's score, given what its own text turned out to be worth."""
        traits = row & TRAIT_MASK
        lent = self._lent.get(row, 0.0) * _WEIGHTS[traits]
        return (own_share * _ROLES[traits] + lent) * self._factors[row]

    def may_lack(self, best_score: float) -> bool:
        """Whether a row that was not read could hold every term, or outscore the best hit."""
        listing = self._listing
        if listing.lacks_full_matches and all(p.is_common for p in listing.postings if p.rows):
            return True
        shares = [each for at, each in enumerate(self._worth.shares) if self.common >> at & 1]
        unread = sum(shares) - (0 if listing.lacks_full_matches else min(shares, default=0))
        return unread > best_score

    def _best(self, count: int, low: int, high: int) -> list[int]:
        """Return the best rows of evidence whose roles are in a range."""
        ranked = sorted(self.scores, key=self.scores.__getitem__, reverse=True)[: 4 * count]
        return [row for row in ranked if low <= row & (ROLE_MASK | OWN) <= high][:count]

    def _rows_at(self, seqs: Iterable[int]) -> dict[int, int]:
        wanted = set(seqs)
        return {seq: row for row in self.held if (seq := row >> TRAIT_BITS) in wanted}

    def lend_among_remarks(self, db: sqlite3.Connection) -> None:
        best = self._best(REMARKS_IN_CONTEXT, NOTE, REPLY)
        windows = neighbours.remarks_around(db, (row >> TRAIT_BITS for row in best))
        rows = self._rows_at(seq for window in windows for seq in window)
        for window in windows:
            said = {at: rows[seq] for at, seq in enumerate(window) if seq in rows}
            for at, row in said.items():
                terms, gain = self.held[row], 0.0
                for step, share in NEIGHBOURS.items():
                    if (other := said.get(at + step)) and (new := self.held[other] & ~terms):
                        gain += share * self._worth[new] * LENDER_WEIGHTS[other & LENGTH_MASK]
                        terms |= new
                self.lend(row, gain)

    def lend_from_calls(self, db: sqlite3.Connection) -> None:
        best = self._best(TOOL_ROWS_IN_CONTEXT, CALL, RESULT)
        calls = [row >> TRAIT_BITS for row in best if row & ROLE_MASK == CALL]
        results = [row >> TRAIT_BITS for row in best if row & ROLE_MASK == RESULT]
        pairs = [*neighbours.results_of(db, calls).items()]
        pairs += [(call, result) for result, call in neighbours.calls_of(db, results).items()]
        rows = self._rows_at(seq for pair in pairs for seq in pair)
        for call, result in pairs:
            if call in rows and result in rows:
                missing = self.held[rows[call]] & ~self.held[rows[result]]
                self.lend(rows[result], SHARE_OF_CALL * self._worth[missing])
