"""The page that says how much a reflection reads, and asks a conversation to do it."""

from typing import Any

from aura.daemon.core.pages import Page, Visit
from aura.schema.outbox import ListOutbox
from aura.schema.reflection import REFLECT_TOOL, MeasureReflection


async def _reflect(visit: Visit) -> dict[str, Any]:
    outbox = await visit.perform(ListOutbox())
    asked = [each for each in outbox.messages if REFLECT_TOOL in (each.text or "")]
    return {"size": await visit.perform(MeasureReflection()), "outbox": outbox, "asked": asked[-1:]}


PAGES = (Page("reflection/reflect.html", "Reflect", _reflect, under="inbox"),)
