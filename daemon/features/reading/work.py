"""What a conversation and its subagents did: files changed, checks left failing, and its end."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from aura.daemon.features.extraction.failures import checks_in, unresolved
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.file_changes import FileChanges, command_of
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured, entry_body

_CONVERSING = ("prompt", "reply", "tool_call", "tool_result")
_FAILED = re.compile(
    r"^(\[\S+\] )?(FAIL(ED)?\s|--- FAIL|ERROR task failed|error(\[E\d+\]|: could not compile))"
    r"|\b[1-9]\d* (failed|failing)\b|^Found [1-9]\d* errors?\.?( in |$)|: error TS\d",
    re.MULTILINE,
)


def facts_of(entry: Event) -> EntryCaptured:
    assert isinstance(entry.facts, EntryCaptured)
    return entry.facts


def relative(path: str, folder: str) -> str:
    inside = folder and PurePosixPath(path).is_relative_to(folder)
    return str(PurePosixPath(path).relative_to(folder)) if inside else path


def changed_files(view: View, session: Session) -> dict[str, Event]:
    """Return the last call that changed each path, the latest first."""
    changes, found = FileChanges(view), dict[str, Event]()
    for call, _ in queries.calls(view, session.id):
        for path in sorted(changes.changed_by(call)):
            found.setdefault(path, call)
    return found


class FailingCheck(NamedTuple):
    call: Event
    result: Event
    passed_later: list[str]  # Other checks, which may cover this one.


def _unpiped(command: str, result: Event) -> Event:
    """A pipe, as into `tail`, hides a check's exit code. Its output still tells."""
    if "|" in command and facts_of(result).outcome == "ok" and _FAILED.search(result.content()):
        return replace(result, facts=replace(facts_of(result), outcome="failed", exit_code=1))
    return result


def failing_checks(view: View, session: Session, calls_max: int = -1) -> list[FailingCheck]:
    runs = [
        (call, _unpiped(command, view.get(result)), checks)
        for call, result in queries.calls(view, session.id, calls_max)
        if result and (body := call.body_as(EntryBody)) and (command := command_of(call, body))
        if (checks := checks_in(command))
    ]
    failed = {each.id for each in unresolved(e for run in runs[::-1] for e in run[:2])}
    found, passed = [], set[str]()
    for call, result, checks in runs:
        if result.id in failed and not queries.is_withdrawn(view, call):
            found.append(FailingCheck(call, result, sorted(passed)))
        elif facts_of(result).outcome == "ok":
            passed.update(checks)
    return found


def last_step(view: View, session: Session) -> Event | None:
    """Return the last thing that was said or done, or the error that ended a turn."""
    for entry in queries.entries_before(view, session.id):
        facts = facts_of(entry)
        if (facts.kind in _CONVERSING or facts.failed) and not queries.is_withdrawn(view, entry):
            body = entry_body(entry)
            if facts.kind != "prompt" or not body.label.startswith("/"):  # Such as /exit.
                return entry
    return None


def is_cut_short(view: View, session: Session) -> bool:
    last = last_step(view, session)
    return bool(last and facts_of(last).kind != "reply")
