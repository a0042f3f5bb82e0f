"""Every operation, as `POST /api/<operation>`."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from aura.daemon.core import dispatch
from aura.daemon.core.dispatch import authorise
from aura.daemon.core.http_json import json_reply, read_json
from aura.daemon.core.progress import tracked
from aura.daemon.server.guard import author_of, confinement_of, no_credential
from aura.daemon.server.routes.review import for_people
from aura.daemon.server.site import site_of
from aura.schema.catalog import operations
from aura.schema.errors import Refused
from aura.schema.operations import NAME_CHARS_MAX, Reply
from aura.schema.operations import Request as Asked


async def perform(request: Request) -> Response:
    name, author = request.path_params["operation"], author_of(request)
    if not (request_type := operations().get(name)):
        known = ", ".join(sorted(operations()))
        raise Refused("unknown_operation", f"There is no operation {name[:80]!r}. Use: {known}.")
    authorise(author, request_type.operation)
    if confinement := confinement_of(request):
        confinement.admit_operation(request_type)
    asked = await read_json(request, request_type)
    if key := request.headers.get("idempotency-key"):
        if len(key) > NAME_CHARS_MAX:
            raise Refused("bad_request", f"Keep Idempotency-Key to {NAME_CHARS_MAX} characters.")
        asked.idempotency_key = key
    if confinement:
        await confinement.admit(asked)
    reply = await _reply_to(request, asked)
    if confinement:
        confinement.narrow(reply, site_of(request).credentials)
    return json_reply(reply)


async def _reply_to(request: Request, asked: Asked[Reply]) -> Reply:
    site, author = site_of(request), author_of(request)
    action = dispatch.read_action(request.headers)
    if not asked.operation.slow:
        return await dispatch.perform_once(site.library, author, asked, action)
    hung_up = asyncio.ensure_future(request.receive())  # After the body, only that can come.
    try:
        with tracked(asked, lambda: hung_up.done() or site.library.stopping.is_set()):
            return await dispatch.perform_once(site.library, author, asked, action)
    finally:
        hung_up.cancel()


async def hello(request: Request) -> Response:
    credentials = site_of(request).credentials
    if not credentials.is_knock(request.headers.get("aura-knock", "")):
        raise no_credential()
    return Response(credentials.answer)


ROUTES = [Route("/api/{operation}", for_people(perform), methods=["POST"]), Route("/hello", hello)]
