"""The part of an import that needs no ledger: reading, masking, sealing and splitting words."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from aura.daemon.core.workspace_registry import WorkspaceRegistry
from aura.daemon.features.capture.gaps import EntryFilter, ExclusionCheck
from aura.daemon.features.index.documents import words_by_text
from aura.daemon.features.sessions.recording import Sealed, seal
from aura.daemon.hosts.reader import Entry
from aura.daemon.hosts.store import Stamp
from aura.daemon.hosts.stored_log import log_at
from aura.schema.capture import CaptureSettings, Finding, Verdict
from aura.schema.connections import Gap

BYTES_PER_PIECE = 1 << 20
ENTRIES_PER_PIECE = 256
ERRORS_REPORTED_MAX = 5


class Plan(Struct, frozen=True):
    """All that decides what is made of a log. Equal plans give the same pieces."""

    path: Path
    stamp: Stamp
    settings: CaptureSettings
    gaps: list[Gap]
    exclusions: list[Gap]
    registry: WorkspaceRegistry
    registry_revision: int  # 0 if there are no exclusions, since only they consult the registry.


class Piece(Struct):
    """Some entries of a log, and how its reading stood after them."""

    sealed: Sealed
    words: dict[str, str]  # See `words_by_text`.
    host: str | None
    bytes_read: int
    left_out: int
    verdict: Verdict
    errors: list[Finding]
    is_last: bool


def pieces_of(plan: Plan) -> Iterator[Piece]:
    log = log_at(plan.path)
    entry_filter = EntryFilter(plan.gaps, ExclusionCheck(plan.exclusions, plan.registry.lineage))

    def piece(entries: list[Entry], *, is_last: bool = False) -> Piece:
        sealed = seal(entries, plan.settings)
        errors = [finding for finding in log.findings.in_order() if finding.severity == "error"]
        return Piece(
            sealed,
            words_by_text(each.body for each in sealed.drafts.values()),
            log.reader.host if log.reader else None,
            log.offset,
            entry_filter.left_out,
            log.findings.verdict(),
            errors[:ERRORS_REPORTED_MAX],
            is_last,
        )

    waiting: list[Entry] = []
    sealed_bytes = 0
    for entries in log.whole():
        waiting += entry_filter.wanted(entries)
        is_heavy = log.plain_bytes - sealed_bytes >= BYTES_PER_PIECE
        while len(waiting) >= (1 if is_heavy else ENTRIES_PER_PIECE):
            yield piece(waiting[:ENTRIES_PER_PIECE])
            del waiting[:ENTRIES_PER_PIECE]
            sealed_bytes = log.plain_bytes
    yield piece(waiting, is_last=True)
