"""Answers a read with the smallest part of a file that serves the caller's purpose."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from aura.daemon.features.files import diffs
from aura.daemon.features.files.addresses import (
    MATCHES_MAX,
    missing,
    occurrences,
    only,
    symbol_span,
)
from aura.daemon.features.files.edit_plans import load
from aura.daemon.features.files.languages import DOCUMENTS, language_of
from aura.daemon.features.files.outline import Entry, outline
from aura.daemon.features.files.paths import Boundary
from aura.daemon.features.files.read_history import ReadHistory, merged
from aura.daemon.features.files.text import Document, Span, Text, flattened
from aura.schema.errors import Refused
from aura.schema.failures import Failure
from aura.schema.files import (
    CONTEXT_LINES,
    Excerpt,
    Mode,
    ReadFiles,
    Reading,
    Readings,
    Symbol,
)

LINE_NUMBER_CHARS = 6
HANDLE_CHARS = 40
HIT_CHARS_MAX = 400
DIGEST_LINES = 3

_NEEDS = {"around": ("symbol", "phrase"), "lines": ("lines",), "search": ("phrase",)}
_NEEDS["changed"] = ("since",)


def _mode_of(request: ReadFiles) -> Mode:
    given = [name for name in ("symbol", "phrase", "lines", "since") if getattr(request, name)]
    implied: dict[str, Mode] = {"symbol": "around", "phrase": "search", "lines": "lines"}
    mode = request.mode
    if mode == "auto" and (given or request.kind):
        mode = implied.get(given[0], "changed") if given else "map"
    needs = _NEEDS.get(mode, ())
    if len(given) != bool(needs) or not set(given) <= set(needs):
        takes = f"takes {' or '.join(needs)}, and no other address" if needs else "takes no address"
        raise Refused("bad_address", f"The mode `{mode}` {takes}. Change the one or the other.")
    return mode


class _Reader:
    def __init__(
        self,
        path: Path,
        document: Document,
        read_history: ReadHistory,
        request: ReadFiles,
        budget: int,
    ) -> None:
        self.path, self.document = path, document
        self.read_history, self.request = read_history, request
        self.text = text = document.text
        self.budget = budget
        self.shown: list[Span] = []
        self.reading = Reading(text.path, None, text.version, document.encoding, lines=text.count)

    def read(self, mode: Mode) -> Reading:
        self.reading.mode = mode
        perform: Callable[[], None] = getattr(self, f"_{mode}")
        perform()
        self.read_history.note(self.path, self.text, self.shown)
        return self.reading

    def _cut(self, note: str) -> None:
        self.reading.truncated = True
        self.reading.note = f"{note} {self.reading.note or ''}".strip()

    def _cost(self, span: Span) -> int:
        numbers = self.text.chars.count("\n", *span) * LINE_NUMBER_CHARS
        return span.end - span.start + numbers + HANDLE_CHARS

    def _add(self, span: Span, *, with_handle: bool = True) -> None:
        text = self.text
        is_whole = span == text.widened(span)
        handle = text.handle(span) if is_whole and with_handle else None
        self.reading.excerpts.append(Excerpt(*text.lines_of(span), text[span], handle))
        self.budget -= self._cost(span) - (0 if handle else HANDLE_CHARS)
        self.shown.append(span)

    def _show(self, span: Span) -> None:
        """Show as many of a span's lines as fit."""
        chars, end, left = self.text.chars, span.start, self.budget - HANDLE_CHARS
        while end < span.end:
            following = chars.find("\n", end, span.end) + 1 or span.end
            left -= following - end + LINE_NUMBER_CHARS
            if left < 0:
                break
            end = following
        line = self.text.line_at(end)
        if end == span.start < span.end:
            end += max(1, self.budget - LINE_NUMBER_CHARS - HANDLE_CHARS)
            self._cut(f"Line {line} is longer than the budget. Raise it, or search for a phrase.")
        elif end < span.end:
            last = self.text.lines_of(span)[1]
            self._cut(f"The budget is spent. Continue with lines {line}-{last}.")
        if end > span.start:
            self._add(Span(span.start, end))

    def _show_each(self, spans: Iterable[Span], advice: str, *, with_handles: bool) -> None:
        for span in spans:
            if self._cost(span) > self.budget:
                return self._cut(
                    f"There is more from line {self.text.line_at(span.start)}. {advice}"
                )
            self._add(span, with_handle=with_handles)

    def _probe(self) -> None:
        reading, document = self.reading, self.document
        reading.bytes, reading.bom = len(document.raw), bool(document.bom)
        reading.endings, reading.final_newline = document.endings(), self.text.chars.endswith("\n")
        reading.language = language_of(self.text.path)
        with suppress(Refused):
            reading.total = len(outline(self.text).entries) if self._is_quick() else None

    def _is_quick(self) -> bool:
        """Tell whether the structure is worth parsing for when nobody asked for it."""
        return len(self.text.chars) <= 1 << 19

    def _full(self) -> None:
        self._show(Span(0, len(self.text.chars)))

    def _auto(self) -> None:
        if self._cost(Span(0, len(self.text.chars))) > self.budget and self._is_quick():
            with suppress(Refused):
                if outline(self.text).entries:
                    self.reading.mode = "map"
                    self._map()
                    return self._cut("The text is over the budget, so this is its map.")
        self.reading.mode = "full"
        self._full()

    def _lines(self) -> None:
        self._show(self.text.line_range(self.request.lines or "", clip=True))

    def _entries(self) -> list[Entry]:
        kind = self.request.kind
        entries = [e for e in outline(self.text).entries if not kind or e.kind == kind.lower()]
        self.reading.total = len(entries)
        if not entries:
            self.reading.note = f"It has no {kind or 'symbol'}. Read its lines, or search it."
        if not outline(self.text).is_sound:
            self.reading.note = "Not all of it parses, so some symbols may be missing."
        return entries

    def _map(self) -> None:
        """List the outer levels first, so that a small budget still spans the whole file."""
        entries = self._entries()
        kept: list[tuple[int, Symbol]] = []
        for entry in sorted(entries, key=lambda entry: len(entry.names)):
            symbol = Symbol(entry.name, entry.kind, *self.text.lines_of(entry.span))
            self.budget -= len(symbol.label()) + 1
            if self.budget < 0:
                self._cut(f"{len(entries) - len(kept):,} more. Give a kind, or raise the budget.")
                break
            kept.append((entry.start, symbol))
        self.reading.symbols = [symbol for _, symbol in sorted(kept, key=lambda each: each[0])]

    def _openings(self, lines: int) -> Iterator[Span]:
        for entry in self._entries():
            start = end = self.text.widened(entry.span).start
            for _ in range(lines):
                end = self.text.chars.find("\n", end) + 1 or len(self.text.chars)
                if end >= entry.end:
                    break
            yield Span(start, min(end, start + HIT_CHARS_MAX))

    def _digest(self) -> None:
        if language_of(self.text.path) in DOCUMENTS:
            return self._map()
        spans = merged(self._openings(DIGEST_LINES))
        if sum(map(self._cost, spans)) > self.budget:
            spans = merged(self._openings(1))
        self._show_each(spans, "Read the map, or raise the budget.", with_handles=False)

    def _hits(self) -> list[Span]:
        """Find the phrase on each line. One with no capitals matches in either case."""
        chars, phrase = self.text.chars, flattened(self.request.phrase or "")
        found: Iterable[Span]
        if phrase == phrase.upper() or phrase != phrase.lower():
            found = occurrences(chars, phrase, Span(0, len(chars)), len(phrase))
        elif len(lowered := chars.lower()) == len(chars):
            found = occurrences(lowered, phrase, Span(0, len(chars)), len(phrase))
        else:
            found = (Span(*m.span()) for m in re.finditer(re.escape(phrase), chars, re.IGNORECASE))
        return list(islice(found, MATCHES_MAX))

    def _window(self, hit: Span, context: int, chars_max: int) -> Span:
        """Return the lines around a hit: fewer if they are too long, or else a part of one."""
        while True:
            lines = self.text.widened(hit, context)
            if lines.end - lines.start <= chars_max and self._cost(lines) <= chars_max:
                return lines
            if not context:
                margin = max(0, chars_max - self._cost(hit)) // 2
                return Span(max(lines.start, hit.start - margin), min(lines.end, hit.end + margin))
            context //= 2

    def _search(self) -> None:
        hits, context = self._hits(), self.request.context or 0
        self.reading.total = len({self.text.line_at(hit.start) for hit in hits})
        if not hits:
            self.reading.note = "No line matches."
        size = min(self.budget, HIT_CHARS_MAX * (2 * context + 1))
        windows = [self._window(hit, context, size) for hit in hits[: self.budget // 10]]
        joined = merged(windows)
        spans = joined if all(self._cost(span) <= self.budget for span in joined) else None
        advice = f"{self.reading.total:,} lines match. Narrow the phrase, or raise the budget."
        self._show_each(spans or dict.fromkeys(windows), advice, with_handles=True)
        if len(windows) < len(hits) and not self.reading.truncated:
            self._cut(advice)

    def _around(self) -> None:
        text, request = self.text, self.request
        context = CONTEXT_LINES if request.context is None else request.context
        if not request.symbol:
            if not (hits := self._hits()):
                raise missing(text, f"The phrase {request.phrase!r}")
            lines = {text.line_at(hit.start): hit for hit in reversed(hits)}
            hit = only(text, sorted(lines.values()), f"The phrase {request.phrase!r}")
            return self._show(self._window(hit, context, self.budget))
        span = symbol_span(text, request.symbol, any_case=True)
        own = text.widened(span)
        window = self._window(span, context, self.budget - 2 * HANDLE_CHARS)
        if window.start > own.start or window.end < own.end or self._cost(own) > self.budget:
            return self._show(span if span.start > own.start else own)
        # These are shown separately, so that the symbol's handle does not include its neighbours.
        for part in (Span(window.start, own.start), own, Span(own.end, window.end)):
            if part.start < part.end:
                self._add(part)

    def _changed(self) -> None:
        text, since = self.text, self.request.since or ""
        if since == text.version:
            self.reading.note = "Nothing has changed."
            return
        then: Text = self.read_history.text_at(self.path, text.path, since)
        changes = diffs.changes_between(then, text)
        diff = diffs.unified(then, text, changes, self.budget)
        self.reading.diff = diffs.clipped(diff, self.budget) if changes else None
        if len(diff) > self.budget:
            self._cut("The diff is over the budget. Raise it, or read lines.")
        elif not changes:
            self.reading.note = "Only line endings or the encoding have changed."
        else:
            self.shown += self.read_history.carried(self.path, then, changes)


def read_files(boundary: Boundary, read_history: ReadHistory, request: ReadFiles) -> Readings:
    """Read each file with an equal share of the budget. Among several, one may fail alone."""
    mode, readings = _mode_of(request), []
    share = request.budget // len(request.paths)
    for given in request.paths:
        try:
            path = boundary.confine(given)
            document = load(boundary, path, request.encoding)
            readings.append(_Reader(path, document, read_history, request, share).read(mode))
        except Refused as refusal:
            if len(request.paths) == 1:
                raise
            readings.append(Reading(given, error=Failure.of(refusal)))
    return Readings(files=readings)
