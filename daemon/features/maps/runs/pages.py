"""Runs, and one plan with its run."""

from typing import Any

from msgspec import json

from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.maps import queries
from aura.daemon.features.maps.pages import outbox_for
from aura.daemon.features.maps.plans.drawing import HEIGHT, WIDTH, draw
from aura.daemon.features.maps.runs.queries import board_of, require_run, run_summaries, stages
from aura.daemon.features.maps.runs.tables import plan_of
from aura.daemon.features.maps.tree import pool_of
from aura.daemon.ledger.view import View
from aura.schema.maps import Node
from aura.schema.plans import STEPS_MAX, Edge, Gap, Graph, Plan, Step


def _listing(view: View) -> dict[str, Any]:
    frames = queries.frames(view)
    waiting = {map: status for map, (status, run) in stages(view).items() if not run}
    return {
        "runs": run_summaries(view),
        "plans": [(map, frames[map].topic, waiting[map]) for map in frames if map in waiting],
    }


async def _runs(visit: Visit) -> dict[str, Any]:
    return await visit.call.read(_listing)


def _outline(pool: list[Node]) -> Plan:
    """Return a plan to start from: one task after another, each still without criteria."""
    steps = [
        Step(
            id=node.id,
            title=node.title,
            instruction=node.next_step,
            source_node_ids=[node.id],
            completion_criteria=[""],
        )
        for node in pool[:STEPS_MAX]
    ]
    pairs = zip(pool, pool[1:STEPS_MAX], strict=False)
    edges = [Edge(source=a.id, to=b.id, condition="success") for a, b in pairs]
    gaps = [Gap(title=node.title, source_node_ids=[node.id]) for node in pool[STEPS_MAX:]]
    start = pool[0].id if pool else ""
    return Plan(graph=Graph(start_node_id=start, nodes=steps, edges=edges), uncovered=gaps)


def _one(view: View, named: str | None, run: str | None) -> dict[str, Any]:
    map = require_run(view, run).plan.map if run else queries.head_of(view, named).id
    if run or plan_of(view.db, map):
        board = board_of(view, map, run)
        plan = board.plan
        states = {step.id: step for step in board.run.steps} if board.run else {}
        found = {
            "board": board,
            "states": states,
            "drawing": draw(plan.graph),
            "box": (WIDTH, HEIGHT),
        }
    else:
        pool = queries.nodes_named(view, map, pool_of(queries.rows_of(view, map).values()))
        plan, found = _outline(pool), {"board": None, "pool": pool}
    return found | {
        "head": queries.head_of(view, map),
        "topic": queries.frame_of(view, map).topic,
        "source": [
            json.format(json.encode(part)).decode() for part in (plan.graph, plan.uncovered)
        ],
    }


async def _run(visit: Visit) -> dict[str, Any]:
    map, run = visit.parameters.get("map"), visit.parameters.get("id")
    found = await visit.call.read(lambda view: _one(view, map, run))
    return {**found, "outbox": await outbox_for(visit)}


async def _if_any(visit: Visit) -> list[dict[str, str]]:
    return [{}] if any((await _runs(visit)).values()) else []


async def _each(visit: Visit) -> list[dict[str, str]]:
    def list_all(view: View) -> list[dict[str, str]]:
        planned = stages(view)
        plans = [{"map": head.id} for head in queries.heads(view) if head.id in planned]
        return plans + [{"id": run.id} for run in run_summaries(view)]

    return await visit.call.read(list_all)


_ASSETS = ("maps/maps.css", "maps/runs.css", "maps/maps.js")

PAGES = (
    Page("maps/runs.html", "Runs", _runs, order=60, assets=_ASSETS, offline=_if_any),
    Page("maps/run.html", "Runs", _run, under="runs", assets=_ASSETS, offline=_each, wide=True),
)
