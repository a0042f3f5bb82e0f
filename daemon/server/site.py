"""What every route shares: the library, the credentials and the daemon's own address."""

import asyncio
import os
import sqlite3
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from starlette.requests import HTTPConnection

from aura.daemon.app import APP
from aura.daemon.core.call import Call
from aura.daemon.core.feature import App, Feature
from aura.daemon.core.library import Library
from aura.daemon.core.notices import all_notices
from aura.daemon.core.pages import page_url
from aura.daemon.core.rebuilding import rebuild_notices
from aura.daemon.server import demo_expiry
from aura.daemon.server.credentials import Credentials, Grant
from aura.daemon.server.shells import confine_shell
from aura.schema import VERSION
from aura.schema.browser import open_or_explain
from aura.schema.daemon import ConfineShell, DaemonStatus, MakeSignInLink, SignInLink, Status, Stop
from aura.schema.home import Home
from aura.schema.hosts import LedgerOpened, OpenLedger

LOOPBACK = "127.0.0.1"


class Site:
    def __init__(self, home: Home, port: int, umask: int = 0o022) -> None:
        self.port = port
        self.origin = f"http://{LOOPBACK}:{port}"
        self.credentials = Credentials(home, port)
        # These operations need the credentials, which no feature has.
        own = Feature(
            handlers={
                Status: self._status,
                Stop: self._stop,
                MakeSignInLink: self._sign_in,
                OpenLedger: self._open_ledger,
                ConfineShell: partial(confine_shell, self.credentials),
            },
            services=[demo_expiry.service],
        )
        self.library = Library(home, App(*APP.features, own), umask, self.origin)

    def first_workspace(self) -> Path:
        """Return what a page shows when its address names no workspace."""
        return next(iter(self.library.links.roots()), self.library.home.root)

    def sign_in_url(self, workspace: str | None, route: str = "") -> str:
        # The code is in the URL's fragment, so no log records it and no link preview uses it up.
        code = urlencode({"code": self.credentials.issue_sign_in_code(), "route": route})
        return f"{page_url(self.origin, workspace)}#{code}"

    async def _status(self, call: Call, request: Status) -> DaemonStatus:
        workspace = str(call.root) if request.workspace else None
        shown = workspace or str(self.first_workspace())
        fingerprint = self.library.relocator.registry.mark_of(Path(shown)).fingerprints()[0]
        viewer = self.credentials.token_for(Grant(shown, view_only=True, fingerprint=fingerprint))
        return DaemonStatus(
            running=True,
            pid=os.getpid(),
            port=self.port,
            url=page_url(self.origin, shown, token=viewer),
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

    async def _open_ledger(self, call: Call, request: OpenLedger) -> LedgerOpened:
        """The sign-in link goes only to the browser. The caller gets an address without it."""
        workspace = str(call.root)
        opened, advice = await asyncio.to_thread(
            open_or_explain, self.sign_in_url(workspace, "inbox")
        )
        if not opened:
            advice += (
                "\nThe person signs in with the link that `aura open` prints in their terminal."
            )
        return LedgerOpened(
            opened=opened, url=page_url(self.origin, workspace, "inbox"), advice=advice
        )


def site_of(request: HTTPConnection) -> Site:
    site: Site = request.scope["site"]
    return site
