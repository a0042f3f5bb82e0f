"""Remembers, in memory only, which parts of each file callers were recently shown."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aura.daemon.features.files.byte_patches import Change
from aura.daemon.features.files.text import Span, Text
from aura.schema.errors import Refused

KEPT_CHARS_MAX = 40 << 20
KEPT_VERSIONS_MAX = 1000
KEPT_SECONDS = 4 * 3600


@dataclass
class SeenVersion:
    text: Text
    spans: list[Span] = field(default_factory=list)  # These are sorted and do not overlap.
    at: float = 0.0

    def covers(self, span: Span) -> bool:
        return any(each.start <= span.start and span.end <= each.end for each in self.spans)

    def overlaps(self, span: Span) -> bool:
        return any(each.start < span.end and span.start < each.end for each in self.spans)


def merged(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end:
            span = Span(joined[-1].start, max(span.end, joined.pop().end))
        joined.append(span)
    return joined


def shifted(offset: int, changes: Sequence[Change]) -> int:
    """Return where an offset lies after the changes."""
    return offset + sum(each.growth for each in changes if each.end <= offset)


class ReadHistory:
    def __init__(self) -> None:
        # By path and version, the oldest first.
        self._seen: dict[tuple[str, str], SeenVersion] = {}
        self._chars = 0
        self._lock = threading.Lock()

    def note(self, path: Path, text: Text, spans: Iterable[Span]) -> None:
        with self._lock:
            earlier = self._seen.pop((str(path), text.version), None)
            self._chars += len(text.chars) - (len(earlier.text.chars) if earlier else 0)
            known = merged([*(earlier.spans if earlier else ()), *spans])
            self._seen[str(path), text.version] = SeenVersion(text, known, time.monotonic())
        self.expire()

    def carried(self, path: Path, old: Text, changes: Sequence[Change]) -> list[Span]:
        """Return where the parts that were seen of a text lie after changes to it."""
        seen = self.find(path, old.version)
        spans = seen.spans if seen else []
        return [Span(shifted(a, changes) if a else 0, shifted(b, changes)) for a, b in spans]

    def note_edit(
        self, path: Path, old: Text, new: Text, changes: Sequence[Change], written: Sequence[Span]
    ) -> None:
        """Move the seen spans to the edited text. The old text stays, for its handles."""
        moved = self.carried(path, old, changes)
        if seen := self.find(path, old.version):
            seen.spans = []  # The caller knows of its own edit, so this is no longer what it saw.
        self.note(path, new, [*moved, *written])

    def find(self, path: Path, version: str) -> SeenVersion | None:
        return self._seen.get((str(path), version))

    def text_at(self, path: Path, name: str, version: str) -> Text:
        if seen := self.find(path, version):
            return seen.text
        raise Refused(
            "unknown_version",
            f"{name} is not at version {version}, and Aura no longer holds that version to "
            "compare it with. Read the file again.",
        )

    def newest_first(self, path: Path) -> list[SeenVersion]:
        name = str(path)
        with self._lock:
            return [seen for (at, _), seen in reversed(self._seen.items()) if at == name]

    def expire(self) -> None:
        with self._lock:
            while oldest := next(iter(self._seen), None):
                fits = self._chars <= KEPT_CHARS_MAX and len(self._seen) <= KEPT_VERSIONS_MAX
                if fits and time.monotonic() - self._seen[oldest].at < KEPT_SECONDS:
                    break
                self._chars -= len(self._seen.pop(oldest).text.chars)

    def clear(self) -> None:
        with self._lock:
            self._seen, self._chars = {}, 0
