"""What the rest of Aura knows of Claude Code."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from aura.daemon.hosts.host import Host

if TYPE_CHECKING:
    from aura.daemon.hosts.context import OwnContext
    from aura.daemon.hosts.reader import Reader
    from aura.daemon.hosts.setup import Setup


class ClaudeCode(Host):
    name = "claude-code"
    tools = {
        "shell": "bash powershell monitor",
        "read": "read notebookread",
        "edit": "edit multiedit notebookedit",
        "write": "write",
        "search": "grep glob websearch toolsearch",
        "fetch": "webfetch",
        "delegate": "task agent",
        "question": "askuserquestion exitplanmode",
        "todo_list": "todowrite",
        "todo_create": "taskcreate",
        "todo_update": "taskupdate",
    }

    def reader(self) -> "type[Reader]":
        from aura.daemon.hosts.claude_code.reader import ClaudeReader

        return ClaudeReader

    def setup(self) -> "type[Setup]":
        from aura.daemon.hosts.claude_code.setup import ClaudeCodeSetup

        return ClaudeCodeSetup

    def context(self) -> "type[OwnContext]":
        from aura.daemon.hosts.claude_code.context import ClaudeContext

        return ClaudeContext

    def log_identity(self, path: Path) -> tuple[str, ...]:
        return path.parts[-3:]

    def subagent_logs(self, path: Path) -> Iterable[Path]:
        own = (path.parent / path.name.partition(".")[0]).glob("subagents/**/*")
        return [*own, *path.parent.glob("agent-*")]
