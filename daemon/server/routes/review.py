"""The review page: its empty shell, its views, sign-in and live updates."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from markupsafe import Markup
from msgspec import Struct
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import as_refusal, person_only
from aura.daemon.core.http_json import json_reply, read_json
from aura.daemon.core.links import USER
from aura.daemon.core.pages import Endpoint, Visit
from aura.daemon.core.rendering import TEMPLATES, Language, language_for, render
from aura.daemon.core.wording import reword
from aura.daemon.server.frame import draw_frame
from aura.daemon.server.guard import author_of, confinement_of
from aura.daemon.server.site import site_of
from aura.schema.errors import Refused

CHANGES_WAIT_SECONDS = 50

# Named here because Windows takes its media types from a registry that programs edit.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


Respond = Callable[[Request], Awaitable[Response]]


class _SignIn(Struct):
    code: str


def _language(request: Request) -> Language:
    return language_for(request.headers.get("accept-language", ""))


def for_people(respond: Respond) -> Respond:
    """Add to each refusal that goes to a page how the page should word it."""

    async def reworded(request: Request) -> Response:
        try:
            return await respond(request)
        except Exception as error:
            if isinstance(error, ClientDisconnect) or "aura-page" not in request.headers:
                raise
            refusal = as_refusal(error)
            shown = await asyncio.to_thread(reword, refusal.message, _language(request))
            details = refusal.details | {"shown": shown._asdict()}
            raise Refused(refusal.code, refusal.message, **details) from error

    return reworded


def call_of(request: Request) -> Call:
    """Return the call for the workspace that the address names, or else for the first one."""
    site, workspace = site_of(request), request.query_params.get("workspace")
    if confinement := confinement_of(request):
        workspace = confinement.confine(workspace)
    author = author_of(request)._replace(channel="page")
    return Call(site.library, author, workspace or str(site.first_workspace()))


def _visit(request: Request) -> Visit:
    return Visit(call_of(request), request.query_params, _language(request))


async def _frame(request: Request, name: str) -> Markup:
    return await draw_frame(_visit(request), name, confinement_of(request))


def route_for(endpoint: Endpoint) -> Route:
    async def respond(request: Request) -> Response:
        if endpoint.person_only and author_of(request).actor != "person":
            raise person_only(endpoint.path)
        return await endpoint.respond(_visit(request), request)

    return Route(endpoint.path, for_people(respond), methods=[endpoint.method])


async def _document(request: Request, frame: Markup | None = None, status: int = 200) -> Response:
    html = await asyncio.to_thread(render, "shell.html", _language(request), frame=frame)
    return HTMLResponse(html, status)


async def shell(request: Request) -> Response:
    """A static document. Its script fetches the views with the credential that it keeps."""
    return await _document(request)


async def entrance(request: Request) -> Response:
    if request.scope["author"] is None:
        return await _document(request, status=401)
    return await _document(request, await _frame(request, "now"))


async def view(request: Request) -> Response:
    return HTMLResponse(await _frame(request, request.path_params["name"]))


async def changes(request: Request) -> Response:
    """Answer once the workspace has moved on from the revision `seen`, or after a while."""
    call, seen = call_of(request), request.query_params.get("seen", "")
    with suppress(TimeoutError, ValueError):
        async with asyncio.timeout(CHANGES_WAIT_SECONDS):
            await call.library.wait_for_change(int(seen), call.root, USER)
    if call.library.stopping.is_set():
        raise Refused("stopping", "The daemon is stopping.")
    return json_reply({"revision": call.library.revision(call.root, USER)})


async def sign_in(request: Request) -> Response:
    if "origin" not in request.headers:
        raise Refused("bad_origin", "Open the sign-in link in a browser.")
    token = site_of(request).credentials.redeem((await read_json(request, _SignIn)).code)
    if token is None:
        raise Refused("no_credential", "This link was used, or has expired. Run `aura open`.")
    return json_reply({"token": token})


@cache
def _own_files() -> dict[str, Path]:
    return {path.relative_to(TEMPLATES).as_posix(): path for path in TEMPLATES.rglob("*.*")}


def static(request: Request) -> Response:
    name, library = request.path_params["name"], site_of(request).library
    finders = library.app.all(lambda feature: feature.static_files)
    path = _own_files().get(name) or next(filter(None, (f(library, name) for f in finders)), None)
    if path is None or path.suffix not in _MEDIA_TYPES:
        raise Refused("not_found", "There is no such file.")
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])


ROUTES = [
    Route("/", entrance),
    Route("/review", shell),
    Route("/views/{name}", for_people(view)),
    Route("/changes", for_people(changes)),
    Route("/signin", sign_in, methods=["POST"]),
    Route("/static/{name:path}", static),
]
