"""Captured tool calls that bear on a process or on a file."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from aura.daemon.features.sessions.queries import call_failed, calls_under_way, descriptions
from aura.daemon.hosts.host import ToolKind
from aura.daemon.hosts.known import tool_kind
from aura.daemon.hosts.records import obj, string
from aura.daemon.ledger.view import View
from aura.schema.events import Event, conversation_id
from aura.schema.sessions import EntryBody, EntryCaptured, SessionBody, strings_in
from aura.schema.workbench import ToolCall

# A process's start time is known to about a second, and `command &` returns before it starts.
CLOCK_SLACK_MS = 2000
CALLS_NEAR_A_START_MAX = 30
CALLS_SEARCHED_MAX = 1500
CALLS_PER_PAGE = 200
CALLS_LISTED_MAX = 20
COMMAND_CHARS_MAX = 600

READING_TOOLS = ("read", "grep", "glob")

# The usual names of the editing tools that plugins and MCP servers add to any host.
_ADDED_EDITOR = re.compile(r"(?i)str_replace\w*|(\w*_)?file_(edit|write)")
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)(?:\\n|[\r\n]|$)")
_WRITING = r"(?:>\s*|\b(?:sed\s+-\w*i|perl\s+-\w*i|tee|mv|cp|rm|touch)\b[^|;&\n]{0,400}?\s)[\"']?"


def _kind(call: Event, body: EntryBody) -> ToolKind | None:
    assert isinstance(call.facts, EntryCaptured)
    return "edit" if _ADDED_EDITOR.fullmatch(body.tool) else tool_kind(call.facts.host, body.tool)


def command_of(event: Event, body: EntryBody) -> str:
    """Return the shell command that a call ran, if it ran one."""
    if _kind(event, body) != "shell":
        return ""
    fields = obj(body.arguments)
    return " ".join(strings_in(fields.get("command") or fields.get("cmd") or body.arguments))


def _described(event: Event, body: EntryBody) -> ToolCall:
    assert isinstance(event.facts, EntryCaptured) and event.conversation
    command = command_of(event, body)[:COMMAND_CHARS_MAX]
    host, time = event.facts.host, event.occurred_ms
    return ToolCall(event.id, event.conversation, host, body.tool, command, time)


def shell_calls_at(view: View, session: str, time_ms: int) -> list[ToolCall]:
    """Return the shell calls of a host's session that were under way at a time."""
    window = time_ms - CLOCK_SLACK_MS, time_ms + CLOCK_SLACK_MS
    events = calls_under_way(view, conversation_id(session), *window, CALLS_NEAR_A_START_MAX)
    return [
        _described(event, body)
        for event in events
        if (body := event.body_as(EntryBody)) and command_of(event, body)
    ]


def _named_paths(value: Any) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, dict) else ():
        if name in ("path", "file_path", "notebook_path") and isinstance(item, str):
            yield item
        for inner in item if isinstance(item, list) else ():
            yield from _named_paths(inner)


def _written_paths(event: Event, body: EntryBody, name: str) -> Iterator[str]:
    kind, fields, text = _kind(event, body), obj(body.arguments), body.content()
    if kind in ("edit", "write") and fields.get("command") != "view" and not fields.get("dry_run"):
        yield from _named_paths(fields)
    elif kind == "patch":
        yield from (*_PATCHED.findall(text), *string(fields.get("path")).split(", "))
    elif command := command_of(event, body):
        yield from _PATCHED.findall(command)
        path = rf"((?:[^\s\"'>|;&]{{0,400}}/)?{re.escape(name)})(?![\w./-])"
        yield from re.findall(_WRITING + path, command)


class _Place(NamedTuple):
    top: Path
    file: Path

    def is_meant(self, written: str, cwd: Path) -> bool:
        """A conversation that ran elsewhere, such as in a worktree, had its own copy of the top."""
        path = Path(os.path.normpath(cwd / written.strip()))
        if not cwd.is_relative_to(self.top) and path.is_relative_to(cwd):
            path = self.top / path.relative_to(cwd)
        return path == self.file


def _counts(view: View, call: Event, *, if_failed: bool) -> bool:
    """A second reading of the same call has no row, so the call is listed once."""
    failed = call_failed(view, call)
    return failed is not None and (if_failed or not failed)


def calls_that_changed(view: View, top: Path, file: Path, suspects: list[int]) -> list[ToolCall]:
    """`suspects` are the sequence numbers of calls that may name the file, newest first."""

    @cache
    def cwd_of(conversation: str | None) -> Path:
        bodies = (event.body_as(SessionBody) for event in descriptions(view, conversation))
        return next((Path(body.cwd) for body in bodies if body and body.cwd), top)

    place, found = _Place(top, file), list[ToolCall]()
    for start in range(0, len(suspects), CALLS_PER_PAGE):
        for event in reversed(view.by_seq(suspects[start : start + CALLS_PER_PAGE]).values()):
            body = event.body_as(EntryBody)
            if body is None or file.name not in str(body.arguments):
                continue
            paths = _written_paths(event, body, file.name)
            is_written = any(place.is_meant(path, cwd_of(event.conversation)) for path in paths)
            # A command may write a file and then fail. An edit that fails has written nothing.
            if is_written and _counts(view, event, if_failed=bool(command_of(event, body))):
                found.append(_described(event, body))
        if len(found) >= CALLS_LISTED_MAX:
            break
    return sorted(found, key=lambda call: -call.time_ms)[:CALLS_LISTED_MAX]
