"""Listing workspaces, and linking a moved one to its ledger again."""

from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import absolute
from aura.daemon.features.capture.following import follower_of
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


def _meant(call: Call, folder: Path) -> Path:
    """Return where the ledger is filed that a person means by a folder that it once had."""
    links, registry = call.library.links, call.library.relocator.registry
    # A symlink may have been left in the folder's place, so the name itself comes first.
    names = [folder.parent.resolve() / folder.name, folder.resolve()]
    shelved = [root for root, each in reversed(registry.known.items()) if Path(each.heir) in names]
    for old in (*names, *shelved):
        if old != call.root and links.files(old):
            return old
    has_followed = call.root in (*names, *registry.former_users(names[0]))
    if has_followed and call.root in registry.known:
        return call.root
    if names[0] in registry.known:  # It has only a connection or an exclusion.
        return names[0]
    raise Refused("not_found", f"{names[0]} has no ledger. See `aura workspace list`.")


async def link_workspace(call: Call, request: LinkWorkspace) -> WorkspaceList:
    library, root = call.library, call.root
    if (old := _meant(call, absolute(request.moved_from))) != root:
        follower = follower_of(library)
        async with follower.changing, library.closed(old), library.closed(root):
            # Hosts may have written here since the move. The two swap, so that nothing is lost.
            files, displaced = library.links.files(old), library.links.files(root)
            if files:
                library.links.link(root, files.database.stem)
            if files and displaced:
                library.links.link(old, displaced.database.stem)
            library.relocator.linked(old, root)
            await follower.rewind(root)
    return await list_workspaces(call, request)


def doubt(call: Call) -> str:
    """Say what to do where Aura cannot tell whether a ledger is this workspace's."""
    if not (old := call.library.relocator.in_doubt(call.root)):
        return ""
    return (
        f"An earlier ledger is filed under {old}. If it is this project's, bring its memory "
        f'here with `aura workspace link "{old}"`.'
    )


async def notices(call: Call) -> list[str]:
    if advice := doubt(call):
        return [advice]
    home = call.library.home
    return [
        f"No folder is linked to {path}, so Aura neither reads nor erases it. Unless a restore is "
        f'running, delete it, or stop the daemon and add "FOLDER": {{"ledger": "{path.stem}"}} '
        f"to {home.links}."
        for path in call.library.links.unlinked()[:UNLINKED_LISTED_MAX]
    ]


HANDLERS: Handlers = {ListWorkspaces: list_workspaces, LinkWorkspace: link_workspace}
