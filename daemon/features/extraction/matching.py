"""Tells which rule of an edited file is which rule of its earlier imports."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from aura.daemon.features.memory.wording import folded, overlap, words

# Shared words count up to 1, each unchanged neighbouring line 0.2, and the context up to 0.1.
SCORE_MIN = 0.49
REWORDED_MAX = 1000
_NEIGHBOUR_CHARS = 200


class Place(NamedTuple):
    """A rule as it stands in one version of a file."""

    text: str
    written: str
    own: frozenset[str]
    context: frozenset[str]
    before: str
    after: str


def place(file: str, start: int, end: int, text: str) -> Place:
    before = file[max(0, start - _NEIGHBOUR_CHARS) : start].rstrip().rpartition("\n")[2]
    after = file[end : end + _NEIGHBOUR_CHARS].lstrip().partition("\n")[0]
    written, own = folded(file[start:end]).lstrip("-*+ "), words(file[start:end])
    return Place(text, written, own, words(text) - own, before, after)


def _score(old: Place, new: Place) -> float:
    context = overlap(old.context, new.context) if old.context or new.context else 1
    neighbours = (old.before == new.before) + (old.after == new.after)
    return overlap(old.own, new.own) + 0.2 * neighbours + 0.1 * context


def matched(earlier: Sequence[Place], now: Sequence[Place]) -> dict[int, int]:
    """Map positions in `now` to positions in `earlier`, where a later one wins a tie."""
    pairs: dict[int, int] = {}
    free = set(range(len(earlier)))

    def take(options: list[tuple[int, int]], least: float) -> None:
        scored = [(_score(earlier[old], now[new]), old, -new) for old, new in options]
        for _, old, new in sorted((each for each in scored if each[0] >= least), reverse=True):
            if old in free and -new not in pairs:
                pairs[-new] = old
                free.remove(old)

    def alike(part: Callable[[Place], str]) -> list[tuple[int, int]]:
        index: dict[str, list[int]] = {}
        for old in free:
            index.setdefault(part(earlier[old]), []).append(old)
        left = (new for new in range(len(now)) if new not in pairs)
        return [(old, new) for new in left for old in index.get(part(now[new]), ())]

    take(alike(lambda each: each.text), 0)
    take(alike(lambda each: each.written), 0)
    left = [new for new in range(len(now)) if new not in pairs][:REWORDED_MAX]
    take([(old, new) for old in sorted(free)[-REWORDED_MAX:] for new in left], SCORE_MIN)
    return pairs
