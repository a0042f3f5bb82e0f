"""Finds the part of a text to which one change of an edit, called a hunk, refers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from aura.daemon.features.files.outline import named
from aura.daemon.features.files.text import Span, Text, flattened
from aura.schema.errors import Refused
from aura.schema.files import Hunk

MATCHES_MAX = 10_000
CANDIDATES_MAX = 10
PATTERN_CHARS_MAX = 20_000
HINT_CHARS_MAX = 300

_HANDLE = re.compile(r"(\d{1,10}-\d{1,10})\.([0-9a-f]{12})\.([0-9a-f]{6})")
# Scripts from Thai onwards, Chinese among them, do not mark where a word ends.
_LETTER = r"[^\W\u0e00-\u1dff\u2000-\U0010ffff]"
# This matches between two characters of one name or number: `read_timeout`, `max-age`, `1.5`.
_INSIDE_A_WORD = re.compile(
    rf"(?<={_LETTER})-?{_LETTER}|(?<={_LETTER}-){_LETTER}|(?<=\d)\.\d|(?<=\d\.)\d"
)


class Handle(NamedTuple):
    lines: str
    version: str
    fingerprint: str


def parse_handle(handle: str) -> Handle:
    if match := _HANDLE.fullmatch(handle.strip()):
        return Handle(*match.groups())
    raise Refused("bad_handle", f"{handle!r} is not a handle. Copy one from a read or an edit.")


def scopes_of(hunk: Hunk) -> list[str]:
    """Name the addresses, other than `old`, that a hunk gives."""
    return [name for name in ("handle", "lines", "symbol", "cue", "anchor") if getattr(hunk, name)]


def check_address(hunk: Hunk) -> None:
    scopes = scopes_of(hunk)
    if len(scopes) + hunk.create > 1 or bool(scopes or hunk.old) == hunk.create:
        fault = "exactly one of old, symbol, handle, lines, cue, anchor and create"
    elif hunk.replace_all and (not hunk.old or hunk.near):
        fault = "old, and not near, with replace_all"
    elif hunk.line and not scopes:
        fault = "a handle or a symbol for line to count in"
    else:
        return
    raise Refused("bad_address", f"The edit of {hunk.path} has no clear address. Give {fault}.")


def candidates(text: Text, spans: Sequence[Span]) -> str:
    lines = []
    for span in spans[:CANDIDATES_MAX]:
        start = max(text.widened(span).start, span.start - 40)
        preview = text.chars[start : start + 120].partition("\n")[0].strip()
        lines.append(f"\n  line {text.line_at(span.start)}, handle {text.handle(span)}: {preview}")
    more = len(spans) - CANDIDATES_MAX
    return "".join(lines) + (f"\n  and {more:,} more" if more > 0 else "")


def only(text: Text, spans: Sequence[Span], what: str, near: int | None = None) -> Span:
    if near and len(spans) > 1:
        ranges = map(text.lines_of, spans)
        distances = [max(first - near, near - last, 0) for first, last in ranges]
        least = min(distances)
        spans = [span for span, each in zip(spans, distances, strict=True) if each == least]
    if len(spans) > 1:
        raise Refused(
            "ambiguous",
            f"{what} fits {len(spans):,} places in {text.path}. Make it more exact, or choose one "
            f"by its handle or with near:{candidates(text, spans)}",
        )
    return spans[0]


def missing(text: Text, what: str, alike: Sequence[Span] = ()) -> Refused:
    hint = f" The nearest text is at:{candidates(text, alike)}" if alike else ""
    return Refused("no_match", f"{what} is not in {text.path}. Read it, and try again.{hint}")


def occurrences(chars: str, needle: str, within: Span, step: int = 1) -> Iterator[Span]:
    at = chars.find(needle, *within)
    while at >= 0:
        yield Span(at, at + len(needle))
        at = chars.find(needle, at + step, within.end)


def _is_whole(text: Text, span: Span) -> bool:
    """Tell whether a span starts and ends without cutting a name or a number in two."""
    return not any(_INSIDE_A_WORD.match(text.chars, edge) for edge in span)


def _require_whole(text: Text, old: str, spans: Sequence[Span]) -> None:
    """Refuse a match inside a longer name or number, as of `retries = 3` in `max_retries = 30`.

    A single word is allowed, since it may be meant as part of a name.
    """
    if old.isidentifier():
        return
    if cut := [span for span in spans if not _is_whole(text, span)]:
        raise Refused(
            "no_match",
            f"The old text matches part of a longer name or number in {text.path}. Give that name "
            f"or number in full, or add a handle or lines if you mean this:{candidates(text, cut)}",
        )


def _spaced_differently(text: Text, old: str, within: Span) -> Iterator[Span]:
    """Match in spite of spaces inside and after lines. Indentation has meaning, and must agree."""
    lines = []
    for line in old.split("\n"):
        indent = line[: len(line) - len(line.lstrip(" \t"))] if line.strip() else ""
        lines.append(re.escape(indent) + r"[ \t]++".join(map(re.escape, line.split())))
    if old.strip() and old[-1] not in " \t" and len(old) <= PATTERN_CHARS_MAX:
        for match in re.compile(r"[ \t]*+\n".join(lines)).finditer(text.chars, *within):
            yield Span(*match.span())


def _by_content(text: Text, hunk: Hunk, within: Span) -> list[Span]:
    old = flattened(hunk.old or "")
    if not old.isascii() and old not in text.chars:  # Accents may be composed in only one of them.
        forms = (unicodedata.normalize("NFC", old), unicodedata.normalize("NFD", old))
        old = next((form for form in forms if form in text.chars), old)
    # Matches that overlap make one replacement ambiguous, but not a sweep from left to right.
    found = occurrences(text.chars, old, within, len(old) if hunk.replace_all else 1)
    spans = list(islice(found, MATCHES_MAX + 1))
    if not spans and not hunk.replace_all:
        loose = islice(_spaced_differently(text, old, within), MATCHES_MAX)
        spans = [span for span in loose if _is_whole(text, span)]
    if not spans:
        raise missing(text, "The old text", _similar_lines(text, old))
    if hunk.replace_all and len(spans) > MATCHES_MAX:
        raise Refused(
            "too_many_matches",
            f"The old text is in {text.path} more than {MATCHES_MAX:,} times. Replace it in a "
            "range of lines at a time.",
        )
    if not hunk.replace_all:
        spans = [only(text, spans, "The old text", hunk.near)]
    if not (hunk.handle or hunk.lines):
        _require_whole(text, old, spans)
    return spans


def _by_cue(text: Text, cue: str, near: int | None) -> Span:
    found = list(islice(occurrences(text.chars, cue, Span(0, len(text.chars))), MATCHES_MAX))
    words = [span for span in found if _is_whole(text, span)]
    if not words:
        raise missing(text, f"The word {cue!r}", found)
    lines = {text.line_at(span.start): span for span in words}
    return text.widened(only(text, list(lines.values()), f"The cue {cue!r}", near))


def _similar_lines(text: Text, wanted: str) -> list[Span]:
    """Find up to three runs of lines to suggest in an error. No edit is ever made at them."""
    wanted = wanted.strip("\n")
    lines = wanted[:4096].split("\n")
    rows = {word: row for row, line in enumerate(lines) for word in re.findall(r"\w{2,}", line)}
    # Each shared word counts towards a candidate first line, and rare words count more.
    votes: Counter[int] = Counter()
    for word in sorted(rows, key=len, reverse=True)[:12]:
        found = list(islice(occurrences(text.chars, word, Span(0, len(text.chars))), 500))
        for first in {text.line_at(span.start) - rows[word] for span in found}:
            votes[max(1, first)] += 1000 // len(found)

    def likeness(span: Span) -> float:
        one, other = (each[:HINT_CHARS_MAX].casefold().strip() for each in (wanted, text[span]))
        return SequenceMatcher(None, one, other, autojunk=False).ratio()

    spans = [text.span_of(first, first + wanted.count("\n")) for first, _ in votes.most_common(12)]
    return [span for span in sorted(spans, key=likeness, reverse=True)[:3] if likeness(span) >= 0.5]


def _anchor_pattern(anchor: str) -> str:
    """Match whole lines that differ from the anchor only in layout.

    Spacing, line breaks, the kind of quotes and the punctuation that ends a line may differ. Every
    name, number and operator must be the same, and in the same order.
    """
    anchor = re.sub(r"(?m)(?<=\S)[,;:][ \t]*$", "", anchor)
    gap = r"(?:[,;:](?=[ \t]*\n))?\s*+"
    tokens = [
        "[\"'`]" if token in "\"'`" else re.escape(token) + (r"\b" if word else "")
        for token, word in re.findall(r"((\w+)|\S)", anchor)
    ]
    return rf"(?m)^(?=([ \t]*+{gap.join(tokens)}[ \t]*+[,;:]?[ \t]*$))"


def _by_anchor(text: Text, anchor: str, near: int | None) -> Span:
    anchor = flattened(anchor)
    matches = re.finditer(_anchor_pattern(anchor), text.chars) if anchor.strip() else iter(())
    if spans := [text.widened(Span(*match.span(1))) for match in islice(matches, MATCHES_MAX)]:
        return only(text, spans, "The anchor", near)
    if similar := _similar_lines(text, anchor):
        raise Refused(
            "no_match",
            f"The anchor is not in {text.path}: the closest lines have other names, numbers or "
            f"operators. If you mean one of them, use its handle:{candidates(text, similar)}",
        )
    raise missing(text, "The anchor")


def symbol_span(
    text: Text, symbol: str, near: int | None = None, *, any_case: bool = False
) -> Span:
    """Return a symbol's own text, with its indentation if it begins a line."""
    spans = [Span(entry.start, entry.end) for entry in named(text, symbol, any_case=any_case)]
    start, end = only(text, spans, f"The symbol {symbol!r}", near)
    line_start = text.widened(Span(start, start)).start
    return Span(start if text.chars[line_start:start].strip() else line_start, end)


