"""MCP over streamable HTTP, at `/mcp?workspace=FOLDER`. `aura mcp` relays to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from starlette.requests import HTTPConnection
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from aura.daemon.ledger.batch import Author
from aura.daemon.server.site import Site, site_of
from aura.daemon.workflows.call import Call
from aura.daemon.workflows.following import follower_of
from aura.schema.errors import Refused
from aura.schema.operations import NAME_CHARS_MAX


class Caller:
    """Who is behind a request, as its address says."""

    def __init__(self, request: HTTPConnection) -> None:
        query = request.query_params
        if not query.get("workspace"):
            raise Refused("bad_workspace", "Name the project: use /mcp?workspace=ABSOLUTE_PATH.")
        self.site = site_of(request)
        self.call = Call(self.site.library, Author("agent", "mcp"), query["workspace"])
        follower, host, root = follower_of(self.site.library), query.get("host"), self.call.root
        self.is_served = follower.connections.serves(host, root)
        self.session = query.get("session", "")[:NAME_CHARS_MAX] or None
        if host == "claude-code":  # Its id in the environment is stale after /clear or a resume.
            self.session = follower.presence.session_of(query.get("pid", "")) or self.session


class _Endpoint:
    def __init__(self) -> None:
        self._managers: asyncio.Future[dict[bool, Any]] | None = None
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = scope["caller"] = Caller(HTTPConnection(scope))
        if self._managers is None:
            self._managers = asyncio.get_running_loop().create_future()
            self._running = asyncio.create_task(self._run(self._managers))
        managers = await asyncio.shield(self._managers)
        await managers[caller.is_served].handle_request(scope, receive, send)

    async def _run(self, ready: asyncio.Future[dict[bool, Any]]) -> None:
        try:
            sdk = await asyncio.to_thread(import_module, "aura.daemon.server.mcp_server")
            managers = {served: sdk.manager(instructs=served) for served in (True, False)}
        except Exception as error:
            self._managers = None
            ready.set_exception(error)
            return
        async with managers[True].run(), managers[False].run():
            ready.set_result(managers)
            await asyncio.Event().wait()

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        self._managers = self._running = None


_endpoint = _Endpoint()


@asynccontextmanager
async def service(site: Site) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await _endpoint.close()


ROUTES = [Route("/mcp", _endpoint)]
