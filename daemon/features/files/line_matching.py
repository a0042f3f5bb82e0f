"""Finds the lines that two versions of a text have in common."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

# difflib takes quadratic time or worse, so it gets only stretches with this many pairs of lines.
LINE_PAIRS_MAX = 40_000


class Gap(NamedTuple):
    """`old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def gaps(old: Sequence[str], new: Sequence[str]) -> list[Gap]:
    """Return, in order, the stretches that differ."""
    found, waiting = [], [Gap(0, len(old), 0, len(new))]
    while waiting:
        a, b, c, d = waiting.pop()
        while a < b and c < d and old[a] == new[c]:
            a, c = a + 1, c + 1
        while a < b and c < d and old[b - 1] == new[d - 1]:
            b, d = b - 1, d - 1
        if a == b and c == d:
            continue
        if a == b or c == d or (b - a, d - c) == (1, 1):
            found.append(Gap(a, b, c, d))
        elif (b - a) * (d - c) <= LINE_PAIRS_MAX:
            codes = SequenceMatcher(None, old[a:b], new[c:d], autojunk=False).get_opcodes()
            found += [Gap(a + i, a + j, c + k, c + m) for op, i, j, k, m in codes if op != "equal"]
        elif pairs := _landmarks(old[a:b], new[c:d]):
            waiting += _between(Gap(a, b, c, d), pairs)
        else:
            found.append(Gap(a, b, c, d))
    return sorted(found)


def _between(gap: Gap, pairs: list[tuple[int, int]]) -> Iterator[Gap]:
    a, c = gap.old_start, gap.new_start
    for i, j in pairs:
        b, d = gap.old_start + i, gap.new_start + j
        if a < b or c < d:
            yield Gap(a, b, c, d)
        a, c = b + 1, d + 1
    yield Gap(a, gap.old_end, c, gap.new_end)


def _landmarks(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Pair the lines that occur once in each, and keep the longest run that is in order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        lengths.append(bisect_left(ends, j))
        ends[lengths[-1] : lengths[-1] + 1] = [j]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
