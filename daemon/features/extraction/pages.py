"""The page that previews what extraction finds."""

from typing import Any

from aura.daemon.core.pages import Page, Visit
from aura.schema.extraction import PROMPTS_SCANNED_MAX, Extract

PROMPTS_AT_FIRST = 100


async def _extract(visit: Visit) -> dict[str, Any]:
    session, is_deep = visit.parameters.get("session") or None, "deep" in visit.parameters
    prompts = PROMPTS_SCANNED_MAX if is_deep else PROMPTS_AT_FIRST
    found = await visit.perform(Extract(session=session, prompts=prompts))
    has_more = not is_deep and await visit.call.read(lambda view: view.last_seq() > prompts)
    return {"found": found, "session": session, "prompts": prompts, "has_more": has_more}


PAGES = (Page("extraction/extract.html", "Found in your conversations", _extract, under="inbox"),)
