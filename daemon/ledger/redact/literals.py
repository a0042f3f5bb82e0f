"""Finds any of many literals in bytes.

`ahocorasick-rs` does so quickly. Where it has no wheel, a regular expression gives the same result.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import groupby

# A literal's position in the list, and where it starts and ends in the bytes.
Place = tuple[int, int, int]
HAS_AUTOMATON = find_spec("ahocorasick_rs") is not None


def _tree(words: Iterable[bytes]) -> bytes:
    """Return a pattern that matches where one of the words starts, and reads each byte once."""
    ordered = sorted(words)
    if not ordered[0]:
        return b""
    branches = [
        re.escape(first) + _tree(word[1:] for word in group)
        for first, group in groupby(ordered, lambda word: word[:1])
    ]
    return branches[0] if len(branches) == 1 else b"(?:%b)" % b"|".join(branches)


def any_finder(words: Sequence[bytes]) -> Callable[[bytes], object]:
    """Return a function whose result is true if the bytes hold one of the words."""
    if not HAS_AUTOMATON:
        return re.compile(_tree(words)).search
    from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

    # This kind of matcher cannot report overlaps, but takes a third less time.
    automaton = BytesAhoCorasick(words, MatchKind.LeftmostFirst, Implementation.DFA)
    return automaton.find_matches_as_indexes


def all_finder(words: Sequence[bytes]) -> Callable[[bytes], list[Place]]:
    """Return a function that lists every place of every word, by its end and then its start."""
    if HAS_AUTOMATON:
        from ahocorasick_rs import BytesAhoCorasick, Implementation

        automaton = BytesAhoCorasick(words, implementation=Implementation.DFA)
        return partial(automaton.find_matches_as_indexes, overlapping=True)
    search = re.compile(_tree(words)).search
    starting_with: dict[bytes, list[int]] = {}

    def find(data: bytes) -> list[Place]:
        places: list[Place] = []
        at = -1
        while found := search(data, at + 1):
            at, start = found.start(), found[0]
            if start not in starting_with:
                starting_with[start] = [n for n, word in enumerate(words) if word.startswith(start)]
            fitting = (n for n in starting_with[start] if data.startswith(words[n], at))
            places += [(n, at, at + len(words[n])) for n in fitting]
        return sorted(places, key=lambda place: (place[2], place[1]))

    return find
