"""Comparing code in such a way that a formatter makes no difference."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

# A squeezed line this long is unlikely to be written twice by chance.
DISTINCT_CHARS = 12
CONTEXT_LINES_MAX = 8
LINES_PER_FILE_MAX = 300

_LAYOUT = re.compile(r"""[\s"'`,;()\\\ufeff]+""")


def squeezed(code: str) -> str:
    """Leave out what formatters add, remove or move: spaces, quotes, separators and brackets."""
    return _LAYOUT.sub("", code)


def squeezed_lines(lines: Iterable[str]) -> list[str]:
    return [each for each in map(squeezed, lines) if each]


@dataclass
class FileChange:
    """What a commit did to one file."""

    path: str
    old_path: str
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)

    @cached_property
    def rest(self) -> str:
        return squeezed("".join(self.kept))

    @cached_property
    def went(self) -> str:
        return squeezed("".join(self.removed))

    @property
    def is_removal(self) -> bool:
        return not (self.added or self.kept)

    @cached_property
    def lines(self) -> list[tuple[str, int]]:
        """Each squeezed line, with 1 if it came and -1 if it went. Reformatting is neither."""
        came, went = squeezed_lines(self.added), squeezed_lines(self.removed)
        return [*_lacking(came, went, 1), *_lacking(went, came, -1)]


def _lacking(lines: list[str], others: list[str], sign: int) -> list[tuple[str, int]]:
    """Return an even sample of the lines that the others do not hold, however they are wrapped."""
    same, joined = set(others), "".join(others)
    rest = [line for line in dict.fromkeys(lines) if line not in same]
    sample = rest[:: len(rest) // LINES_PER_FILE_MAX + 1]
    return [(line, sign) for line in sample if line not in joined]


def passages_around(lines: list[str], at: int) -> list[str]:
    """Return the shortest squeezed passages that hold a line, and that the file has only once."""
    parts = [squeezed(line) for line in lines]
    whole, found = "".join(parts), list[str]()
    for before, after in ((0, 1), (1, 0)):
        for n in range(CONTEXT_LINES_MAX):
            passage = "".join(parts[max(0, at - n * before) : at + n * after + 1])
            is_distinct = len(passage) >= min(DISTINCT_CHARS, len(whole))
            if passage and is_distinct and whole.count(passage) == 1:
                found.append(passage)
                break
    own = parts[at]
    return list(dict.fromkeys(found)) or [own] * (len(own) >= DISTINCT_CHARS)


def line_holding(lines: list[str], passage: str) -> int | None:
    """Return the index of the line on which a squeezed passage begins, if it occurs just once."""
    parts = [squeezed(line) for line in lines]
    if len(passage) < DISTINCT_CHARS or (whole := "".join(parts)).count(passage) != 1:
        return None
    offset = whole.index(passage)
    return next(at for at, part in enumerate(parts) if (offset := offset - len(part)) < 0)
