"""How a process can tell that an agent's host started it."""

from collections.abc import Mapping

# Set by hosts in the shells that they give to agents, and not by people in their own.
HOST_VARIABLES = (
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "DSH_SESSION_ID",
    "DSH_SESSION_JSONL",
    "DSH_SHELL",
    "GEMINI_CLI",
)
SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "DSH_SESSION_ID")
# Claude Code gives this to the hooks and servers in its settings.
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"


def host_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name in HOST_VARIABLES if (value := environment.get(name))}
