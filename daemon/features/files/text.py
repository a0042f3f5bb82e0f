"""Text with every line ending as LF, which is how callers see and address it."""

import re
from array import array
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from blake3 import blake3

from aura.daemon.features.files import encodings
from aura.schema.errors import Refused

_LINE_RANGE = re.compile(r"\s*(\d{1,10})\s*(?:([-,:])\s*(\d{0,10}))?\s*")


class Span(NamedTuple):
    start: int
    end: int


def flattened(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """Split at LF alone, keeping it. `str.splitlines` also splits at form feeds and the like."""
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + ([last] if last else [])


def version_of(raw: bytes) -> str:
    return blake3(raw).hexdigest(length=6)


class Text:
    """One version of a file. Offsets count characters from 0, and lines count from 1."""

    def __init__(self, path: str, version: str, chars: str) -> None:
        self.path = path
        self.version = version
        self.chars = chars
        self._counted = (0, 1)  # The last answer of `line_at`, from which the next one counts.

    def __getitem__(self, span: Span) -> str:
        return self.chars[span.start : span.end]

    @cached_property
    def count(self) -> int:
        return self.line_at(len(self.chars) - 1) if self.chars else 0

    @cached_property
    def _lengths_before(self) -> "array[int]":
        return array("q", accumulate(map(len, self.chars.split("\n")), initial=0))

    def line_at(self, offset: int) -> int:
        known, line = self._counted
        line += self.chars.count("\n", known, offset) - self.chars.count("\n", offset, known)
        self._counted = (offset, line)
        return line

    def start_of(self, line: int) -> int:
        if line > self.count:
            return len(self.chars)
        return self._lengths_before[line - 1] + line - 1 if line > 1 else 0

    def span_of(self, first: int, last: int) -> Span:
        return Span(self.start_of(first), self.start_of(last + 1))

    def lines_of(self, span: Span) -> tuple[int, int]:
        return self.line_at(span.start), self.line_at(max(span.start, span.end - 1))

    def widened(self, span: Span, context: int = 0) -> Span:
        """Return the whole lines that a span touches, and `context` more on each side."""
        start, end = span.start + 1, max(span.start, span.end - 1)
        for _ in range(context + 1):
            start = self.chars.rfind("\n", 0, max(0, start - 1)) + 1
            end = self.chars.find("\n", end) + 1 or len(self.chars)
        return Span(start, end)

    def fingerprint(self, span: Span) -> str:
        """Digest some lines with their neighbours, since a line such as `}` is found everywhere."""
        return blake3(self[self.widened(span, 2)].encode()).hexdigest(length=3)

    def handle(self, span: Span) -> str:
        """Return a reference to a span's lines that stays valid when other lines change."""
        first, last = self.lines_of(span)
        return f"{first}-{last}.{self.version}.{self.fingerprint(span)}"

    def line_range(self, written: str, *, clip: bool = False) -> Span:
        """Read `7`, `7-20` or `7-`. With `clip`, the range may run past the end.

        An edit does not clip, and also refuses `7,20` and `7:20`, which may not mean a range.
        """
        if (match := _LINE_RANGE.fullmatch(written)) and (clip or match[2] in (None, "-")):
            first = int(match[1])
            last = int(match[3] or self.count) if match[2] else first
            last = min(last, self.count) if clip else last
            if 1 <= first <= last <= self.count:
                return self.span_of(first, last)
        raise Refused(
            "bad_lines",
            f"{self.path} has {self.count} lines, and {written!r} is not a range of them. Write "
            "7, 7-20 or 7-, counting from 1.",
        )


class Document:
    """A file's bytes and their decoded text. `exact` keeps the file's own line endings."""

    def __init__(self, path: str, raw: bytes, encoding: str | None = None) -> None:
        self.raw = raw
        self.encoding, self.bom, self.exact = encodings.decoded(raw, encoding, path)
        self.text = Text(path, version_of(raw), flattened(self.exact))

    def endings(self) -> str:
        if "\r" not in self.exact:
            return "lf" if "\n" in self.exact else "no"
        pairs = self.exact.count("\r\n")
        counts = {"lf": self.exact.count("\n") - pairs, "cr": self.exact.count("\r") - pairs}
        used = [name for name, count in {"crlf": pairs, **counts}.items() if count]
        return used[0] if len(used) == 1 else "mixed"
