"""The Archive of all events, one event in full, and what conversations were told."""

from typing import Any, get_args

from msgspec import json

from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.archive.handlers import mention
from aura.daemon.features.sessions.queries import in_session
from aura.daemon.ledger.view import View
from aura.schema.archive import EVENTS_PER_LIST_MAX, Log, Show
from aura.schema.catalog import event_types
from aura.schema.events import Actor
from aura.schema.ledger import Mention
from aura.schema.package import PackageHanded

EVENTS_PER_PAGE = 100
PACKAGES_PER_PAGE = 10
TEXT_CHARS_MAX = 100_000


async def _archive(visit: Visit) -> dict[str, Any]:
    chosen = {name: visit.parameters.get(name, "") for name in ("type", "actor", "session")}
    request = Log(
        type=chosen["type"] or None,
        actor=next((actor for actor in get_args(Actor) if actor == chosen["actor"]), None),
        session=chosen["session"].strip() or None,
        before_seq=visit.number("before") or None,
        limit=EVENTS_PER_LIST_MAX if visit.export else EVENTS_PER_PAGE,
        scope="user" if visit.parameters.get("scope") == "user" else "workspace",
    )
    names = sorted({name for name, _ in event_types()})
    return {
        "logged": await visit.perform(request),
        "chosen": {**chosen, "scope": visit.parameters.get("scope", "")},
        "types": sorted({*names, *(name.partition(".")[0] for name in names)}),
    }


async def _archive_pages(visit: Visit) -> list[dict[str, str]]:
    def starts(view: View) -> list[int]:
        shared = "SELECT seq FROM events WHERE audience = 'shared' ORDER BY seq DESC"
        seqs = [seq for (seq,) in view.db.execute(shared)]
        return seqs[EVENTS_PER_LIST_MAX - 1 : -1 : EVENTS_PER_LIST_MAX]

    if not (visit.export and visit.export.archive):
        return []
    return [{}, *({"before": str(seq)} for seq in await visit.call.read(starts))]


async def _event(visit: Visit) -> dict[str, Any]:
    shown = await visit.perform(Show(id=visit.parameters.get("id", "")))
    fields = json.format(json.encode({"facts": shown.event.facts, "body": shown.body})).decode()
    return {"shown": shown, "fields": fields, "chars_max": TEXT_CHARS_MAX}


async def _told(visit: Visit) -> dict[str, Any]:
    session = visit.parameters.get("session")
    where, parameters = in_session(session) if session else ("1", [])

    def load(view: View) -> list[Any]:
        condition = f"e.type = ? AND e.seq < ? AND {where}"
        values = [PackageHanded.event_type, visit.number("before") or 2**62, *parameters]
        events = view.select(condition, values, limit=PACKAGES_PER_PAGE, newest_first=True)
        return [(event, event.facts.cited()) for event in events]

    packages = await visit.call.read(load)
    ids = {id for event, items in packages for id in (*items, *event.facts.withdrawn)}
    told: dict[str, Mention] = {}
    for scope in ("workspace", "user"):
        found = await visit.call.read(lambda view: view.by_id(ids), scope)
        told |= {id: mention(event) for id, event in found.items()}
    more = packages[-1][0].seq if len(packages) == PACKAGES_PER_PAGE else None
    return {"packages": packages, "told": told, "session": session, "more": more}


PAGES = (
    Page("archive/archive.html", "Archive", _archive, order=90, offline=_archive_pages),
    Page(
        "archive/event.html",
        "Event",
        _event,
        under="archive",
        assets=("erasing/erase.js", "erasing/erase.css"),
    ),
    Page("archive/told.html", "What conversations were told", _told, under="now"),
)
