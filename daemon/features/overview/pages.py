"""The home page: what awaits signing everywhere, what was done lately, and what that used."""

from datetime import date, timedelta
from pathlib import Path
from typing import Any

from aura.daemon.core.call import Call
from aura.daemon.core.pages import Page, Visit, page_url
from aura.daemon.features.overview.handlers import everywhere
from aura.daemon.features.sessions import queries as sessions
from aura.daemon.features.sessions.session import Session
from aura.daemon.features.sessions.transcript import amount
from aura.schema.overview import InboxAll, Usage, Used

ITEMS_SHOWN_MAX = 8
DAYS_CHARTED_MAX = 92
MEASURES = ("conversations", "failures", "tokens", "cost_usd")
PERIODS = ("7d", "30d", "90d")


def _calendar(days: list[Used]) -> list[Used]:
    """Return the days up to the last one that was active, with the idle ones between them."""
    if not days:
        return []
    active, last = {each.name: each for each in days}, date.fromisoformat(days[-1].name)
    span = [str(last - timedelta(back)) for back in reversed(range(DAYS_CHARTED_MAX))]
    first = next(day for day in span if day in active)
    return [active.get(day) or Used(day, cost_usd=0) for day in span if day >= first]


def _highest(group: list[Used]) -> dict[str, float]:
    return {name: max(getattr(each, name) or 0 for each in group) for name in MEASURES}


async def _latest(call: Call) -> list[Session]:
    return await call.read(lambda view: sessions.listed(view, "", 0, ITEMS_SHOWN_MAX)[0])


async def _home(visit: Visit) -> dict[str, Any]:
    period = next((each for each in PERIODS if each == visit.parameters.get("period")), None)
    # These operations are the person's, so nobody else gets as far as the list of sessions.
    waiting = await visit.perform(InboxAll(limit=ITEMS_SHOWN_MAX))
    usage = await visit.perform(Usage(since=period))
    found, _ = await everywhere(visit.call, _latest)
    latest = [(str(root), each) for root, listed in found.items() for each in listed]
    names = [root.name for root in found]

    def project(root: str) -> str:
        name = Path(root).name
        return name if name and names.count(name) == 1 else root

    return {
        "waiting": waiting,
        "latest": sorted(latest, key=lambda pair: -pair[1].last_ms)[:ITEMS_SHOWN_MAX],
        "usage": usage,
        "calendar": _calendar(usage.days),
        "highest": _highest,
        "period": period,
        "periods": PERIODS,
        "project": project,
        "link": lambda root, route: page_url("", root or str(visit.call.root), route),
        "amount": amount,
    }


PAGES = (
    Page(
        "overview/home.html",
        "Overview",
        _home,
        order=95,
        assets=("overview/home.css",),
        person_only=True,
    ),
)
