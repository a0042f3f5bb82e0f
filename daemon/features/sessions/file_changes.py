"""The files that a captured tool call changed, as far as the call and its working folder tell."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import Any

from aura.daemon.features.sessions.queries import descriptions, is_subagent
from aura.daemon.hosts.host import ToolKind
from aura.daemon.hosts.known import tool_kind
from aura.daemon.hosts.records import obj, string
from aura.daemon.hosts.shell import PATCHED_PATH, UNKNOWN, effects_of, resolve
from aura.daemon.hosts.targets import targets_of
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured, SessionBody, strings_in

# Claude Code's tool for commands keeps its folder from call to call, except in a subagent.
# When a command leaves the project, the host puts the shell back where it began.
_KEEPS_FOLDER = "Bash"
# The usual names of the editing tools that plugins and MCP servers add to any host.
_ADDED_EDITOR = re.compile(r"(?i)str_replace\w*|(\w*_)?file_(edit|write)")


def _kind(call: Event, body: EntryBody) -> ToolKind | None:
    assert isinstance(call.facts, EntryCaptured)
    return "edit" if _ADDED_EDITOR.fullmatch(body.tool) else tool_kind(call.facts.host, body.tool)


def command_of(call: Event, body: EntryBody) -> str:
    """Return the shell command that a call ran, if it ran one."""
    if _kind(call, body) != "shell":
        return ""
    fields = obj(body.arguments)
    command = fields.get("command") or fields.get("cmd")
    join = shlex.join if isinstance(command, list) else " ".join
    return join(list(strings_in(command or body.arguments)))


def _named_paths(value: Any) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, dict) else ():
        if name in ("path", "file_path", "filePath", "notebook_path") and isinstance(item, str):
            yield item
        for inner in item if isinstance(item, list) else ():
            yield from _named_paths(inner)


def _written_paths(call: Event, body: EntryBody) -> list[str]:
    kind, fields = _kind(call, body), obj(body.arguments)
    if kind in ("edit", "write") and fields.get("command") != "view" and not fields.get("dry_run"):
        return list(_named_paths(fields))
    if kind == "patch" or "tools.apply_patch" in command_of(call, body):
        return [*PATCHED_PATH.findall(body.content()), *string(fields.get("path")).split(", ")]
    return effects_of(command_of(call, body)).changed if kind == "shell" else []


class FileChanges:
    """Answers for the calls of one view, and follows each conversation's folder only once."""

    def __init__(self, view: View) -> None:
        self._view = view
        self.first_folder = cache(self._first_folder)
        self._moves = cache(self._read_moves)

    def changed_by(self, call: Event) -> set[str]:
        """Return paths that are absolute, unless the log names no folder."""
        body = call.body_as(EntryBody)
        if not (body and (paths := _written_paths(call, body)) and self._had_effect(call, body)):
            return set()
        # Following a conversation's folder reads all of its calls.
        stood_in = (
            "" if all(PurePath(path).is_absolute() for path in paths) else self.folder_of(call)
        )
        folder = resolve(stood_in, targets_of(body.arguments).folder)
        return {resolve(folder, path.strip()) for path in paths if path.strip()} - {UNKNOWN}

    def folder_of(self, call: Event) -> str:
        """Return the folder in which the host's shell stood when a call began."""
        moves = self._moves(call.conversation or "")
        return moves[bisect_left(moves, (call.seq, "")) - 1][1]

    def _first_folder(self, conversation: str) -> str:
        bodies = (event.body_as(SessionBody) for event in descriptions(self._view, conversation))
        return next((body.cwd for body in bodies if body and body.cwd), "")

    def _had_effect(self, call: Event, body: EntryBody) -> bool:
        """A command may write and then fail. One that was denied has no exit code."""
        assert isinstance(call.facts, EntryCaptured)
        key = bytes.fromhex(call.conversation or ""), bytes.fromhex(call.facts.call or ""), call.seq
        sql = "SELECT failed, result FROM session_calls WHERE (conversation, call, seq) = (?, ?, ?)"
        # A second reading of the same call has no row, and so is not counted again.
        failed, result = self._view.db.execute(sql, key).fetchone() or (True, None)
        if not (failed and result and command_of(call, body)):
            return not failed
        facts = self._view.get(result.hex()).facts
        return isinstance(facts, EntryCaptured) and facts.exit_code is not None

    def _read_moves(self, conversation: str) -> list[tuple[int, str]]:
        """Return each call that left the shell in another folder, with that folder."""
        view, moves = self._view, [(0, self.first_folder(conversation))]
        if is_subagent(view, conversation):
            return moves
        sql = """SELECT seq FROM session_calls
            WHERE conversation = ? AND result IS NOT NULL AND NOT failed ORDER BY seq"""
        for (seq,) in view.db.execute(sql, [bytes.fromhex(conversation)]).fetchall():
            body = view.by_seq([seq])[seq].body_as(EntryBody)
            if not body or body.tool != _KEEPS_FOLDER:
                continue
            fields = obj(body.arguments)
            command = string(fields.get("command"))
            if ("cd" in command or "pushd" in command) and not fields.get("run_in_background"):
                to, first = resolve(moves[-1][1], effects_of(command).folder), moves[0][1]
                moves.append((seq, to if PurePath(to).is_relative_to(first) else first))
        return moves
