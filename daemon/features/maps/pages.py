"""Maps, and the workbench for one of them."""

from typing import Any

from markupsafe import Markup
from msgspec import json

from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.maps import overview, queries
from aura.daemon.features.maps.overview import overview_of
from aura.daemon.features.maps.queries import map_of
from aura.daemon.features.maps.runs.queries import stages
from aura.daemon.ledger.view import View
from aura.schema.outbox import ListOutbox, Outbox


async def outbox_for(visit: Visit) -> Outbox:
    return await visit.perform(ListOutbox()) if visit.call.is_person else Outbox(messages=[])


async def _maps(visit: Visit) -> dict[str, Any]:
    project, title = visit.parameters.get("project"), visit.call.root.name
    return {
        "overview": await visit.call.read(lambda view: overview_of(view, project, title, None)),
        "outbox": await outbox_for(visit),
        "source": visit.parameters.get("source", ""),
    }


async def _map(visit: Visit) -> dict[str, Any]:
    def load(view: View) -> dict[str, Any]:
        map = map_of(view, visit.parameters.get("id"))
        queries.add_notes(view, map.id, map.nodes)
        return {
            "map": map,
            # The browser lays the nodes out. No text can close the element that holds them.
            "data": Markup(json.encode(map).decode().replace("<", "\\u003c")),
            "titles": {node.id: node.title for node in map.nodes},
            "stage": stages(view).get(map.id, (None, None)),
            "projects": overview.projects(view, visit.call.root.name).values(),
        }

    return {**await visit.call.read(load), "outbox": await outbox_for(visit)}


async def _each_map(visit: Visit) -> list[dict[str, str]]:
    return [{"id": head.id} for head in await visit.call.read(queries.heads)]


async def _each_project(visit: Visit) -> list[dict[str, str]]:
    heads = await visit.call.read(queries.heads)
    projects = await visit.call.read(lambda view: overview.projects(view, ""))
    return [{}, *({"project": id} for id in projects if len(projects) > 1)] if heads else []


PAGES = (
    Page(
        "maps/maps.html",
        "Maps",
        _maps,
        order=50,
        assets=("maps/maps.css", "maps/maps.js"),
        offline=_each_project,
    ),
    Page(
        "maps/map.html",
        "Maps",
        _map,
        under="maps",
        assets=("maps/maps.css", "maps/maps.js", "maps/map-canvas.js", "maps/map-dock.js"),
        offline=_each_map,
        wide=True,
    ),
)
