"""The MCP server, on the official SDK. The SDK is large, so this loads on first use."""

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from aura.daemon.server.routes.mcp import Caller
from aura.daemon.server.tools import INSTRUCTIONS, call_tool, tools_for
from aura.schema import VERSION
from aura.schema.hosts import Tool, ToolResult
from aura.schema.operations import NAME_CHARS_MAX, REQUEST_BYTES_MAX

Context = ServerRequestContext[Any, Any]

_NOT_CONNECTED = "Aura is not connected in this workspace. Carry on without its tools."


class _Server(Server[Any]):
    def create_initialization_options(self, *given: Any, **named: Any) -> InitializationOptions:
        """The relay tells its client when a toolset is switched."""
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


def _caller(context: Context) -> Caller:
    assert context.request
    caller: Caller = context.request.scope["caller"]
    return caller


def _described(tool: Tool) -> types.Tool:
    # Codex runs a tool unasked only if it is read-only, or neither destructive nor open.
    hints = types.ToolAnnotations(open_world_hint=tool.uses_network)
    if tool.effect == "read":
        hints.read_only_hint = True
    else:
        hints.destructive_hint = tool.effect == "erase"
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints
    )


async def _list(context: Context, params: object) -> types.ListToolsResult:
    caller = _caller(context)
    tools = tools_for(caller.call, caller.session) if caller.is_served else []
    return types.ListToolsResult(tools=list(map(_described, tools)))


async def _call(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    caller = _caller(context)
    thread = dict(context.meta or {}).get("threadId")  # Codex names the conversation in each call.
    session = thread[:NAME_CHARS_MAX] if isinstance(thread, str) else caller.session
    result = ToolResult(text=_NOT_CONNECTED, failed=True)
    if caller.is_served:
        result = await call_tool(caller.site, caller.call, params.name, params.arguments, session)
    # No structured content: given any, hosts show the model that instead of the text.
    content = types.TextContent(type="text", text=result.text)
    return types.CallToolResult(content=[content], is_error=result.failed)


def manager(*, instructs: bool) -> StreamableHTTPSessionManager:
    """It keeps no sessions, so a client notices nothing of a restart."""
    server = _Server(
        "aura",
        version=VERSION,
        instructions=INSTRUCTIONS if instructs else None,
        on_list_tools=_list,
        on_call_tool=_call,
    )
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=REQUEST_BYTES_MAX
    )
