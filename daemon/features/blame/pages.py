"""The Blame page, and the list of commits that a session's page fetches."""

from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from aura.daemon.core.pages import Endpoint, Page, Visit, draw
from aura.schema.blame import TARGET_CHARS_MAX, Blame, ListSessionCommits
from aura.schema.errors import Refused


async def _blame(visit: Visit) -> dict[str, Any]:
    target = visit.parameters.get("target", "").strip()[:TARGET_CHARS_MAX]
    shown = {"target": target, "found": None, "problem": ""}
    try:
        return shown | {"found": await visit.perform(Blame(target=target)) if target else None}
    except Refused as refusal:  # The form stays, so that the target can be corrected.
        return shown | {"problem": refusal.message}


async def _commits(visit: Visit, request: Request) -> Response:
    found = await visit.perform(ListSessionCommits(conversation=visit.parameters.get("id", "")))
    return HTMLResponse(await draw(visit, "blame/commits.html", {"found": found}))


PAGES = (Page("blame/blame.html", "Blame", _blame, under="sessions", assets=("blame/blame.css",)),)
ENDPOINTS = [Endpoint("/blame/commits", _commits)]
