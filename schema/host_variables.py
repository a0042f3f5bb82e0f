"""How a process can tell that an agent's host started it."""

from collections.abc import Mapping

from aura.schema.known_hosts import DEFAULT_HOST, KNOWN_HOSTS

SESSION_VARIABLES = tuple(sorted(host.session_variable for host in KNOWN_HOSTS.values()))
PROJECT_VARIABLE = KNOWN_HOSTS[DEFAULT_HOST].project_variable
# Hosts set these in the shells that they give to agents, and people do not set them in their own.
HOST_VARIABLES = (
    *("AI_AGENT", "CURSOR_AGENT", "GEMINI_CLI"),  # From hosts whose logs Aura does not read.
    *SESSION_VARIABLES,
    *(name for host in KNOWN_HOSTS.values() for name in host.other_variables),
    *(host.project_variable for host in KNOWN_HOSTS.values() if host.project_variable),
)


def host_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name in HOST_VARIABLES if (value := environment.get(name))}
