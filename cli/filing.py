"""Finding where a workspace's state is filed, for commands that read Aura's files themselves."""

from pathlib import Path

from aura.cli.invocation import Invocation
from aura.daemon.core.workspace_registry import WorkspaceRegistry
from aura.schema.hosts import HostStatus


def filed_root(aura: Invocation) -> Path:
    """The daemon is needed only if it has yet to see that another workspace took this folder."""
    if WorkspaceRegistry(aura.home).is_taken_over(aura.workspace):
        aura.call(HostStatus())
    return WorkspaceRegistry(aura.home).filed_under(aura.workspace)
