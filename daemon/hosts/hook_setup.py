"""Setting up a host that has no plugin: hooks in a JSON file, and an entry for the MCP server."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from aura.daemon.hosts.settings_edits import JsonFile, reading_json
from aura.daemon.hosts.setup import VENDOR, Setup, aura_program

HOOKS: dict[str, dict[str, Any]] = json.loads((VENDOR / "hooks.json").read_bytes())
_FIRST_HOOKS = ("SessionStart", "UserPromptSubmit")  # Every version has installed these.
_PLAIN = re.compile(r"[A-Za-z0-9_./:-]+")
_QUOTE = re.compile("['\u2018-\u201b]")  # PowerShell also ends a string at a curly quote.


def for_powershell(arguments: Sequence[str]) -> str:
    """Return a command line. One that needs no quotes also runs in cmd.exe."""
    words = [
        word if _PLAIN.fullmatch(word) else "'" + _QUOTE.sub(r"\g<0>\g<0>", word) + "'"
        for word in arguments
    ]
    return " ".join(words if words[0] == arguments[0] else ["&", *words])


def command_of(entry: object) -> list[str] | None:
    """Return the program and the arguments that a hook's or a server's entry names."""
    if not (isinstance(entry, dict) and "command" in entry):
        return None
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return [str(part) for part in (entry["command"], *arguments)]


class HookSetup(Setup):
    hooks_name: ClassVar[str]  # The file of hooks, in the host's folder.

    @property
    def hooks_file(self) -> Path:
        return self.folder / self.hooks_name

    def arguments(self, command: str) -> list[str]:
        # Codex gives a server hardly any of its environment, so AURA_HOME would be lost.
        return [*aura_program(), command, "--host", self.host, "--home", self.home.root.as_posix()]

    def server_entry(self) -> dict[str, Any]:
        command, *arguments = self.arguments("mcp")
        return {"command": command, "args": arguments}

    def is_own_server(self, entry: object) -> bool:
        """Tell Aura's entry from one that the person wrote under the same name."""
        arguments = entry.get("args") if isinstance(entry, dict) else None
        return isinstance(arguments, list) and arguments[-5:-1] == self.arguments("mcp")[-5:-1]

    def own_hooks(self, file: JsonFile, event: str) -> list[tuple[str, str, int, str, int]]:
        return [
            ("hooks", event, group, "hooks", position)
            for group in range(len(file.items(("hooks", event))))
            for position, hook in enumerate(file.items(("hooks", event, group, "hooks")))
            if f" hook --host {self.host} --home " in " ".join(command_of(hook) or ())
        ]

    def windows_hook(self) -> dict[str, Any]:
        """Return the fields of a hook's entry that say what to run on Windows."""
        return {"command": for_powershell(self.arguments("hook"))}

    def add_hooks(self, file: JsonFile) -> None:
        """Append them, or update them in place: Codex trusts a hook by its position."""
        fields = {"command": shlex.join(self.arguments("hook"))}
        if sys.platform == "win32":
            fields = self.windows_hook()
        for event, entry in HOOKS.items():
            if own := self.own_hooks(file, event):
                if "args" not in fields and file.json.get((*own[0], "args")) is not None:
                    file.remove((*own[0], "args"))
                for name, value in fields.items():
                    file.put((*own[0], name), value)
            else:
                file.put(("hooks", event, -1), {"hooks": [entry | fields]})

    def remove_hooks(self, file: JsonFile) -> None:
        for event in reversed(HOOKS):
            for path in reversed(self.own_hooks(file, event)):
                file.remove(path if len(file.items(path[:-1])) > 1 else path[:3])

    def installed_hook(self) -> str | list[str] | None:
        with reading_json(self.hooks_file) as file:
            own = [self.own_hooks(file, event) for event in _FIRST_HOOKS]
            if not all(own):
                return None
            hook = own[0][0]
            if file.items((*hook, "args")):
                return command_of(file.json.get(hook))
            return str(file.json.get((*hook, "command")))

    def missing_hooks(self) -> list[str]:
        with reading_json(self.hooks_file) as file:
            missing = [event for event in HOOKS if not self.own_hooks(file, event)]
        return [] if len(missing) == len(HOOKS) else missing
