"""Finding where a workspace's state is filed, for commands that read Aura's files themselves."""

from pathlib import Path

from aura.cli.invocation import Invocation
from aura.daemon.core.atlas import Atlas
from aura.schema.hosts import HostStatus


def filed_root(aura: Invocation) -> Path:
    """The daemon is needed only if it has yet to see that another workspace took this folder."""
    if Atlas(aura.home).is_taken_over(aura.workspace):
        aura.call(HostStatus())
    return Atlas(aura.home).filed_under(aura.workspace)
