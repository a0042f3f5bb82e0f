"""What the rest of Aura knows of DSH."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from aura.daemon.hosts.host import Host

if TYPE_CHECKING:
    from aura.daemon.hosts.reader import Reader
    from aura.daemon.hosts.setup import Setup

_LOG_NAME = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")


class Dsh(Host):
    name = "dsh"
    tools = {
        "shell": "bash pwsh terminal_send",
        "read": "read read_image",
        "edit": "edit",
        "write": "write",
        "search": "grep glob web_search",
        "fetch": "web_fetch",
        "delegate": "subagent subagent_fork",
        "question": "ask_user_question exit_plan_mode",
        "todo_list": "todo_write",
    }
    replaced_todo_tools = ("todo_write",)

    def reader(self) -> "type[Reader]":
        from aura.daemon.hosts.dsh.reader import DshReader

        return DshReader

    def setup(self) -> "type[Setup]":
        from aura.daemon.hosts.dsh.setup import DshSetup

        return DshSetup

    def log_identity(self, path: Path) -> tuple[str, ...]:
        return path.parts[-3:-1]

    def outdated_logs(self, names: list[str]) -> Iterable[str]:
        """DSH migrates a log to a new file beside it, which has the format in its name."""
        formats = {name: int(m[1] or 0) for name in names if (m := _LOG_NAME.fullmatch(name))}
        newest = max(formats.values(), default=0)
        return (name for name, number in formats.items() if number < newest)

    def subagent_logs(self, path: Path) -> Iterable[Path]:
        return path.parent.parent.glob("*/session*") if path.name.startswith("session.") else ()
