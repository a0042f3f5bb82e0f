"""Lays out the commit graph: each commit gets a lane, given an order with children first."""

from collections.abc import Sequence
from typing import NamedTuple

from aura.schema.git import Commit

# Lines beyond this many lanes are not drawn, and their commits share one extra lane.
LANES_MAX = 24


class Row(NamedTuple):
    lane: int
    passing: list[int]  # Lanes that cross the row without touching its commit.
    children: list[int]  # Lanes that come from above and end at it.
    parents: list[int]  # Lanes in which its parents go on below.


def _shown(lanes: list[int]) -> list[int]:
    return [lane for lane in lanes if lane < LANES_MAX]


def rows(commits: Sequence[Commit]) -> list[Row]:
    awaited: list[str | None] = []  # For each lane, the commit that it leads to.

    def free_lane() -> int:
        if None not in awaited:
            awaited.append(None)
        return awaited.index(None)

    drawn = []
    for commit in commits:
        children = [lane for lane, id in enumerate(awaited) if id == commit.id]
        passing = [lane for lane, id in enumerate(awaited[:LANES_MAX]) if id and id != commit.id]
        own = children[0] if children else free_lane()
        for lane in children:
            awaited[lane] = None
        parents: list[int] = []
        for parent in commit.parents:
            lane = (
                own if not parents else awaited.index(parent) if parent in awaited else free_lane()
            )
            awaited[lane] = parent
            parents.append(lane)
        drawn.append(Row(min(own, LANES_MAX), passing, _shown(children), _shown(parents)))
    return drawn
