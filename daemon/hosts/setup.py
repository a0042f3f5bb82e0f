"""What setting up any host has in common.

Only the person's own settings are edited, never a project's, so nothing can be committed by
accident. The same entries then run in every project, and the daemon knows which are connected.
"""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import aura.vendor
from aura.daemon.hosts.settings_edits import Plan, Receipt
from aura.schema.home import Home
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.sessions import Host
from aura.schema.stored import load_state, save_state

VENDOR = Path(aura.vendor.__file__).resolve().parent


def aura_program() -> list[str]:
    """Name this installation in full: a host's PATH may lack it, or hold another."""
    script = Path(sysconfig.get_path("scripts"), "aura.exe" if os.name == "nt" else "aura")
    if script.is_file():
        return [script.as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "aura.cli"]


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

    def new_plan(self) -> Plan:
        return Plan(load_state(self._receipts, dict[str, Receipt]).get(str(self.folder), Receipt()))

    def keep(self, receipt: Receipt | None) -> None:
        receipts = load_state(self._receipts, dict[str, Receipt])
        receipts.pop(str(self.folder), None)
        save_state(self._receipts, receipts | ({str(self.folder): receipt} if receipt else {}))


class PluginSetup(Setup):
    """A host that loads Aura's plugin, which runs the hook and registers the tools."""

    def plugin_config(self) -> dict[str, Any]:
        return {"command": aura_program(), "home": self.home.root.as_posix()}

    def installed_config(self) -> dict[str, Any]:
        """Return the plugin's settings as the host has them. The person may have edited them."""
        raise NotImplementedError

    def installed_hook(self) -> list[str] | None:
        config = self.installed_config()
        if not (isinstance(command := config.get("command"), list) and command):
            return None
        return [*map(str, command), "hook", "--host", self.host, "--home", str(config.get("home"))]
