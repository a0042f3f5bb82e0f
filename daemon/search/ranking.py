"""Scoring rows by their words, their role and length, and what was said around them."""

from collections.abc import Sequence

from aura.daemon.ledger.view import View
from aura.daemon.search.documents import LENGTH_BITS, LENGTH_STEP, TRAIT_BITS, TRAIT_MASK, Role
from aura.daemon.search.postings import Postings

LENGTH_PENALTY = 0.1

_ROLE_WEIGHTS = {Role.JUDGED: 1.5, Role.SAID: 1.0, Role.TOOL: 0.9, Role.ASIDE: 0.8, Role.ECHO: 0.01}
_WEIGHTS = [
    _ROLE_WEIGHTS.get(Role(role), 1.0) * LENGTH_STEP ** (-LENGTH_PENALTY * length)
    for role in Role
    for length in range(1 << LENGTH_BITS)
]


def ranked(view: View, postings: Sequence[Postings]) -> list[tuple[float, int]]:
    """Return scores and sequence numbers, best first, and newest first among equals."""
    scores: dict[int, float] = {}
    for each in postings:
        for row in each.rows:
            scores[row] = scores.get(row, 0.0) + each.rarity
    return sorted(
        [(s * _WEIGHTS[row & TRAIT_MASK], row >> TRAIT_BITS) for row, s in scores.items()],
        reverse=True,
    )
