"""What a conversation and its subagents did: files changed, checks left failing, and its end."""

import os
from pathlib import PurePosixPath

from aura.daemon.features.extraction.failures import Failure, unresolved
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.file_changes import FileChanges, command_of
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured

_CONVERSING = ("prompt", "reply", "tool_call", "tool_result")


def facts_of(entry: Event) -> EntryCaptured:
    assert isinstance(entry.facts, EntryCaptured)
    return entry.facts


def relative(path: str, folder: str) -> str:
    inside = folder and PurePosixPath(path).is_relative_to(folder)
    return str(PurePosixPath(path).relative_to(folder)) if inside else path


def _is_file(path: str, others: set[str]) -> bool:
    """What a shell command changes is a guess, which may be a branch, a folder or a device."""
    name = PurePosixPath(path)
    is_named_like_one = "." in name.name.rstrip(".") and "*" not in path
    is_under_a_file = str(name.parent) in others and name.parent.suffix
    return (is_named_like_one and not is_under_a_file) or os.path.isfile(path)  # noqa: PTH113


def changed_files(view: View, session: Session, holding: str = "") -> dict[str, Event]:
    """Return the last call that changed each path, the latest first."""
    changes, found = FileChanges(view), dict[str, Event]()
    for call, _ in queries.calls(view, session.id):
        if (body := call.body_as(EntryBody)) and holding in body.content():
            for path in sorted(paths := changes.changed_by(call)):
                if not command_of(call, body) or _is_file(path, paths):
                    found.setdefault(path, call)
    return found


def failing_checks(view: View, session: Session, calls_max: int = -1) -> list[Failure]:
    if not any(each.failures for each in (session, *session.subagents)):
        return []
    commands = [
        (call, result)
        for call, result in queries.calls(view, session.id, calls_max)
        if result and (body := call.body_as(EntryBody)) and command_of(call, body)
    ]
    results = view.by_id(result for _, result in commands)
    return unresolved(each for call, id in commands[::-1] for each in (call, results[id]))


def last_step(view: View, session: Session) -> Event | None:
    """Return the last thing that was said or done, or the error that ended a turn."""
    for entry in queries.entries_before(view, session.id):
        facts = facts_of(entry)
        if (facts.kind in _CONVERSING or facts.failed) and not queries.is_withdrawn(view, entry):
            body = entry.body_as(EntryBody) or EntryBody()
            if facts.kind != "prompt" or not body.label.startswith("/"):  # Such as /exit.
                return entry
    return None


def is_cut_short(view: View, session: Session) -> bool:
    last = last_step(view, session)
    return bool(last and facts_of(last).kind != "reply")
