"""The list of hosts, and the lookups that go through it."""

from aura.daemon.hosts.claude_code.host import ClaudeCode
from aura.daemon.hosts.codex.host import Codex
from aura.daemon.hosts.dsh.host import Dsh
from aura.daemon.hosts.host import Host, ToolKind
from aura.daemon.hosts.opencode.host import OpenCode
from aura.schema.known_hosts import HostName

# A log belongs to the first host whose reader recognises it.
HOSTS: dict[HostName, Host] = {
    host.name: host for host in (Dsh(), ClaudeCode(), Codex(), OpenCode())
}

_KINDS: dict[HostName, dict[str, ToolKind]] = {
    name: {tool: kind for kind, tools in host.tools.items() for tool in tools.split()}
    for name, host in HOSTS.items()
}
_ANY_HOSTS_KINDS = {tool: kind for kinds in _KINDS.values() for tool, kind in kinds.items()}


def tool_kind(host: HostName, tool: str) -> ToolKind | None:
    """Return what a tool does. The kind is not stored, so calls in old ledgers have one too.

    Plugins copy tools from one host to another, so a name that the host does not list is
    looked up among the others.
    """
    return _KINDS[host].get(tool.lower()) or _ANY_HOSTS_KINDS.get(tool.lower())
