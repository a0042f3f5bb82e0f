"""Maps, and the workbench for one of them."""

from typing import Any

from markupsafe import Markup
from msgspec import json
from msgspec.structs import asdict

from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.maps import overview, queries
from aura.daemon.features.maps.overview import overview_of
from aura.daemon.features.maps.queries import map_of
from aura.daemon.features.maps.runs.queries import failures, left_out, stages
from aura.daemon.ledger.view import View
from aura.schema.maps import MAIN_PROJECT
from aura.schema.outbox import ListOutbox, Outbox


async def outbox_for(visit: Visit) -> Outbox:
    return await visit.perform(ListOutbox()) if visit.call.is_person else Outbox(messages=[])


def _first_project(view: View) -> str:
    """Return the first project with maps. That of the latest map would change as agents work."""
    used = {head.project for head in queries.heads(view, "NOT archived")}
    return next((id for id in overview.projects(view, "") if id in used), MAIN_PROJECT)


async def _maps(visit: Visit) -> dict[str, Any]:
    def load(view: View) -> dict[str, Any]:
        project = visit.parameters.get("project") or _first_project(view)
        found = overview_of(view, project, visit.call.root.name, None)
        failed = {map.id: failures(view, map.id) for map in found.maps if map.run}
        return {"overview": found, "failed": failed}

    source = visit.parameters.get("source", "")
    return {**await visit.call.read(load), "outbox": await outbox_for(visit), "source": source}


async def _map(visit: Visit) -> dict[str, Any]:
    def load(view: View) -> dict[str, Any]:
        map = map_of(view, visit.parameters.get("id"))
        queries.add_notes(view, map.id, map.nodes)
        data = asdict(map) | {"left_out": left_out(view, map.id)}
        return {
            "map": map,
            "undo": map.undo and queries.described(view, map.id, map.undo, redo=False),
            "redo": map.redo and queries.described(view, map.id, map.redo, redo=True),
            "failed": failures(view, map.id),
            # The browser lays the nodes out. No text can close the element that holds them.
            "data": Markup(json.encode(data).decode().replace("<", "\\u003c")),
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