def _scope(text: Text, hunk: Hunk) -> Span:
    if hunk.handle:
        handle = parse_handle(hunk.handle)
        span = text.line_range(handle.lines, clip=True)
        if text.fingerprint(span) != handle.fingerprint:
            raise stale(text, span)
        return span
    if hunk.lines:
        return text.line_range(hunk.lines)
    if hunk.symbol:
        return symbol_span(text, hunk.symbol, hunk.near)
    if hunk.cue:
        return _by_cue(text, hunk.cue, hunk.near)
    if hunk.anchor:
        return _by_anchor(text, hunk.anchor, hunk.near)
    return Span(0, len(text.chars))


def stale(text: Text, span: Span) -> Refused:
    first, last = text.lines_of(span)
    return Refused(
        "stale_region",
        f"Lines {first}-{last} of {text.path} changed after they were read. Read them again, and "
        "repeat the edit.",
    )


def locate(text: Text, hunk: Hunk) -> list[Span]:
    """Return the spans to replace: one, unless the hunk says `replace_all`."""
    span = _scope(text, hunk)
    if hunk.line:
        first, last = text.lines_of(span)
        if first + hunk.line - 1 > last:
            raise Refused(
                "bad_lines",
                f"The address in {text.path} has {last - first + 1} lines, so there is no line "
                f"{hunk.line} in it. Count from 1 at its first line.",
            )
        span = text.span_of(first + hunk.line - 1, first + hunk.line - 1)
    return _by_content(text, hunk, span) if hunk.old else [span]
