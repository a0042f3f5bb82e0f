"""Reads JSON from HTTP requests, and turns replies and refusals into JSON responses."""

from typing import TypeVar

from msgspec import json
from starlette.requests import Request
from starlette.responses import Response

from aura.schema.errors import Refused
from aura.schema.operations import REQUEST_BYTES_MAX, request_too_large

T = TypeVar("T")

_STATUS = {
    "no_credential": 401,
    "person_only": 403,
    "view_only": 403,
    "other_workspace": 403,
    "foreign_log": 403,
    "bad_host": 403,
    "bad_origin": 403,
    "not_found": 404,
    "unknown_operation": 404,
    "bad_method": 405,
    "stale_review": 409,
    "already_reviewed": 409,
    "idempotency_conflict": 409,
    "too_large": 413,
    "internal": 500,
    "busy": 503,
    "stopping": 503,
    "disk_full": 507,
}


def json_reply(value: object, status: int = 200) -> Response:
    return Response(json.encode(value), status, media_type="application/json")


def refusal_reply(refusal: Refused) -> Response:
    return json_reply(refusal.as_reply(), _STATUS.get(refusal.code, 400))


async def read_json(request: Request, expected: type[T]) -> T:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > REQUEST_BYTES_MAX:
            raise request_too_large()
    try:
        return json.decode(body.decode("utf-8-sig") or "{}", type=expected)
    except (ValueError, RecursionError) as error:
        raise Refused(
            "bad_request",
            f"The request cannot be read: {error}. Send one JSON object in UTF-8, with the "
            "fields that docs/reference.md lists.",
        ) from error
