"""The page that previews what extraction finds."""

from functools import partial
from typing import Any

from aura.daemon.core.pages import Page, Slot, Visit
from aura.daemon.features.extraction.candidates import key_for
from aura.daemon.features.extraction.effects import effects
from aura.daemon.features.extraction.history import if_ready
from aura.daemon.features.extraction.leads import errand
from aura.schema.extraction import PROMPTS_SCANNED_MAX, Extract

PROMPTS_AT_FIRST = 100


async def _extract(visit: Visit) -> dict[str, Any]:
    session, is_deep = visit.parameters.get("session") or None, "deep" in visit.parameters
    prompts = PROMPTS_SCANNED_MAX if is_deep else PROMPTS_AT_FIRST
    found = await visit.perform(Extract(session=session, prompts=prompts))
    has_more = not is_deep and await visit.call.read(lambda view: view.last_seq() > prompts)
    shown = {"found": found, "session": session, "prompts": prompts, "has_more": has_more}
    return shown | {"key_for": key_for, "errand": errand}


async def _recurring(visit: Visit) -> dict[str, Any]:
    return {"recurring": await if_ready(visit.call, partial(effects, only_recurring=True)) or []}


SLOTS = (Slot("banners", "extraction/recurring.html", _recurring, person_only=True),)
PAGES = (
    Page(
        "extraction/extract.html",
        "Found in your conversations",
        _extract,
        under="inbox",
        assets=("extraction/leads.css",),
    ),
)
