"""The little that the hook, the relay and the CLI must know of each host.

They start with every prompt and cannot import the daemon, so this module imports almost nothing.
Everything else about a host is in its folder under `daemon/hosts`.
"""

import os
from pathlib import Path
from typing import Literal, NamedTuple

HostName = Literal["dsh", "claude-code", "codex", "opencode"]


class HostBasics(NamedTuple):
    title: str
    # The host's folder is named by this variable, or else lies here in the user's home.
    folder_variable: str
    default_folder: str
    log_folders: tuple[str, ...]  # Inside the host's folder.
    # The host sets these in an agent's shell. The first holds the conversation's id.
    session_variable: str
    other_variables: tuple[str, ...] = ()
    project_variable: str = ""  # Tells hooks and servers the folder that the host started in.
    # Tells which host ran a hook that was installed by hand, without `--host`.
    log_prefix: str = ""
    # Aura's plugin runs the hook, takes its reply as it is, and registers the tools without MCP.
    has_plugin: bool = False
    # A process runs one conversation at a time, so its id tells which one calls an MCP tool.
    session_by_process: bool = False
    program: str = ""  # The name of its process, if that stays in the folder that it works on.
    subfolder: str = ""  # The host's folder lies in the one above, which other programs share.
    # The id that the reader gives a subagent, made of the two that a hook is given.
    subagent_session: str = "{agent}"

    def folder(self) -> Path:
        usual = os.environ.get(self.folder_variable) or Path.home() / self.default_folder
        return Path(usual, self.subfolder).expanduser().resolve()


KNOWN_HOSTS: dict[HostName, HostBasics] = {
    "dsh": HostBasics(
        "DSH",
        "DSH_HOME",
        ".dsh",
        log_folders=("sessions",),
        session_variable="DSH_SESSION_ID",
        other_variables=("DSH_SESSION_JSONL", "DSH_SHELL"),
        has_plugin=True,
    ),
    "claude-code": HostBasics(
        "Claude Code",
        "CLAUDE_CONFIG_DIR",
        ".claude",
        log_folders=("projects",),
        session_variable="CLAUDE_CODE_SESSION_ID",
        other_variables=("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"),
        project_variable="CLAUDE_PROJECT_DIR",
        session_by_process=True,
        program="claude",
        subagent_session="{parent}/agent-{agent}",
    ),
    "codex": HostBasics(
        "Codex",
        "CODEX_HOME",
        ".codex",
        log_folders=("sessions", "archived_sessions"),
        session_variable="CODEX_THREAD_ID",
        other_variables=("CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
        log_prefix="rollout-",
    ),
    "opencode": HostBasics(
        "OpenCode",
        "XDG_DATA_HOME",
        ".local/share",
        subfolder="opencode",
        log_folders=(".",),
        session_variable="OPENCODE_SESSION_ID",  # Aura's plugin sets it.
        other_variables=("OPENCODE", "OPENCODE_PID"),
        has_plugin=True,
    ),
}
# A hook or a relay that names no host is taken to be run by this one.
DEFAULT_HOST: HostName = "claude-code"
_UNKNOWN = HostBasics("", "", "", (), "")


def basics_of(host: str | None) -> HostBasics:
    """Look up a name that has not been checked. An unknown host has no special traits."""
    return next((basics for name, basics in KNOWN_HOSTS.items() if name == host), _UNKNOWN)


def host_of_log(path: str) -> HostName:
    named = (name for name, b in KNOWN_HOSTS.items() if b.log_prefix and b.log_prefix in path)
    return next(named, DEFAULT_HOST)


def usual_log_folders() -> list[Path]:
    return [each.folder() / name for each in KNOWN_HOSTS.values() for name in each.log_folders]
