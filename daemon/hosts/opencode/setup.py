"""Connect OpenCode by putting one small file in its folder of plugins. No setting is edited."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aura.daemon.hosts.discovery import changed_file
from aura.daemon.hosts.records import obj, parsed, string
from aura.daemon.hosts.settings_edits import Plan, is_blank, read_text
from aura.daemon.hosts.setup import VENDOR, Headless, PluginSetup
from aura.schema.errors import Refused

_MARK = "// Added by `aura connect opencode`."
_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_CONFIG = re.compile(r"^const config = (\{.*\})\s*$", re.MULTILINE)


class OpenCodeSetup(PluginSetup):
    host = "opencode"
    program = "opencode"
    next_step = "Restart OpenCode."

    @property
    def settings_folder(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")

    @property
    def _loader(self) -> Path:
        return self.settings_folder / "plugins" / "aura.js"

    def install(self, plan: Plan, allow_tools: bool) -> None:
        old = read_text(self._loader)
        if not is_blank(old) and _MARK not in (old or ""):
            raise Refused(
                "bad_host_settings",
                f"{self._loader} is not Aura's file. Nothing was changed. Rename it and try again.",
            )
        plugin = VENDOR / "opencode" / "index.js"
        config = self.plugin_config()
        lines = [
            _MARK,
            f"import {{ start }} from {json.dumps(plugin.as_uri())}",
            f"const config = {json.dumps(config | {'plugin': plugin.as_posix()})}",
            "export const Aura = (input) => start(input, config)",
        ]
        plan.change(self._loader, old, "\n".join(lines) + "\n")

    def uninstall(self, plan: Plan) -> None:
        if _MARK in (old := read_text(self._loader) or ""):
            plan.change(self._loader, old, "")

    def installed_config(self) -> dict[str, Any]:
        found = _CONFIG.search(text := read_text(self._loader) or "")
        return obj(parsed(found[1])) if found and _MARK in text else {}

    def headless(self, program: str, tools: Sequence[str], folder: Path, scratch: Path) -> Headless:
        config = parsed(os.environ.get(_CONFIG_VARIABLE, "").strip() or "{}")
        if not isinstance(config, dict):  # Without it, another provider might get the prompts.
            raise Refused(
                "bad_host_settings",
                f"{_CONFIG_VARIABLE} is not a plain JSON object, so Aura cannot add to it. Take "
                "out any comments and trailing commas, or use `aura reflect --outbox`.",
            )
        agent = {"mode": "primary", "permission": {"*": "deny", **dict.fromkeys(tools, "allow")}}
        config["agent"] = {**obj(config.get("agent")), "aura": agent}
        return Headless(["run", "--agent", "aura"], {_CONFIG_VARIABLE: json.dumps(config)})

    def obstacle(self) -> tuple[str, str] | None:
        if not Path(plugin := string(self.installed_config().get("plugin"))).is_file():
            return f"The plugin {plugin} is gone.", "Run `aura connect opencode` again."
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            return "OPENCODE_PURE keeps OpenCode from loading plugins.", "Unset it."
        database = self.folder / (os.environ.get("OPENCODE_DB") or "opencode.db")
        if database.resolve().parent != self.folder or not changed_file(str(database)):
            return (
                f"OPENCODE_DB names {database}, which is not followed.",
                f"Unset it, or name a file like opencode-NAME.db in {self.folder}.",
            )
        return None
