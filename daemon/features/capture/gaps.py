"""Leaving out what was said while capture was paused, or in a folder that was excluded."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from aura.daemon.hosts.reader import Entry
from aura.daemon.hosts.targets import Targets
from aura.schema.connections import Gap
from aura.schema.sessions import EntryCaptured, SessionBody
from aura.schema.times import now_ms

# Given a path, a time and a branch, it returns the folders whose exclusion covers that path.
Lineage = Callable[[Path, int, str | None], list[Path]]


class ExclusionCheck:
    """Tells which entries were made in an excluded folder, or by a tool that reached into one."""

    def __init__(self, exclusions: Iterable[Gap], lineage: Lineage) -> None:
        self._exclusions = list(exclusions)
        self._lineage = lineage
        self.crossed: set[Path] = set()  # The excluded folders that the conversation entered.

    def holds_back(self, entries: list[Entry]) -> list[bool]:
        if not self._exclusions:
            return [False] * len(entries)
        over: dict[tuple[str, Targets | None], list[Gap]] = {}
        over_paths: dict[str, list[Gap]] = {}
        held = []
        for entry in entries:
            time_ms, folder = entry.occurred_ms or now_ms(), entry.folder
            if (folder, None) not in over:
                over[folder, None] = self._over(folder, time_ms, entry.branch)
            if entry.targets and (folder, entry.targets) not in over:
                paths = {self._path_meant(folder, word) for word in entry.targets.named()}
                over_paths |= {new: self._over(new, time_ms) for new in paths - over_paths.keys()}
                over[folder, entry.targets] = [gap for path in paths for gap in over_paths[path]]
            gaps = over[folder, None] + over[folder, entry.targets]
            # An exclusion that still holds also covers what was said before it began.
            held.append(any(gap.end_ms is None or gap.meets(time_ms, time_ms) for gap in gaps))
        return held

    def _path_meant(self, folder: str, word: str) -> str:
        """Return nothing for the many words of a command that name no path. That saves time."""
        path = os.path.normpath(os.path.join(folder, word))  # noqa: PTH118 - strings are quicker.
        is_bare = os.path.dirname(path) == folder and not os.path.lexists(path)  # noqa: PTH120
        return "" if is_bare and all(gap.scope != path for gap in self._exclusions) else path

    def _over(self, where: str, time_ms: int, branch: str | None = None) -> list[Gap]:
        """Return the exclusions over a conversation's folder or, with no branch, a tool's path."""
        path = Path(where)
        with suppress(OSError, ValueError, RuntimeError):  # A tool may be given any text.
            roots = self._lineage(path, time_ms, branch) if path.is_absolute() else []
            gaps = [gap for gap in self._exclusions if any(map(gap.covers, roots))]
            if gaps and branch is not None:
                self.crossed.add(path)
            return gaps
        return []


def _sums_up(entry: Entry) -> bool:
    """A title or a compaction is made from all that was said. A model's name is not."""
    if isinstance(entry.body, SessionBody):
        return bool(entry.body.title)
    return isinstance(entry.facts, EntryCaptured) and entry.facts.kind == "compaction"


class EntryFilter:
    """Takes one log's entries in order, and keeps those that no pause or exclusion covers."""

    def __init__(self, gaps: Iterable[Gap], exclusion_check: ExclusionCheck) -> None:
        self.gaps = list(gaps)
        self.exclusion_check = exclusion_check
        self.left_out = 0
        self._has_strayed = False
        # What the skipped part says of its conversation, kept for the first entry that is not.
        self._descriptions: list[Entry] = []

    def skip(self, entries: list[Entry]) -> None:
        self._has_strayed = self._has_strayed or any(self.exclusion_check.holds_back(entries))
        for entry in entries:
            self._leave_out(entry)

    def _leave_out(self, entry: Entry) -> None:
        if isinstance(entry.body, SessionBody) and not entry.body.title:
            self._descriptions.append(entry)
        else:
            self.left_out += 1

    def wanted(self, entries: list[Entry]) -> list[Entry]:
        times = [entry.occurred_ms for entry in entries] if self.gaps else []
        span = min(times, default=0), max(times, default=0)
        near = [gap for gap in self.gaps if gap.meets(*span)]
        kept = []
        for entry, is_held in zip(entries, self.exclusion_check.holds_back(entries), strict=True):
            self._has_strayed |= is_held
            time_ms = entry.occurred_ms
            is_off = near and any(gap.meets(time_ms, time_ms) for gap in near)
            if is_held or is_off or (self._has_strayed and _sums_up(entry)):
                self._leave_out(entry)
            else:
                kept.append(entry)
        if kept and self._descriptions:
            kept, self._descriptions = self._descriptions + kept, []
        return kept
