"""The logs that the hosts already keep for a workspace."""

from contextlib import suppress
from pathlib import Path

from aura.daemon.core.workspace_identity import Place, place_at
from aura.daemon.core.workspace_registry import WorkspaceRegistry
from aura.daemon.hosts.discovery import Opening, described, logs_under
from aura.schema.home import Home
from aura.schema.known_hosts import usual_log_folders
from aura.schema.sessions import Host


def workspace_of(
    opening: Opening, registry: WorkspaceRegistry, also: Place | None = None
) -> Path | None:
    """Return the workspace that a log was written in. `also` is one that the registry may lack."""
    if not opening.folder:
        return None
    folder = opening.folder.resolve()
    former = registry.owner_then(folder, opening.began_ms, opening.branch, also)
    return former or registry.filed_under(folder)


def logs_of(home: Home, workspace: Path) -> list[tuple[Path, Host]]:
    """Return the logs written in the workspace or its worktrees, originals before forks."""
    registry = WorkspaceRegistry(home)
    place = place_at(registry.top_of(workspace.resolve()))
    # A separate Git folder does not lead back to its main folder, but it is the same repository.
    roots, found = {registry.filed_under(workspace), place.git}, []
    for path in (path for folder in usual_log_folders() for path in logs_under(folder)):
        with suppress(OSError):
            opening = described(path)
            if opening and opening.folder and workspace_of(opening, registry, place) in roots:
                found.append((opening.order, path, opening.host))
    return [(path, host) for _, path, host in sorted(found)]
