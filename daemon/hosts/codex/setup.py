"""Connect Codex by adding hooks to hooks.json and an MCP server to config.toml."""

import json
import re
import subprocess
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from aura.daemon.hosts.hook_setup import HOOKS, HookSetup, command_of
from aura.daemon.hosts.settings_edits import Plan, read_text, reading_json, unreadable
from aura.daemon.hosts.setup import Headless
from aura.schema.errors import Refused
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.settings import load_settings
from aura.schema.summaries import SummarySettings

# Codex passes a server only the variables that are named, and the server may start the daemon.
# That needs these to open a browser, run Git, reach the network and find the hosts' folders.
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_PASSED_ON = (
    *("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "SSH_CONNECTION", "DBUS_SESSION_BUS_ADDRESS"),
    *("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_CONFIG_GLOBAL", "GNUPGHOME"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *(host.folder_variable for host in KNOWN_HOSTS.values()),
)
# The features that give the model tools. The tool that patches files cannot be switched off, but
# a read-only sandbox refuses it.
_TOOL_FEATURES = (
    *("shell_tool", "unified_exec", "view_image", "multi_agent", "apps", "plugins", "goals"),
    *("browser_use", "computer_use", "image_generation", "sleep_tool", "tool_suggest"),
)
_TRUST = "Codex skips a hook until you trust it: start `codex`, type /hooks, and trust Aura's."


def _parsed(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))


def _table(config: dict[str, Any], *names: str) -> dict[str, Any]:
    for name in names:
        config = found if isinstance(found := config.get(name), dict) else {}
    return config


def _with_server(text: str, entry: dict[str, Any] | None) -> str:
    """Set or drop the server wherever it stands. This keeps comments, but may move a blank line."""
    bare = text.removeprefix("\ufeff")
    document = tomlkit.parse(bare)
    servers = document["mcp_servers"]
    if entry is None:
        del servers["aura"]
    elif "aura" in servers:
        servers["aura"].update(entry)
    else:
        servers["aura"] = entry
    return text[: len(text) - len(bare)] + tomlkit.dumps(document)


class CodexSetup(HookSetup):
    host = "codex"
    hooks_name = "hooks.json"
    program = "codex"
    next_step = _TRUST

    @property
    def _config(self) -> Path:
        return self.folder / "config.toml"

    def _read(self) -> tuple[str | None, dict[str, Any]]:
        text = read_text(self._config)
        try:
            config = _parsed(text or "")
            if not isinstance(config.get("mcp_servers", {}), dict):
                raise ValueError("mcp_servers is not a table")
        except (ValueError, RecursionError) as error:
            raise unreadable(self._config, error) from error
        return text, config

    def _variables(self, present: object) -> list[Any]:
        """Return the variables that the server's entry names, with those that it lacks added."""
        settings = SummarySettings()
        with suppress(Refused):  # A mistake in the settings does not stand in the way of this.
            settings = load_settings(self.home, SummarySettings)
        named = present if isinstance(present, list) else []
        needed = dict.fromkeys(filter(None, (*_PASSED_ON, settings.key_variable)))
        return [*named, *(name for name in needed if name not in named)]

    def install(self, plan: Plan, allow_tools: bool) -> None:
        with plan.json_file(self.hooks_file) as file:
            self.add_hooks(file)
        old, config = self._read()
        text, found = old or "", _table(config, "mcp_servers").get("aura")
        variables = self._variables(_table(config, "mcp_servers", "aura").get("env_vars"))
        entry = {**self.server_entry(), "env_vars": variables}
        if found is None:
            block = "\n" * bool(text) + tomlkit.dumps({"mcp_servers": {"aura": entry}})
            plan.receipt.appended = block.replace("\n", "\r\n") if "\r\n" in text else block
            try:
                _parsed(text := text + plan.receipt.appended)
            except ValueError:  # The servers are an inline table, which nothing later may extend.
                text = _with_server(old or "", entry)
        elif self.is_own_server(found) and found | entry != found:
            text = _with_server(text, entry)
        plan.change(self._config, old, text)

    def uninstall(self, plan: Plan) -> None:
        with plan.json_file(self.hooks_file) as file:
            self.remove_hooks(file)
        old, config = self._read()
        if old and self.is_own_server(_table(config, "mcp_servers").get("aura")):
            text = _with_server(old, None)
            with suppress(ValueError):  # Cutting out what was appended is exact, where it is right.
                cut = old.replace(plan.receipt.appended, "", 1)
                text = cut if _parsed(cut) == _parsed(text) else text
            plan.change(self._config, old, text)

    def installed_server(self) -> list[str] | None:
        return command_of(_table(self._read()[1], "mcp_servers", "aura"))

    def headless(self, program: str, tools: Sequence[str], folder: Path, scratch: Path) -> Headless:
        settings = [
            'approval_policy="never"',
            'web_search="disabled"',
            *(f"features.{name}=false" for name in _TOOL_FEATURES),
        ]
        options = [f"--config={each}" for each in settings]
        # A project may add servers, so Codex is asked which it would start.
        listing = [program, "mcp", "list", "--json", *options]
        listed = subprocess.run(listing, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
        try:
            names = [each["name"] for each in json.loads(listed.stdout)]
        except (ValueError, LookupError, TypeError) as error:
            raise Refused(
                "host_failed", "Codex did not list its MCP servers. See `codex mcp list`."
            ) from error
        servers = tomlkit.inline_table()
        servers.update({name: {"enabled": False} for name in names})
        servers["aura"] = {"enabled_tools": list(tools), "required": True}
        options.append(f"--config=mcp_servers={servers.as_string()}")
        return Headless(["exec", "--skip-git-repo-check", "--sandbox=read-only", *options, "-"], {})

    def obstacle(self) -> tuple[str, str] | None:
        config = self._read()[1]
        if _table(config, "features").get("hooks") is False:
            return "Hooks are switched off.", f"Remove features.hooks from {self._config}."
        if _table(config, "mcp_servers", "aura").get("enabled") is False:
            return "Aura's server is disabled.", f"Remove its `enabled = false` in {self._config}."
        with reading_json(self.hooks_file) as file:
            own = [path for event in HOOKS for path in self.own_hooks(file, event)]
        trusted = [
            key
            for key, state in _table(config, "hooks", "state").items()
            if isinstance(state, dict) and "trusted_hash" in state and state.get("enabled", True)
        ]
        for _, event, group, _, position in own:
            name = re.sub(r"\B([A-Z])", r"_\1", event).lower()
            if not any(key.endswith(f"hooks.json:{name}:{group}:{position}") for key in trusted):
                return "Aura's hooks are not trusted yet.", _TRUST
        return None
