"""Listing workspaces, and linking a moved one to its ledger again."""

from pathlib import Path

from aura.daemon.workflows.call import Call, Handlers
from aura.daemon.workflows.following import follower_of
from aura.schema.daemon import LinkWorkspace, ListWorkspaces, WorkspaceLink, WorkspaceList
from aura.schema.errors import Refused
from aura.schema.operations import AnyRequest

UNLINKED_LISTED_MAX = 3


async def list_workspaces(call: Call, request: AnyRequest) -> WorkspaceList:
    links = call.library.links
    return WorkspaceList(
        workspaces=[
            WorkspaceLink(str(root), str(files.database), root.is_dir())
            for root in links.roots()
            if (files := links.files(root))
        ]
    )


async def link_workspace(call: Call, request: LinkWorkspace) -> WorkspaceList:
    library, old = call.library, Path(request.moved_from).resolve()
    if not (files := library.links.files(old)):
        raise Refused("not_found", f"{old} has no ledger. See `aura workspace list`.")
    if old != call.root:
        # Hosts may have written here since the move. The two swap, so that nothing is lost.
        displaced = library.links.files(call.root)
        follower = follower_of(library)
        async with follower.changing, library.closed(old), library.closed(call.root):
            library.links.link(call.root, files.database.stem)
            if displaced:
                library.links.link(old, displaced.database.stem)
            await follower.rewind(call.root, moved_from=old)
    return await list_workspaces(call, request)


async def notices(call: Call) -> list[str]:
    if old := call.library.links.moved_from(call.root):
        return [
            f"{old} has a ledger but is gone. If it moved here, bring its memory along with "
            f'`aura workspace link "{old}"`.'
        ]
    home = call.library.home
    return [
        f"No folder is linked to {path}, so Aura neither reads nor erases it. Unless a restore is "
        f'running, delete it, or stop the daemon and add "FOLDER": {{"ledger": "{path.stem}"}} '
        f"to {home.links}."
        for path in call.library.links.unlinked()[:UNLINKED_LISTED_MAX]
    ]


HANDLERS: Handlers = {ListWorkspaces: list_workspaces, LinkWorkspace: link_workspace}
NOTICES = notices
