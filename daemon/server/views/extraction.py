"""The page that previews what extraction finds."""

from typing import Any

from aura.daemon.server.pages import Page, Visit
from aura.schema.extraction import Extract


async def _extract(visit: Visit) -> dict[str, Any]:
    session = visit.parameters.get("session") or None
    return {"found": await visit.perform(Extract(session=session)), "session": session}


PAGES = (Page("extract", "Found in your conversations", _extract, under="inbox"),)
