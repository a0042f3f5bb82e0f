"""The handoff of a session, to read before it is copied."""

from typing import Any

from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.reading.handoff import prepare
from aura.schema.reading import Handoff


async def _handoff(visit: Visit) -> dict[str, Any]:
    request = Handoff(conversation=visit.parameters.get("id") or None)
    return {"handed": await prepare(visit.call, request)}


PAGES = (Page("reading/handoff.html", "Handoff", _handoff, under="sessions"),)
