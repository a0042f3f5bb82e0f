"""The Hosts page, with the outbox, and each host's last capture in the status line."""

from typing import Any

from aura.daemon.core.pages import Page, Slot, Visit
from aura.daemon.features.outbox import queries
from aura.schema.hosts import HostStatus
from aura.schema.outbox import ListOutbox


async def _page(visit: Visit) -> dict[str, Any]:
    return {"hosts": await visit.perform(HostStatus()), "outbox": await visit.perform(ListOutbox())}


async def _status_line(visit: Visit) -> dict[str, Any]:
    waiting = await visit.call.read(queries.count_waiting) if visit.call.is_person else 0
    return {"hosts": await visit.perform(HostStatus()), "messages_waiting": waiting}


PAGES = [Page("capture/hosts.html", "Hosts", _page, under="now")]
# The slot is on every live page, so any of them can use the macros of outbox/parts.html.
SLOTS = [
    Slot(
        "status",
        "capture/captures.html",
        _status_line,
        assets=("outbox/outbox.css", "outbox/outbox.js"),
    )
]
