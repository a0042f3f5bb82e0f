"""What the rest of Aura knows of Codex."""

from typing import TYPE_CHECKING

from aura.daemon.hosts.host import Host

if TYPE_CHECKING:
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
