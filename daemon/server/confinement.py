"""What a credential that is good for one workspace may ask, and what it is told.

Every route that takes a workspace passes it through `confine`.
"""

import asyncio
from pathlib import Path
from typing import NamedTuple

from aura.daemon.core.call import Call
from aura.daemon.hosts.discovery import Opening, described, is_log
from aura.daemon.server.credentials import Credentials, Grant
from aura.schema.capture import ImportSession
from aura.schema.daemon import ConfineShell, DaemonStatus, ShellConfined, WorkspaceList
from aura.schema.errors import Refused
from aura.schema.files import ReadFiles
from aura.schema.hosts import HostWaits
from aura.schema.ledger import Verify
from aura.schema.operations import AnyRequest, Reply
from aura.schema.settings import ShowConfig
from aura.schema.upkeep import Sizes

# These change no ledger, but reach past what the pages show.
_CLOSED_TO_VIEWERS = (ConfineShell, HostWaits, ReadFiles, ShowConfig)


def view_only() -> Refused:
    return Refused(
        "view_only",
        "A view-only link only reads its workspace's pages. To do more, run `aura open` in your "
        "own terminal.",
    )


class Confinement(NamedTuple):
    grant: Grant
    own: Call  # A call in the workspace that the credential is good for.

    def _call_in(self, folder: str | None) -> Call:
        return Call(self.own.library, self.own.author, folder or self.grant.folder)

    def _is_own(self, folder: str) -> bool:
        try:
            return self._call_in(folder).root == self.own.root
        except Refused:
            return False

    def confine(self, workspace: str | None) -> str:
        """Return the folder to work in, or refuse one of another workspace."""
        root = self.own.root
        if not workspace or self._is_own(workspace):
            return workspace or self.grant.folder
        if self.grant.view_only:
            raise Refused(
                "other_workspace",
                f"This link shows only {root}. For another workspace, run `aura open` there.",
            )
        raise Refused(
            "other_workspace",
            f"This agent works in {root}, so it cannot use {workspace}. Pass "
            f'--workspace "{root}", or ask the person to run this in a terminal of their own.',
        )

    def admit_operation(self, kind: type[AnyRequest]) -> None:
        if self.grant.view_only and (kind.operation.effect != "read" or kind in _CLOSED_TO_VIEWERS):
            raise view_only()

    async def admit(self, request: AnyRequest) -> None:
        request.workspace = self.confine(request.workspace)
        if isinstance(request, ImportSession):
            await self._admit_log(request)
        elif isinstance(request, Verify) and request.against and self.grant.view_only:
            raise view_only()

    async def _admit_log(self, request: ImportSession) -> None:
        path = self._call_in(request.workspace).folder / request.path
        try:
            opening = await asyncio.to_thread(described, path) if is_log(path) else None
        except OSError:
            return  # The import says why it cannot be read.
        if opening and not self._was_written_here(path, opening):
            raise Refused(
                "foreign_log",
                f"This log was not written in {self.own.root}, where this agent works. Ask the "
                "person to import it in a terminal of their own.",
            )

    def _was_written_here(self, path: Path, opening: Opening) -> bool:
        library = self.own.library
        if not opening.folder:  # Among a host's own logs, it may be any project's.
            return not library.connections.is_hosts_log(path)
        then = library.relocator.root_then(opening.folder, opening.began_ms, opening.branch)
        return then == self.own.root

    def narrow(self, reply: Reply, credentials: Credentials) -> None:
        """Take other workspaces, and any wider credential, out of a reply."""
        if isinstance(reply, DaemonStatus) and reply.token:
            reply.token = credentials.token_for(self.grant)
            reply.notices = self.notices(reply.notices)
        elif isinstance(reply, ShellConfined):
            reply.token, reply.workspace = credentials.token_for(self.grant), self.grant.folder
        elif isinstance(reply, WorkspaceList):
            root = str(self.own.root)
            reply.workspaces = [each for each in reply.workspaces if each.folder == root]
        elif isinstance(reply, Sizes):
            reply.home = [share for share in reply.home if not self._names_another(share.name)]

    def notices(self, notices: list[str]) -> list[str]:
        return [notice for notice in notices if not self._names_another(notice)]

    def _names_another(self, text: str) -> bool:
        links, own = self.own.library.links, self.own.root
        others = [path for path in (*links.roots(), *links.unlinked()) if path != own]
        rest = text.replace(str(own), "")
        # A folder that holds the caller's own is named only where it stands by itself.
        return any(str(path) in (rest if str(path) in str(own) else text) for path in others)
