"""Remembers, in memory only, what hooks and plugins have recently told the daemon."""

import re
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import PureWindowsPath

import psutil

from aura.daemon.core.recent import Recent
from aura.schema.times import now_ms

WAIT_SECONDS = 25
_PID = re.compile(r"[0-9]{1,10}")


def _past_launchers(pid: int) -> int:
    """Return the nearest process, from this one upwards, that does not merely run `aura`.

    On Windows `aura.exe` and a virtual environment's `python.exe` each start a child and wait.
    """
    with suppress(psutil.Error, OverflowError, ValueError):
        while True:
            process = psutil.Process(pid)
            words = process.cmdline()
            is_launcher = any(
                PureWindowsPath(program).stem.lower() == "aura" and command in ("hook", "mcp")
                for program, command in pairwise(words[:5])
            )
            if not (is_launcher and (parent := process.parent())):
                break
            pid = parent.pid
    return pid


class Presence:
    def __init__(self) -> None:
        self.folders: Recent[str, str] = Recent()  # Where each session works.
        self._sessions: Recent[str, str] = Recent()
        self._waiting: Recent[str, tuple[int, float]] = Recent()
        self._turn_ends: Recent[str, int] = Recent()
        self._started_ms = now_ms()
        self._told: Recent[str, str] = Recent()

    def end_turn(self, session: str) -> int:
        """Note that a turn has ended. Return when the last one did, or when the daemon started."""
        last_ms = self._turn_ends.get(session, self._started_ms)
        self._turn_ends[session] = now_ms()
        return last_ms

    def is_news(self, session: str, trouble: str) -> bool:
        was_told = self._told.get(session) == trouble
        self._told[session] = trouble
        return not was_told

    def note_hook(self, pid: int, session: str) -> None:
        """A host runs its hook directly or through a shell, and its MCP server directly."""
        pid = _past_launchers(pid)
        self._sessions[str(pid)] = session
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name().removesuffix(".exe").endswith(("sh", "cmd", "shell")):
                self._sessions[str(process.ppid())] = session

    def session_of(self, pid: str) -> str | None:
        """Return the conversation for which a host's process last ran a hook."""
        return self._sessions.get(str(_past_launchers(int(pid)))) if _PID.fullmatch(pid) else None

    def note_waiting(self, conversation: str, pid: int) -> None:
        self._waiting[conversation] = (pid, time.monotonic())

    def can_be_woken(self, conversation: str) -> bool:
        pid, since = self._waiting.get(conversation, (0, float("-inf")))
        return time.monotonic() - since < WAIT_SECONDS + 2 and psutil.pid_exists(pid)
