"""Leaving out what was said while capture was paused, or a workspace was excluded."""

from collections.abc import Iterable
from itertools import compress
from operator import not_

from aura.daemon.sessions.reader import Entry
from aura.schema.connections import Gap
from aura.schema.sessions import SessionBody


class Sieve:
    """Takes one log's entries in order."""

    def __init__(self, gaps: Iterable[Gap]) -> None:
        self.gaps = list(gaps)
        self.left_out = 0
        # What the skipped part says of its conversation, kept for the first entry that is not.
        self._descriptions: list[Entry] = []

    def skip(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            # A title is made from what was said. A folder or a model's name is not.
            if isinstance(entry.body, SessionBody) and not entry.body.title:
                self._descriptions.append(entry)
            else:
                self.left_out += 1

    def wanted(self, entries: list[Entry]) -> list[Entry]:
        times = [entry.occurred_ms for entry in entries] if self.gaps else []
        span = min(times, default=0), max(times, default=0)
        if near := [gap for gap in self.gaps if gap.meets(*span)]:
            inside = [any(gap.meets(time, time) for gap in near) for time in times]
            self.skip(compress(entries, inside))
            entries = list(compress(entries, map(not_, inside)))
        if entries and self._descriptions:
            entries, self._descriptions = self._descriptions + entries, []
        return entries
