"""The workbench's panes, its downloads, and xterm.js."""

from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import json
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response, StreamingResponse

from aura.daemon.core.dispatch import perform
from aura.daemon.core.http_json import read_json
from aura.daemon.core.library import Library
from aura.daemon.core.pages import Endpoint, Visit, draw
from aura.daemon.core.rendering import href
from aura.daemon.features.files.paths import explained
from aura.daemon.features.workbench import xterm
from aura.daemon.features.workbench.handlers import existing
from aura.daemon.features.workbench.pages import PANES
from aura.schema.errors import Refused
from aura.schema.terminals import ReadTerminals

STREAM_BYTES_MAX = 128 << 10


def _go(pane: str, /, **parameters: object) -> str:
    return href(pane, **parameters).removeprefix("#/")


async def pane(visit: Visit, request: Request) -> Response:
    name = request.path_params["name"]
    if name not in PANES:
        raise Refused("not_found", f"The workbench has no pane {name[:40]!r}.")
    try:
        template, context = name, await PANES[name](visit)
    except Refused as refusal:
        template, context = "refused", {"refusal": refusal, "pane": name}
    shared = {"go": _go, "asked": request.query_params}
    return HTMLResponse(await draw(visit, f"workbench/{template}.html", shared | context))


async def download(visit: Visit, request: Request) -> Response:
    path, name = existing(visit.call, request.query_params.get("path", ""))
    if not path.is_file():
        raise Refused("not_a_file", f"{name} is not an ordinary file. Choose a file.")
    with explained(name, "read"):
        path.open("rb").close()  # Once the reply has begun, it is too late to say why it failed.
    headers = {"content-disposition": "attachment"}
    return FileResponse(path, media_type="application/octet-stream", headers=headers)


async def terminal_stream(visit: Visit, request: Request) -> Response:
    """Stream `terminal_output` replies, one on each line.

    A request for each reply would delay every typed character by milliseconds. The stream ends
    soon, so that a page that cannot keep up with heavy output does not fall far behind.
    """
    asked = await read_json(request, ReadTerminals)

    async def lines() -> AsyncIterator[bytes]:
        sent = 0
        while sent < STREAM_BYTES_MAX:
            reply = await perform(visit.call.library, visit.call.author, asked)
            yield (line := json.encode(reply) + b"\n")
            sent += len(line)
            going = {id: c.end for id, c in reply.chunks.items() if c and c.exit_code is None}
            if not going or len(going) < len(reply.chunks):
                return
            asked.offsets |= going

    return StreamingResponse(lines(), media_type="application/x-ndjson")


def xterm_file(library: Library, name: str) -> Path | None:
    folder, _, file = name.partition("/")
    path = xterm.folder(library.home) / file
    return path if folder == "xterm" and file in xterm.FILES and path.is_file() else None


ENDPOINTS = [
    Endpoint("/workbench/download", download, person_only=True),
    Endpoint("/workbench/output", terminal_stream, "POST", person_only=True),
    Endpoint("/workbench/{name}", pane, person_only=True),
]
