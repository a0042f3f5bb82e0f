"""Checks an edit against what its caller last read, so that no unseen change is overwritten."""

from pathlib import Path

from aura.daemon.features.files.addresses import candidates, locate, parse_handle, scopes_of, stale
from aura.daemon.features.files.line_matching import Gap, gaps
from aura.daemon.features.files.read_history import ReadHistory
from aura.daemon.features.files.text import Span, Text
from aura.schema.errors import Refused
from aura.schema.files import Hunk


class Locator:
    """Finds hunks in the current text of one file."""

    def __init__(self, path: Path, now: Text, read_history: ReadHistory) -> None:
        self._path = path
        self._now = now
        self._read_history = read_history
        self._gaps: dict[str, list[Gap]] = {}
        self.unverified = False

    def spans(self, hunk: Hunk) -> list[Span]:
        now = self._now
        version = parse_handle(hunk.handle).version if hunk.handle else hunk.version
        if version == now.version:
            return locate(now, hunk)
        if version and hunk.handle and not self._read_history.find(self._path, version):
            # The handle's fingerprint can still confirm lines that have not moved.
            return locate(now, hunk)
        if version:
            then = self._read_history.text_at(self._path, now.path, version)
            if hunk.replace_all and not scopes_of(hunk):
                return self._swept(hunk, then)
            return [self._carried(then, span) for span in locate(then, hunk)]
        if hunk.replace_all and not scopes_of(hunk):
            seen = self._read_history.newest_first(self._path)
            return self._swept(hunk, seen[0].text if seen else now)
        spans = locate(now, hunk)
        # A hunk that quotes the old text already shows what the caller expects to find.
        if not hunk.old:
            self._check_last_read(hunk, spans[0])
        return spans

    def _swept(self, hunk: Hunk, then: Text) -> list[Span]:
        spans = locate(self._now, hunk)
        earlier = then.chars.count(self._now[spans[0]])
        if earlier != len(spans):
            raise Refused(
                "stale_region",
                f"The old text was in {then.path} {earlier} times when it was read, and is there "
                f"{len(spans)} times now. Search for it, and repeat the edit.",
            )
        return spans

    def _moved(self, then: Text, span: Span) -> Span | None:
        """Return where a span is now, or None if any of its lines changed."""
        if then.version not in self._gaps:
            self._gaps[then.version] = gaps(then.chars.split("\n"), self._now.chars.split("\n"))
        first, last = then.lines_of(span)
        shift = 0
        for gap in self._gaps[then.version]:
            if gap.old_end < first:
                shift = gap.new_end - gap.old_end
            elif gap.old_start < last:
                return None
        start = span.start - then.start_of(first) + self._now.start_of(first + shift)
        moved = Span(start, start + span.end - span.start)
        was_unended = span.end == len(then.chars) and not then.chars.endswith("\n")
        is_intact = self._now[moved] == then[span]
        if is_intact and was_unended and span == then.widened(span):
            return self._now.widened(moved)  # Lines were added, which gave this one an ending.
        return moved if is_intact else None

    def _carried(self, then: Text, span: Span) -> Span:
        if moved := self._moved(then, span):
            return moved
        raise stale(then, span)

    def _check_last_read(self, hunk: Hunk, span: Span) -> None:
        """Compare the region with the newest read that showed it."""
        now, history = self._now, self._read_history.newest_first(self._path)
        for seen in history:
            if seen.text.version == now.version:
                if seen.covers(span):
                    return
                continue
            if not seen.spans and seen is not history[0]:
                continue  # It showed nothing, so there is no need to parse it.
            try:
                (earlier,) = locate(seen.text, hunk)
            except Refused:
                continue
            # Line numbers may also have come from a map, which shows no text.
            if seen.overlaps(earlier) or (hunk.lines and seen is history[0]):
                return self._compare(hunk, seen.text, earlier, span)
        self.unverified = True

    def _compare(self, hunk: Hunk, then: Text, earlier: Span, span: Span) -> None:
        now = self._now
        if then[earlier].removesuffix("\n") == now[span].removesuffix("\n"):
            return
        if hunk.lines and (moved := self._moved(then, earlier)):
            raise Refused(
                "ambiguous",
                f"Lines {hunk.lines} of {now.path} have moved since they were read. Add version "
                f"{then.version} to mean the lines as read, or choose by handle:"
                f"{candidates(now, [moved, span])}",
            )
        raise stale(then, earlier)
