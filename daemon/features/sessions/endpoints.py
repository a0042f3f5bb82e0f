"""What the live page of a session asks for: the folded part of its turns, and places in it."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from aura.daemon.core.pages import Endpoint, Visit
from aura.daemon.features.sessions.details import details_json, matches
from aura.daemon.features.sessions.pages import read_parts
from aura.daemon.features.sessions.parts import Parts
from aura.daemon.features.sessions.summaries import Language
from aura.daemon.ledger.view import View


async def turns(visit: Visit, request: Request) -> Response:
    """Answer with the turns that begin between two sequence numbers, by their first entries."""
    language: Language = "zh-CN" if visit.parameters.get("language") == "zh-CN" else "en"
    first, last = visit.number("from"), visit.number("to")

    def read(view: View, parts: Parts) -> bytes:
        wanted = (t for t in parts.turns(parts.holding(first)) if first <= t.items[0].seq <= last)
        pairs = (b'"%s":%s' % (t.items[0].id.encode(), details_json(t, [language])) for t in wanted)
        return b"{%s}" % b",".join(pairs)

    return Response(await read_parts(visit, read), media_type="application/json")


async def places(visit: Visit, request: Request) -> Response:
    """List the whole session's entries that hold `text`, or else its failures, with their turns."""
    text = visit.parameters.get("text", "").lower()

    def read(view: View, parts: Parts) -> list[tuple[str, str]]:
        return [
            (item.id, turn.items[0].id)
            for turn in parts.every_turn()
            for item in (matches(turn, text) if text else turn.failures)
        ]

    return JSONResponse(await read_parts(visit, read))


ENDPOINTS = [Endpoint("/sessions/turns", turns), Endpoint("/sessions/places", places)]
