"""Reads text without its colour codes or escapes, and leads back to places in the original."""

import re
from bisect import bisect_right
from collections.abc import Callable
from html import unescape

from aura.daemon.ledger.redact.values import Secret

COLOUR = re.compile(r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|\^\[)\[[\d;?]{0,40}[A-Za-z]")
ESCAPE = re.compile(
    r"""\\(?:u00[0-7][0-9a-fA-F]|[nrt"'/\\])|&(?:quot|amp|apos|#34|#39|#x27);|%"""
    r"""(?:2[026CF5]|3[ADF]|40|7[BD])"""
)
# Without one of these, undoing the escapes would show nothing new.
HIDING_ESCAPE = re.compile(r"""\\(?:u00|[nt](?!["'])|["'/])|&(?:quot|#34|#39|#x27);|%3[AD]""")


def unescaped(escape: str) -> str:
    if escape[0] == "&":
        return unescape(escape)
    if len(escape) > 2:
        return chr(int(escape[-2:], 16))
    return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])


class Reading:
    """A text in which each match of a pattern became one character or none."""

    def __init__(self, original: str, pattern: re.Pattern[str], read: Callable[[str], str]) -> None:
        pieces, done, length = [], 0, 0
        # From each of these places on, the original is ahead by the shift beside it.
        self._places, self._shifts = [0], [0]
        self._ends = [0]
        for found in pattern.finditer(original):
            char = read(found[0])
            pieces += [original[done : found.start()], char]
            length += found.start() - done + len(char)
            done = found.end()
            self._places.append(length)
            self._ends.append(length + (not char))  # A value ends before a code that follows it.
            self._shifts.append(done - length)
        self.text = "".join(pieces) + original[done:]

    def in_original(self, secret: Secret, offset: int = 0) -> Secret:
        start = secret.start + self._shifts[bisect_right(self._places, secret.start) - 1]
        end = secret.end + self._shifts[bisect_right(self._ends, secret.end) - 1]
        return secret._replace(start=start + offset, end=end + offset)
