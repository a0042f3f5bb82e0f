"""Importing session logs, and how much of them is kept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.operations import Operation, Reply, Request
from aura.schema.settings import Settings

UPCOMING_LOGS_MAX = 8

Severity = Literal["error", "warning", "note"]
Verdict = Literal["valid", "warnings", "corrupt"]


class Finding(Struct):
    line: int
    severity: Severity
    code: str
    message: str


class CaptureSettings(Settings, frozen=True):
    section = "capture"
    privacy_words = (
        "capture", "keep", "tools", "privacy", "private", "prompts", "replies", "reasoning",
        "exclude", "pause", "record", "store",
    )  # fmt: skip

    keep: Annotated[
        Literal["everything", "tools"],
        Meta(description="`everything`, or `tools` to store only tool calls and their results."),
    ] = "everything"


class SessionImported(Reply):
    events: int  # Newly added by this request.
    workspace: str
    host: str | None  # None if the file is not a session log.
    bytes_read: int
    verdict: Verdict
    findings: list[Finding]  # The first few errors. `aura session validate` lists everything.
    left_out: int = 0  # Entries from a pause or an exclusion.
    resume: str | None = None  # Set when there is more: pass it in the next request.


class ImportSession(Request[SessionImported]):
    """Add a host's log to the ledger. What is there already is skipped."""

    operation = Operation("session_import", SessionImported, effect="write")

    path: str
    # File it under the folder that the log names, and under `workspace` only if it names none.
    own_workspace: bool = False
    # It was found in a folder, not chosen, so what was said while capture was off stays out.
    in_bulk: bool = False
    # Reply after about this long, so that the caller can show progress or stop.
    pause_after_ms: Annotated[int, Meta(ge=0)] | None = None
    resume: str | None = None
    # The logs that will be asked for next, in order, so that other cores can read them meanwhile.
    upcoming: Annotated[tuple[str, ...], Meta(max_length=UPCOMING_LOGS_MAX)] = ()


def upcoming_after(logs: Sequence[Path], place: int) -> tuple[str, ...]:
    return tuple(str(log.absolute()) for log in logs[place + 1 : place + 1 + UPCOMING_LOGS_MAX])
