"""Remembers, in memory only, what hooks and plugins have recently told the daemon."""

import re
import time
from collections import OrderedDict
from contextlib import suppress
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import TypeVar

import psutil

from aura.schema.times import now_ms

REMEMBERED_MAX = 500
WAIT_SECONDS = 25
_PID = re.compile(r"[0-9]{1,10}")

K = TypeVar("K")
V = TypeVar("V")


def remember(latest: OrderedDict[K, V], key: K, value: V, limit: int = REMEMBERED_MAX) -> None:
    latest[key] = value
    latest.move_to_end(key)
    while len(latest) > limit:
        latest.popitem(last=False)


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
        self.folders: OrderedDict[str, str] = OrderedDict()  # Where each session works.
        self._sessions: OrderedDict[str, str] = OrderedDict()
        self._waiting: OrderedDict[str, tuple[int, float]] = OrderedDict()
        self._turn_ends: OrderedDict[str, int] = OrderedDict()
        self._started_ms = now_ms()
        self._told: OrderedDict[str, str] = OrderedDict()

    def end_turn(self, session: str) -> int:
        """Note that a turn has ended. Return when the last one did, or when the daemon started."""
        last_ms = self._turn_ends.get(session, self._started_ms)
        remember(self._turn_ends, session, now_ms())
        return last_ms

    def is_news(self, session: str, trouble: str) -> bool:
        was_told = self._told.get(session) == trouble
        remember(self._told, session, trouble)
        return not was_told

    def note_hook(self, pid: int, session: str) -> None:
        """A host runs its hook directly or through a shell, and its MCP server directly."""
        pid = _past_launchers(pid)
        remember(self._sessions, str(pid), session)
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.name().removesuffix(".exe").endswith(("sh", "cmd", "shell")):
                remember(self._sessions, str(process.ppid()), session)

    def session_of(self, pid: str) -> str | None:
        """Return the conversation for which a host's process last ran a hook."""
        return self._sessions.get(str(_past_launchers(int(pid)))) if _PID.fullmatch(pid) else None

    def note_waiting(self, conversation: str, pid: int) -> None:
        remember(self._waiting, conversation, (pid, time.monotonic()))

    def can_be_woken(self, conversation: str) -> bool:
        pid, since = self._waiting.get(conversation, (0, float("-inf")))
        return time.monotonic() - since < WAIT_SECONDS + 2 and psutil.pid_exists(pid)
