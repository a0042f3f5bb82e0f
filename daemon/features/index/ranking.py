"""Scoring rows by their words, their role and length, and what was said around them.

An answer seldom repeats the words of its question, and a result seldom those of its command.
So a term that an event lacks counts in part if a neighbour has it, and a little if its
conversation does. An event that holds none of the terms is never a hit.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import json

from aura.daemon.features.index import documents
from aura.daemon.features.index.documents import (
    LENGTH_MASK,
    ROLE_MASK,
    TRAIT_BITS,
    TRAIT_MASK,
    is_echo,
)
from aura.daemon.features.index.postings import Postings

ROLE_WEIGHTS = {
    documents.JUDGEMENT: 1.8,
    documents.CALL: 0.9,
    documents.RESULT: 0.95,
    documents.REASONING: 0.8,
    documents.ASIDE: 0.8,
}
ECHO_WEIGHT = 1e-4
# Up to a paragraph, length costs nothing. Past it, a text holds more and more words by chance.
LENGTH_WEIGHTS = (1.0, 0.85, 0.65, 0.5)
RARITY_POWER = 1.2
LABEL_BONUS = 0.6
# The share of a term that is lent by events at these distances, largest first.
NEIGHBOURS = ((0.6, (-1, -2)), (0.35, (1, 2)), (0.25, (-3, -4, 3, 4)))
CONVERSATION_SHARE = 0.2
ANCHORS_MAX = 40  # Only this many of the best rows, and their neighbours, are seen in context.

_WEIGHTS = [
    (ECHO_WEIGHT if is_echo(traits) else ROLE_WEIGHTS.get(traits & ROLE_MASK, 1.0))
    * LENGTH_WEIGHTS[traits & LENGTH_MASK]
    for traits in range(TRAIT_MASK + 1)
]
_REACH = [0, *(step for _, steps in NEIGHBOURS for step in steps)]

Scores = dict[int, float]  # By row number.


class _Worth(dict[int, float]):
    """The share of a query that a set of its terms is, by the bits that stand for them."""

    def __init__(self, postings: Sequence[Postings]) -> None:
        self.rarities = [each.weight * each.rarity**RARITY_POWER for each in postings]
        self.total = sum(self.rarities)

    def __missing__(self, terms: int) -> float:
        held = sum(rarity for bit, rarity in enumerate(self.rarities) if terms >> bit & 1)
        self[terms] = worth = held / self.total
        return worth


def scored(
    db: sqlite3.Connection, postings: Sequence[Postings], labelled: Collection[int]
) -> Scores:
    if len(postings) == 1:  # Every row has all of the query, so there is nothing to lend.
        scores = {row: _WEIGHTS[row & TRAIT_MASK] for row in postings[0].rows}
    else:
        scores = _by_terms(db, postings)
    for row in filter(scores.__contains__, labelled):
        scores[row] *= 1 + LABEL_BONUS
    return scores


def _by_terms(db: sqlite3.Connection, postings: Sequence[Postings]) -> Scores:
    worth, held = _Worth(postings), dict.fromkeys(postings[0].rows, 1)
    for bit, each in enumerate(postings[1:], 1):
        for row in each.rows:
            held[row] = held.get(row, 0) | 1 << bit
    scores = {row: worth[terms] * _WEIGHTS[row & TRAIT_MASK] for row, terms in held.items()}
    for row, lent in _lent(db, held, best_first(scores)[:ANCHORS_MAX], worth).items():
        scores[row] += lent * _WEIGHTS[row & TRAIT_MASK]
    return scores


def best_first(scores: Scores) -> list[int]:
    """Order rows by score, and the newest first among equals."""
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)


def _lent(
    db: sqlite3.Connection, held: dict[int, int], anchors: list[int], worth: _Worth
) -> dict[int, float]:
    near = {(row >> TRAIT_BITS) + step for row in anchors for step in _REACH}
    rows = {
        seq: row for row in held if (seq := row >> TRAIT_BITS) in near and not row & documents.OWN
    }
    conversations: defaultdict[bytes | None, dict[int, int]] = defaultdict(dict)
    for seq, conversation in db.execute(
        "SELECT seq, conversation FROM json_each(?) JOIN events ON seq = json_each.value",
        [json.encode(list(rows)).decode()],
    ).fetchall():
        conversations[conversation][seq] = held[rows[seq]]
    lent = {}
    for said in conversations.values():
        anywhere = 0
        for terms in said.values():
            anywhere |= terms
        for seq, terms in said.items():
            gain = CONVERSATION_SHARE * worth[anywhere]
            for share, steps in NEIGHBOURS:
                before = terms
                for step in steps:
                    terms |= said.get(seq + step, 0)
                gain += share * worth[terms & ~before]
            lent[rows[seq]] = gain
    return lent
