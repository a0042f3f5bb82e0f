"""Operations about the daemon and the workspaces that it serves."""

from typing import Annotated

from msgspec import Meta, Struct

from aura.schema.operations import Operation, Reply, Request

THROWAWAY_HOURS = 2


class DaemonStatus(Reply):
    running: bool
    pid: int | None = None
    port: int | None = None
    url: str | None = None
    token: str | None = None
    home: str | None = None
    version: str | None = None
    sqlite: str | None = None
    notices: list[str] = []


class Status(Request[DaemonStatus]):
    """Describe the daemon. `url` is the view-only link, and `token` is the agent's.

    A caller that is confined to one workspace gets back a token that is confined in the same way.
    """

    operation = Operation("status", DaemonStatus)


class Stop(Request[DaemonStatus]):
    """Stop the daemon, once the writes that it accepted are done."""

    operation = Operation("stop", DaemonStatus, effect="write")


class ShellConfined(Reply):
    token: str
    workspace: str | None
    is_nested: bool = False  # The shell is in a submodule, or another workspace inside its own.


class ConfineShell(Request[ShellConfined]):
    """Get a token for only the workspace of a shell that a host started.

    `variables` are those that the host set, and `pid` is a process in that shell. If they do not
    tell where the conversation began, the token is for `workspace`, where the shell is. If that is
    no project, it is for `named`, the one that the command names.
    """

    operation = Operation("confine_shell", ShellConfined)

    variables: dict[str, str] = {}
    named: str = ""
    pid: Annotated[int, Meta(ge=0, lt=1 << 31)] = 0


class SignInLink(Reply):
    url: str


class MakeSignInLink(Request[SignInLink]):
    """Make a link that signs one browser in, once. `route` is a page, such as `inbox`."""

    operation = Operation("sign_in_link", SignInLink, caller="person", effect="write")

    route: str = ""


class WorkspaceLink(Struct):
    folder: str
    ledger: str
    exists: bool


class WorkspaceList(Reply):
    workspaces: list[WorkspaceLink]


class ListWorkspaces(Request[WorkspaceList]):
    """List the folders that have a ledger."""

    operation = Operation("workspaces", WorkspaceList)


class LinkWorkspace(Request[WorkspaceList]):
    """Give this workspace the ledger of the folder that it was moved from."""

    operation = Operation("workspace_link", WorkspaceList, caller="person", effect="write")

    moved_from: str


class ExportedHtml(Reply):
    html: str


class ExportHtml(Request[ExportedHtml]):
    """Return the review pages as one read-only document that makes no request."""

    operation = Operation("export_html", ExportedHtml, slow=True)

    sessions: bool = False
    archive: bool = False
