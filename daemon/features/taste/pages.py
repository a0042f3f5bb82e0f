"""The Taste page."""

from typing import Any

from aura.daemon.core.pages import Page, Visit
from aura.schema.taste import CardQueue, ListTaste


async def _taste(visit: Visit) -> dict[str, Any]:
    found = await visit.perform(ListTaste(retired=True))
    if visit.export:  # The user's own taste is not the project's to send around.
        found.tastes = [each for each in found.tastes if each.scope == "project"]
        found.cards = [each for each in found.cards if each.scope == "project"]
    due = [] if visit.export else (await visit.perform(CardQueue())).cards
    return {"found": found, "due": due}


async def _if_any(visit: Visit) -> list[dict[str, str]]:
    return [{}] if (await _taste(visit))["found"].tastes else []


PAGES = (
    Page(
        "taste/taste.html",
        "Taste",
        _taste,
        order=30,
        assets=("memory/memory.css", "taste/taste.js"),
        offline=_if_any,
    ),
)
