"""What every route shares: the library, the credentials and the daemon's own address."""

import os
import sqlite3
from pathlib import Path
from urllib.parse import urlencode

from starlette.requests import HTTPConnection

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.dispatch import Dispatcher
from aura.daemon.core.library import Library
from aura.daemon.core.notices import all_notices
from aura.daemon.core.rebuilding import rebuild_notices
from aura.daemon.server.credentials import Credentials, Grant
from aura.schema import VERSION
from aura.schema.catalog import gather
from aura.schema.daemon import DaemonStatus, MakeSignInLink, SignInLink, Status, Stop

LOOPBACK = "127.0.0.1"


class Site:
    def __init__(self, library: Library, port: int) -> None:
        self.library = library
        self.port = port
        self.origin = f"http://{LOOPBACK}:{port}"
        self.credentials = Credentials(library.home, port)
        handlers: Handlers = {Status: self._status, Stop: self._stop, MakeSignInLink: self._sign_in}
        for make in gather("aura.daemon.server.routes", "handlers"):
            handlers.update(make(self))
        self.dispatcher = Dispatcher(library, handlers)

    def first_workspace(self) -> Path:
        """Return what a page shows when its address names no workspace."""
        return next(iter(self.library.links.roots()), self.library.home.root)

    def page_url(self, workspace: str | None, route: str = "", **query: str) -> str:
        """Return a page's address. Unless `query` adds one, it holds no credential."""
        path = "/" if "token" in query else "/review"
        query = {"workspace": workspace, **query} if workspace else query
        return f"{self.origin}{path}?{urlencode(query, safe='/')}{route and f'#/{route}'}"

    def sign_in_url(self, workspace: str | None, route: str = "") -> str:
        # In the fragment, the code reaches no log, and a link preview cannot use it up.
        code = urlencode({"code": self.credentials.issue_sign_in_code(), "route": route})
        return f"{self.page_url(workspace)}#{code}"

    async def _status(self, call: Call, request: Status) -> DaemonStatus:
        workspace = str(call.root) if request.workspace else None
        shown = workspace or str(self.first_workspace())
        viewer = self.credentials.token_for(Grant(shown, view_only=True))
        return DaemonStatus(
            running=True,
            pid=os.getpid(),
            port=self.port,
            url=self.page_url(shown, token=viewer),
            token=self.credentials.agent,
            home=str(self.library.home.root),
            version=VERSION,
            sqlite=sqlite3.sqlite_version,
            notices=await all_notices(call) + await rebuild_notices(call) if workspace else [],
        )

    async def _stop(self, call: Call, request: Stop) -> DaemonStatus:
        self.library.stop()
        return DaemonStatus(running=False, pid=os.getpid())

    async def _sign_in(self, call: Call, request: MakeSignInLink) -> SignInLink:
        workspace = str(call.root) if request.workspace else None
        return SignInLink(url=self.sign_in_url(workspace, request.route))


def site_of(request: HTTPConnection) -> Site:
    site: Site = request.scope["site"]
    return site
