"""Listening processes that can be traced to an agent's shell call.

Two things must agree. The process, or an ancestor, carries the session id that a host puts in
its agent's shells; and that process started while a shell call of that session was under way.
A host's MCP servers have only the first, and a person's own programs at most the second.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import psutil

from aura.daemon.core.process_trees import end_trees, with_descendants
from aura.daemon.features.workbench import tool_calls
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.host_variables import SESSION_VARIABLES
from aura.schema.workbench import Service, ToolCall

_SHELLS = ("sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell", "cmd")


class _Seen(NamedTuple):
    process: psutil.Process
    parent: int
    started_ms: int
    sessions: frozenset[str]


class Listener(NamedTuple):
    line: list[_Seen]  # The process, then its ancestors.
    name: str
    command: str
    ports: list[int]
    words: frozenset[str]


class Traced(NamedTuple):
    service: Service
    line: list[psutil.Process]  # The process, then the ancestors that the same call started.


def _processes() -> dict[int, _Seen]:
    found = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process, environment = psutil.Process(pid), {}
            with suppress(psutil.Error, OSError):
                environment = process.environ()
            sessions = frozenset(filter(None, map(environment.get, SESSION_VARIABLES)))
            found[pid] = _Seen(process, process.ppid(), int(process.create_time() * 1000), sessions)
    return found


def _ancestry(seen: _Seen, everyone: dict[int, _Seen]) -> list[_Seen]:
    line = [seen]
    while (parent := everyone.get(line[-1].parent)) and parent not in line:
        # The process id now belongs to another process.
        if parent.started_ms > line[-1].started_ms:
            break
        line.append(parent)
    return line


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{2,}", text))


def _ports(process: psutil.Process) -> set[int]:
    sockets = process.net_connections("tcp")
    return {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN and each.laddr}


def _within_its_terminal(line: list[_Seen]) -> list[_Seen]:
    """Keep only the ancestors that share the process's terminal.

    An agent's program, such as tmux or an editor, may open a terminal in which a person types.
    """
    terminal = getattr(psutil.Process, "terminal", lambda process: None)
    if own := terminal(line[0].process):
        outside = (n for n, each in enumerate(line) if terminal(each.process) != own)
        return line[: next(outside, None)]
    return line


def listeners() -> list[Listener]:
    """Return the listening processes that descend from some agent's shell, parents first."""
    everyone, found = _processes(), []
    own = {each.process.pid for each in _ancestry(everyone[os.getpid()], everyone)}
    for pid, seen in everyone.items():
        line = _ancestry(seen, everyone)
        is_ours = pid in own or any(each.process.pid == os.getpid() for each in line)
        if is_ours or not any(each.sessions for each in line):
            continue
        with suppress(psutil.Error, OSError):
            if ports := _ports(seen.process):
                line = _within_its_terminal(line)
                commands = [" ".join(each.process.cmdline()) for each in line if each.sessions]
                command = mask(" ".join(seen.process.cmdline()))[: tool_calls.COMMAND_CHARS_MAX]
                name, words = seen.process.name(), _words(" ".join([command, *commands]))
                found.append(
                    Listener(line, _printable(name), _printable(command), sorted(ports), words)
                )
    return sorted(found, key=lambda listener: len(listener.line))


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _responsible(view: View, listener: Listener) -> ToolCall | None:
    """Of several calls, take the one that shares most words with the processes' commands."""

    def candidates() -> Iterator[tuple[tuple[int, int, int], ToolCall]]:
        for depth, seen in enumerate(listener.line):
            for session in seen.sessions:
                for call in tool_calls.shell_calls_at(view, session, seen.started_ms):
                    shared = len(_words(call.command) & listener.words)
                    yield (shared, depth, -abs(seen.started_ms - call.time_ms)), call

    return max(candidates(), key=lambda each: each[0], default=(None, None))[1]


def _started_by(view: View, call: ToolCall, line: list[_Seen]) -> list[psutil.Process]:
    def is_of_call(seen: _Seen) -> bool:
        return any(
            call in tool_calls.shell_calls_at(view, s, seen.started_ms) for s in seen.sessions
        )

    return [each.process for each in (line[0], *takewhile(is_of_call, line[1:]))]


def traced(view: View, found: list[Listener]) -> list[Traced]:
    services: dict[int, Traced] = {}
    for listener in found:
        own, *ancestors = listener.line
        above = [services[a.process.pid].service for a in ancestors if a.process.pid in services]
        is_worker = any(set(listener.ports) <= set(service.ports) for service in above)
        if not is_worker and (call := _responsible(view, listener)):
            pid, details = own.process.pid, (listener.name, listener.command, listener.ports)
            service = Service(pid, own.started_ms, *details, call)
            services[pid] = Traced(service, _started_by(view, call, listener.line))
    return sorted(services.values(), key=lambda each: each.service.ports)


def _supervisor(line: list[psutil.Process], spared: set[psutil.Process]) -> psutil.Process:
    """Return the highest ancestor that is there for this service alone, such as a watcher."""
    highest = line[0]
    with suppress(psutil.Error):
        for parent in line[1:]:
            is_shell = parent.name().removesuffix(".exe") in _SHELLS
            if (is_shell and len(parent.children()) > 1) or spared & with_descendants([parent]):
                break
            highest = parent
    return highest


def stop(wanted: list[Traced], listed: list[Traced]) -> None:
    """Stop services. psutil sends no signal if a process id has since been reused."""
    spared = {psutil.Process(), *(each.line[0] for each in listed if each not in wanted)}
    roots = [_supervisor(each.line, spared) for each in wanted]
    if survivors := end_trees(*roots):
        pids = ", ".join(str(process.pid) for process in survivors)
        raise Refused("not_stopped", f"Process {pids} did not stop. It may be another user's.")
