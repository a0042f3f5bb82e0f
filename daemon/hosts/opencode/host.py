"""What the rest of Aura knows of OpenCode."""

from typing import TYPE_CHECKING

from aura.daemon.hosts.host import Host
from aura.daemon.hosts.opencode.store import OpenCodeStore

if TYPE_CHECKING:
    from aura.daemon.hosts.reader import Reader
    from aura.daemon.hosts.setup import Setup


class OpenCode(Host):
    name = "opencode"
    tools = {
        "shell": "bash",
        "read": "read",
        "edit": "edit multiedit",
        "write": "write",
        "patch": "apply_patch",
        "search": "grep glob websearch codesearch",
        "fetch": "webfetch",
        "delegate": "task",
        "question": "question plan_exit",
        "todo_list": "todowrite",
    }
    replaced_todo_tools = ("todowrite",)
    store = OpenCodeStore()

    def reader(self) -> "type[Reader]":
        from aura.daemon.hosts.opencode.reader import OpenCodeReader

        return OpenCodeReader

    def setup(self) -> "type[Setup]":
        from aura.daemon.hosts.opencode.setup import OpenCodeSetup

        return OpenCodeSetup
