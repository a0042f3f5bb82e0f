"""The MCP server, on the official SDK. The SDK is large, so this loads on first use."""

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from aura.daemon.core.tools import INSTRUCTIONS
from aura.daemon.server.routes.mcp import Caller, ToolCall
from aura.schema import VERSION
from aura.schema.operations import REQUEST_BYTES_MAX
from aura.schema.reflection import request_to_reflect

Context = ServerRequestContext[Any, Any]


def _caller(context: Context) -> Caller:
    assert context.request
    caller: Caller = context.request.scope["caller"]
    return caller


async def _list(context: Context, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=list(map(types.Tool.model_validate, _caller(context).tools()))
    )


async def _call(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    call = ToolCall(params.name, params.arguments, dict(context.meta or {}))
    return types.CallToolResult.model_validate(await _caller(context).result_of(call))


async def _list_prompts(context: Context, params: object) -> types.ListPromptsResult:
    listed = _caller(context).prompts()
    return types.ListPromptsResult(prompts=list(map(types.Prompt.model_validate, listed)))


async def _prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    if params.name not in (each["name"] for each in _caller(context).prompts()):
        raise MCPError(types.INVALID_PARAMS, f"There is no prompt {params.name[:80]!r} here.")
    content = types.TextContent(type="text", text=request_to_reflect())
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])


def manager(*, instructs: bool) -> StreamableHTTPSessionManager:
    """Return a stateless session manager, so that clients survive a restart of the daemon."""
    server = Server[Any](
        "aura",
        version=VERSION,
        instructions=INSTRUCTIONS if instructs else None,
        on_list_tools=_list,
        on_call_tool=_call,
        on_list_prompts=_list_prompts,
        on_get_prompt=_prompt,
    )
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=REQUEST_BYTES_MAX
    )
