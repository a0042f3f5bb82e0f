"""What the rest of Aura knows of Codex."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from aura.daemon.hosts.host import Host

if TYPE_CHECKING:
    from aura.daemon.hosts.context import OwnContext
    from aura.daemon.hosts.reader import Reader
    from aura.daemon.hosts.setup import Setup


class Codex(Host):
    name = "codex"
    tools = {
        "shell": "shell shell_command local_shell exec exec_command write_stdin",
        "read": "view_image",
        "patch": "apply_patch",
        "search": "web_search tool_search",
        "delegate": "spawn_agent",
        "question": "request_user_input",
        "todo_list": "update_plan",
    }

    def reader(self) -> "type[Reader]":
        from aura.daemon.hosts.codex.reader import CodexReader

        return CodexReader

    def setup(self) -> "type[Setup]":
        from aura.daemon.hosts.codex.setup import CodexSetup

        return CodexSetup

    def context(self) -> "type[OwnContext]":
        from aura.daemon.hosts.codex.context import CodexContext

        return CodexContext

    def subagent_logs(self, path: Path) -> Iterable[Path]:
        """A child may begin on a later day. Names sort by the time at which a log began."""
        from aura.daemon.hosts.codex.words import STORES, home_of

        home = home_of(path)
        logs = (log for store in STORES if home for log in (home / store).rglob("rollout-*"))
        day = path.name[: len("rollout-2000-01-01")]
        return sorted((log for log in logs if log.name >= day), key=lambda log: log.name)
