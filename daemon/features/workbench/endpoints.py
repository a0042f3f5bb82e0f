"""The workbench's panes, its downloads, and xterm.js."""

from collections.abc import AsyncIterator

from msgspec import json
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import authorise
from aura.daemon.core.pages import Visit, draw
from aura.daemon.core.rendering import href, language_for
from aura.daemon.core.replies import read_json
from aura.daemon.features.workbench import xterm
from aura.daemon.features.workbench.handlers import existing
from aura.daemon.features.workbench.pages import PANES
from aura.daemon.files.paths import explained
from aura.daemon.server.guard import author_of
from aura.daemon.server.routes.review import call_of
from aura.daemon.server.site import site_of
from aura.schema.errors import Refused
from aura.schema.terminals import ReadTerminals
from aura.schema.workbench import ListFolder

STREAM_BYTES_MAX = 128 << 10


def _persons_call(request: Request) -> Call:
    authorise(author_of(request), ListFolder.operation)
    return call_of(request)


def _go(pane: str, /, **parameters: object) -> str:
    return href(pane, **parameters).removeprefix("#/")


async def pane(request: Request) -> Response:
    call, name = _persons_call(request), request.path_params["name"]
    if name not in PANES:
        raise Refused("not_found", f"The workbench has no pane {name[:40]!r}.")
    language = language_for(request.headers.get("accept-language", ""))
    visit = Visit(call, site_of(request).dispatcher, request.query_params, language)
    try:
        template, context = name, await PANES[name](visit)
    except Refused as refusal:
        template, context = "refused", {"refusal": refusal, "pane": name}
    shared = {"go": _go, "asked": request.query_params}
    return HTMLResponse(await draw(visit, f"workbench/{template}.html", shared | context))


def download(request: Request) -> Response:
    path, name = existing(_persons_call(request), request.query_params.get("path", ""))
    if not path.is_file():
        raise Refused("not_a_file", f"{name} is not an ordinary file. Choose a file.")
    with explained(name, "read"):
        path.open("rb").close()  # Once the reply has begun, it is too late to say why it failed.
    headers = {"content-disposition": "attachment"}
    return FileResponse(path, media_type="application/octet-stream", headers=headers)


async def terminal_stream(request: Request) -> Response:
    """Send one `terminal_output` reply after another, a line each.

    A browser spends milliseconds on each request, which every echo would wait for. The stream
    is short, so that a page which cannot keep up with a flood does not fall far behind.
    """
    author, dispatcher = _persons_call(request).author, site_of(request).dispatcher
    asked = await read_json(request, ReadTerminals)

    async def lines() -> AsyncIterator[bytes]:
        sent = 0
        while sent < STREAM_BYTES_MAX:
            reply = await dispatcher.perform(author, asked)
            yield (line := json.encode(reply) + b"\n")
            sent += len(line)
            going = {id: c.end for id, c in reply.chunks.items() if c and c.exit_code is None}
            if not going or len(going) < len(reply.chunks):
                return
            asked.offsets |= going

    return StreamingResponse(lines(), media_type="application/x-ndjson")


def xterm_file(request: Request) -> Response:
    name = request.path_params["name"]
    path = xterm.folder(site_of(request).library.home) / name
    if name not in xterm.FILES or not path.is_file():
        raise Refused("not_found", "There is no such file. Turn terminals on in the workbench.")
    media_type = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(path.read_bytes(), media_type=media_type)


ROUTES = [
    Route("/workbench/download", download),
    Route("/workbench/output", terminal_stream, methods=["POST"]),
    Route("/workbench/{name}", pane),
    Route("/static/xterm/{name}", xterm_file),
]
