"""The folded part of a session's turns, for the live page."""

from starlette.requests import Request
from starlette.responses import Response

from aura.daemon.core.pages import Endpoint, Visit
from aura.daemon.features.sessions.details import details_json
from aura.daemon.features.sessions.folding import fold
from aura.daemon.features.sessions.pages import ENTRIES_PER_PART
from aura.daemon.features.sessions.queries import entries, known_conversation
from aura.daemon.features.sessions.summaries import Language
from aura.daemon.ledger.view import View


async def turns(visit: Visit, request: Request) -> Response:
    """Answer with the turns between two sequence numbers, by the id of each one's first entry."""
    given = request.query_params
    language: Language = "zh-CN" if given.get("language") == "zh-CN" else "en"
    first, last = visit.number("from"), visit.number("to")

    def read(view: View) -> bytes:
        id = known_conversation(view, given.get("id", "")) or ""
        folded = fold(entries(view, id, first, last, ENTRIES_PER_PART))
        pairs = (b'"%s":%s' % (t.items[0].id.encode(), details_json(t, [language])) for t in folded)
        return b"{%s}" % b",".join(pairs)

    return Response(await visit.call.read(read), media_type="application/json")


ENDPOINTS = [Endpoint("/sessions/turns", turns)]
