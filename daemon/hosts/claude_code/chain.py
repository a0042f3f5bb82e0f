"""The links between a transcript's records."""

from collections.abc import Iterator
from typing import Literal

from aura.daemon.hosts.findings import Findings


class Chain:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        # Hashes take half the memory of the ids, and these are most of what a long log costs.
        self._parents: dict[int, int] = {}
        self._ahead: list[tuple[int, int, str]] = []  # Records that came before their parent.
        self._conflicts: set[tuple[str, str]] = set()

    def __contains__(self, uuid: str) -> bool:
        return hash(uuid) in self._parents

    def ancestry(self, uuid: str) -> Iterator[int]:
        """Yield the hashes of a record and of its ancestors. A cycle cannot make it endless."""
        record = hash(uuid)
        for _ in self._parents:
            if record not in self._parents:
                return
            yield record
            record = self._parents[record]

    def link(self, line: int, uuid: str, parent: str) -> Literal["new", "repeat", "conflict"]:
        parents, own, above = self._parents, hash(uuid), hash(parent)
        if (known := parents.get(own)) is None:
            if parent and above not in parents:
                self._ahead.append((line, own, parent))
            parents[own] = above
            return "new"
        if known == above or (uuid, parent) in self._conflicts:
            message = f"The record {uuid} appeared earlier. It is counted once."
            self._findings.add(line, "warning", "duplicate_record", message)
            return "repeat"
        self._conflicts.add((uuid, parent))
        message = f"The id {uuid} was used earlier with another parent. Both records are kept."
        self._findings.add(line, "error", "conflicting_duplicate", message)
        return "conflict"

    def finish(self) -> None:
        # Every cycle holds a record that came before its parent, so only those are followed.
        reached_from: dict[int, int] = {}
        for line, record, parent in self._ahead:
            if parent not in self:
                message = f"The parent record {parent} is not in this file."
                self._findings.add(line, "warning", "missing_parent", message)
                continue
            while record in self._parents and record not in reached_from:
                reached_from[record] = line
                record = self._parents[record]
            if reached_from.get(record) == line:
                message = "Following this record's parents leads round in a circle."
                self._findings.add(line, "error", "parent_cycle", message)
