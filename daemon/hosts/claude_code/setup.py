"""Connect Claude Code by adding hooks to settings.json and an MCP server to .claude.json."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aura.daemon.hosts.hook_setup import HookSetup, command_of
from aura.daemon.hosts.settings_edits import Plan, reading_json
from aura.daemon.hosts.setup import Headless
from aura.schema.catalog import operations
from aura.schema.toolsets import CORE

_SERVER = ("mcpServers", "aura")
_ALLOWED = ("permissions", "allow")


class ClaudeCodeSetup(HookSetup):
    host = "claude-code"
    asks_before_tools = True
    hooks_name = "settings.json"
    program = "claude"
    next_step = "Start a new Claude Code conversation."

    @property
    def _state(self) -> Path:
        is_usual = self.folder == (Path.home() / self.basics.default_folder).resolve()
        beside = is_usual and not os.environ.get(self.basics.folder_variable)
        return (Path.home() if beside else self.folder) / ".claude.json"

    def install(self, plan: Plan, allow_tools: bool) -> None:
        with plan.json_file(self.hooks_file) as file:
            self.add_hooks(file)
            core = [name for name, kind in operations().items() if kind.operation.toolset == CORE]
            for name in sorted(core) if allow_tools else ():
                if (rule := f"mcp__aura__aura_{name}") not in file.items(_ALLOWED):
                    file.put((*_ALLOWED, -1), rule)
                    plan.receipt.allowed_tools.append(rule)
        with plan.json_file(self._state) as file:
            if (entry := file.json.get(_SERVER)) is None:
                file.put(_SERVER, {"type": "stdio", **self.server_entry()})
            elif self.is_own_server(entry):
                for name, value in self.server_entry().items():
                    file.put((*_SERVER, name), value)

    def uninstall(self, plan: Plan) -> None:
        with plan.json_file(self.hooks_file) as file:
            for position, rule in reversed(list(enumerate(file.items(_ALLOWED)))):
                if rule in plan.receipt.allowed_tools:
                    file.remove((*_ALLOWED, position))
            self.remove_hooks(file)
        with plan.json_file(self._state) as file:
            if self.is_own_server(file.json.get(_SERVER)):
                file.remove(_SERVER)

    def windows_hook(self) -> dict[str, Any]:
        """Its shell there is Git Bash or PowerShell, which quote differently, so use neither."""
        command, *arguments = self.arguments("hook")
        return {"command": command, "args": arguments}

    def installed_server(self) -> list[str] | None:
        with reading_json(self._state) as file:
            return command_of(file.json.get(_SERVER))

    def headless(self, program: str, tools: Sequence[str], folder: Path, scratch: Path) -> Headless:
        servers = scratch / "servers.json"
        server = {**self.server_entry(), "alwaysLoad": True}
        servers.write_text(json.dumps({"mcpServers": {"aura": server}}), encoding="utf-8")
        offered = {f"aura_{name}" for name, kind in operations().items() if kind.operation.toolset}
        allowed, denied = (
            ",".join(f"mcp__aura__{name}" for name in sorted(names))
            for names in (tools, offered.difference(tools))
        )
        limits = ["--tools", "", "--allowedTools", allowed, "--disallowedTools", denied]
        return Headless(["--print", "--strict-mcp-config", f"--mcp-config={servers}", *limits], {})

    def obstacle(self) -> tuple[str, str] | None:
        with reading_json(self.hooks_file) as file:
            if file.json.get(("disableAllHooks",)):
                return (
                    "All hooks are disabled.",
                    f'Remove "disableAllHooks" from {self.hooks_file}.',
                )
        return None
