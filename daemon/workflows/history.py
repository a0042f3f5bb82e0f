"""The logs that the hosts already keep for a workspace."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from aura.daemon.sessions.discovery import described, logs_under
from aura.daemon.workflows.links import workspace_root
from aura.schema.connections import PLACES
from aura.schema.sessions import Host


def logs_of(workspace: Path) -> list[tuple[Path, Host]]:
    """Return the logs written in the workspace or its worktrees, originals before forks."""
    root, root_of = workspace_root(workspace), cache(workspace_root)
    found = []
    folders = [places.folder() / name for places in PLACES.values() for name in places.logs]
    for path in (path for folder in folders for path in logs_under(folder)):
        with suppress(OSError):
            opening = described(path)
            if opening and opening.folder and root_of(opening.folder) == root:
                found.append((opening.order, path, opening.host))
    return [(path, host) for _, path, host in sorted(found)]
