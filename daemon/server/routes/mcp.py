"""MCP over streamable HTTP, at `/mcp?workspace=FOLDER`. `aura mcp` relays to it.

The SDK takes half a second to load and keeps 35 MB. So what every conversation needs, which is the
lists and the tools' results, is also given to the relay directly.
"""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from msgspec import Struct, field
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from aura.daemon.core.call import Call
from aura.daemon.core.http_json import json_reply, read_json
from aura.daemon.core.tools import INSTRUCTIONS, call_tool, tools_for
from aura.daemon.ledger.batch import Author
from aura.daemon.server.confinement import view_only
from aura.daemon.server.guard import confinement_of
from aura.daemon.server.site import site_of
from aura.schema import VERSION
from aura.schema.errors import Refused
from aura.schema.hosts import Tool, ToolResult
from aura.schema.known_hosts import basics_of
from aura.schema.operations import NAME_CHARS_MAX
from aura.schema.reflection import MCP_PROMPT

_NOT_CONNECTED = "Aura is not connected in this workspace. Carry on without its tools."


class ToolCall(Struct):
    name: str
    arguments: Any = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")


class _RelayedCall(Struct):
    params: ToolCall


class Caller:
    """The caller of an MCP request, as given in the request's URL."""

    def __init__(self, request: HTTPConnection) -> None:
        query = request.query_params
        if not query.get("workspace"):
            raise Refused("bad_workspace", "Name the project: use /mcp?workspace=ABSOLUTE_PATH.")
        if confinement := confinement_of(request):
            if confinement.grant.view_only:
                raise view_only()
            confinement.confine(query["workspace"])
        self.site = site_of(request)
        self.call = Call(self.site.library, Author("agent", "mcp"), query["workspace"])
        library, host, root = self.site.library, query.get("host"), self.call.root
        self.is_served = library.connections.serves(host, root)
        self.session = query.get("session", "")[:NAME_CHARS_MAX] or None
        if basics_of(host).session_by_process:  # The relay's id is stale after /clear or a resume.
            self.session = library.presence.session_of(query.get("pid", "")) or self.session

    def tools(self) -> list[dict[str, Any]]:
        return list(map(_described, tools_for(self.call, self.session))) if self.is_served else []

    def prompts(self) -> list[dict[str, str]]:
        return [MCP_PROMPT] if self.is_served else []

    async def result_of(self, call: ToolCall) -> dict[str, Any]:
        thread = (call.meta or {}).get("threadId")  # Codex names the conversation in each call.
        session = thread[:NAME_CHARS_MAX] if isinstance(thread, str) else self.session
        result = ToolResult(text=_NOT_CONNECTED, failed=True)
        if self.is_served:
            result = await call_tool(self.call, call.name, call.arguments, session)
        # There is no structured content, because hosts would show the model that and not the text.
        return {"content": [{"type": "text", "text": result.text}], "isError": result.failed}


def _described(tool: Tool) -> dict[str, Any]:
    # Codex runs a tool unasked only if it is read-only, or neither destructive nor open.
    hints = {"readOnlyHint": tool.effect == "read", "openWorldHint": tool.uses_network}
    if tool.effect != "read":
        hints["destructiveHint"] = tool.effect == "erase"
    described = {"name": tool.name, "description": tool.description}
    return {**described, "inputSchema": tool.schema, "annotations": hints}


async def opening(request: Request) -> Response:
    """Give the relay its first results. After one second, Codex starts without a server's tools."""
    caller = Caller(request)
    greeting: dict[str, Any] = {
        "capabilities": {"tools": {"listChanged": True}, "prompts": {}},
        "serverInfo": {"name": "aura", "version": VERSION},
    }
    if caller.is_served:
        greeting["instructions"] = INSTRUCTIONS
    lists = {"tools/list": {"tools": caller.tools()}, "prompts/list": {"prompts": caller.prompts()}}
    return json_reply({"initialize": greeting, **lists})


async def relayed_call(request: Request) -> Response:
    caller, message = Caller(request), await read_json(request, _RelayedCall)
    return json_reply(await caller.result_of(message.params))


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
            # Otherwise each full garbage collection would pause to scan the SDK's objects.
            gc.freeze()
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
async def service() -> AsyncIterator[None]:
    try:
        yield
    finally:
        await _endpoint.close()


ROUTES = [
    Route("/mcp", _endpoint),
    Route("/mcp/opening", opening, methods=["POST"]),
    Route("/mcp/call", relayed_call, methods=["POST"]),
]
