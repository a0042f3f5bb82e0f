"""What setting up any host has in common.

Only the person's own settings are edited, never a project's, so nothing can be committed by
accident. The same entries then run in every project, and the daemon knows which are connected.
"""

import json
import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import aura.vendor
from aura.daemon.hosts.settings_edits import JsonFile, Plan, Receipt
from aura.schema.home import Home
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.sessions import Host
from aura.schema.stored import load_state, save_state

VENDOR = Path(aura.vendor.__file__).resolve().parent
HOOKS: dict[str, dict[str, Any]] = json.loads((VENDOR / "hooks.json").read_bytes())
_FIRST_HOOKS = ("SessionStart", "UserPromptSubmit")  # Every version has installed these.
_PLAIN = re.compile(r"[A-Za-z0-9_./:-]+")
_QUOTE = re.compile("['\u2018-\u201b]")  # PowerShell also ends a string at a curly quote.


def aura_program() -> list[str]:
    """Name this installation in full: a host's PATH may lack it, or hold another."""
    script = Path(sysconfig.get_path("scripts"), "aura.exe" if os.name == "nt" else "aura")
    if script.is_file():
        return [script.as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "aura.cli"]


def for_powershell(arguments: Sequence[str]) -> str:
    """Return a command line. One that needs no quotes also runs in cmd.exe."""
    words = [
        word if _PLAIN.fullmatch(word) else "'" + _QUOTE.sub(r"\g<0>\g<0>", word) + "'"
        for word in arguments
    ]
    return " ".join(words if words[0] == arguments[0] else ["&", *words])


def _line(hook: dict[str, Any]) -> str:
    arguments = hook.get("args")
    return " ".join(
        map(str, [hook.get("command"), *(arguments if type(arguments) is list else ())])
    )


class Headless(NamedTuple):
    """How to have a host answer the request on its standard input, and then exit."""

    arguments: list[str]
    environment: dict[str, str]  # Added to the person's own.


class Setup:
    host: ClassVar[Host]
    program: ClassVar[str]  # The command that starts the host.
    asks_before_tools: ClassVar[bool] = False
    next_step: ClassVar[str]

    def __init__(self, home: Home, folder: str | None = None) -> None:
        self.home = home
        self.basics = KNOWN_HOSTS[self.host]
        self.folder = Path(folder) if folder else self.basics.folder()
        self._receipts = home.root / "receipts.json"

    @property
    def settings_folder(self) -> Path:
        return self.folder

    def install(self, plan: Plan, allow_tools: bool) -> None:
        raise NotImplementedError

    def uninstall(self, plan: Plan) -> None:
        raise NotImplementedError

    def installed_hook(self) -> str | list[str] | None:
        """Return what the host would run, as a shell's command or as arguments."""
        raise NotImplementedError

    def headless(self, program: str, tools: Sequence[str], folder: Path, scratch: Path) -> Headless:
        """Allow one run in `folder` only these tools of Aura's. Files may be put in `scratch`."""
        raise NotImplementedError

    def installed_server(self) -> list[str] | None:
        """Return the command of Aura's MCP server. A host with a plugin has none."""
        return None

    def missing_hooks(self) -> list[str]:
        """Return the events that Aura has come to use since it set this host up."""
        return []

    def obstacle(self) -> tuple[str, str] | None:
        """Return what in the host's settings keeps Aura's entries from running, and its fix."""
        return None

    def arguments(self, command: str) -> list[str]:
        # Codex gives a server hardly any of its environment, so AURA_HOME would be lost.
        return [*aura_program(), command, "--host", self.host, "--home", self.home.root.as_posix()]

    def new_plan(self) -> Plan:
        return Plan(load_state(self._receipts, dict[str, Receipt]).get(str(self.folder), Receipt()))

    def keep(self, receipt: Receipt | None) -> None:
        receipts = load_state(self._receipts, dict[str, Receipt])
        receipts.pop(str(self.folder), None)
        save_state(self._receipts, receipts | ({str(self.folder): receipt} if receipt else {}))

    def own_hooks(self, file: JsonFile, event: str) -> list[tuple[str, str, int, str, int]]:
        return [
            ("hooks", event, group, "hooks", position)
            for group in range(len(file.items(("hooks", event))))
            for position, hook in enumerate(file.items(("hooks", event, group, "hooks")))
            if isinstance(hook, dict) and f" hook --host {self.host} --home " in _line(hook)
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

    def hook_in(self, path: Path) -> str | list[str] | None:
        with self.new_plan().json_file(path) as file:
            own = [self.own_hooks(file, event) for event in _FIRST_HOOKS]
            if not all(own):
                return None
            if file.items((*own[0][0], "args")):
                return command_of(file.json.get(own[0][0]))
            return str(file.json.get((*own[0][0], "command")))

    def hooks_missing_in(self, path: Path) -> list[str]:
        with self.new_plan().json_file(path) as file:
            missing = [event for event in HOOKS if not self.own_hooks(file, event)]
        return [] if len(missing) == len(HOOKS) else missing

    def is_own_server(self, entry: object) -> bool:
        """Tell Aura's entry from one that the person wrote under the same name."""
        arguments = entry.get("args") if isinstance(entry, dict) else None
        return isinstance(arguments, list) and arguments[-5:-1] == self.arguments("mcp")[-5:-1]


def command_of(entry: object) -> list[str] | None:
    if isinstance(entry, dict) and "command" in entry:
        return [str(part) for part in (entry["command"], *entry.get("args", ()))]
    return None
