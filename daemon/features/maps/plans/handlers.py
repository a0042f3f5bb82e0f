"""Writing, editing, confirming and exporting plans, and exporting maps."""

from collections.abc import Callable

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.maps import exports as map_exports
from aura.daemon.features.maps import overview, queries
from aura.daemon.features.maps.plans import exports, rules
from aura.daemon.features.maps.queries import map_of
from aura.daemon.features.maps.runs.queries import (
    board_of,
    plan_and_run,
    plan_text,
)
from aura.daemon.features.maps.runs.tables import plan_of
from aura.daemon.features.maps.tree import pool_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import Event, conversation_of
from aura.schema.maps import Exported, ExportMap
from aura.schema.plans import (
    ConfirmPlan,
    DiscardPlan,
    EditStep,
    PlanChanged,
    PlanConfirmed,
    PlanFacts,
    PlanText,
    WritePlan,
)
from aura.schema.projects import Project
from aura.schema.runs import Board, ExportPlan, ReadPlan


async def _change(call: Call, decide: Callable[[Batch], Event]) -> PlanChanged:
    event = await call.write(decide, repeated=lambda first: first)
    facts = event.facts
    assert isinstance(facts, PlanFacts)
    steps = event.body.plan.graph.nodes if isinstance(event.body, PlanText) else []
    return PlanChanged(
        map=facts.map,
        version=facts.version if isinstance(facts, PlanConfirmed) else event.id,
        steps=[step.id or "" for step in steps],
    )


async def write_plan(call: Call, request: WritePlan) -> PlanChanged:
    conversation = conversation_of(request.session)
    plan = rules.plan_in(request)

    def decide(batch: Batch) -> Event:
        view = batch.view
        map = queries.head_of(view, request.map, conversation).id
        old, run = plan_of(view.db, map), queries.locks_of(view, map).run
        pool = pool_of(queries.rows_of(view, map).values())
        facts = rules.write(
            map, old, run, pool, plan, seen=request.version, is_person=call.is_person
        )
        return batch.append(facts, PlanText(plan), conversation=conversation)

    return await _change(call, decide)


async def edit_step(call: Call, request: EditStep) -> PlanChanged:

    def decide(batch: Batch) -> Event:
        state, run = plan_and_run(batch.view, request.map)
        return batch.append(*rules.edit(state, run, plan_text(batch.view, state), request))

    return await _change(call, decide)


async def confirm_plan(call: Call, request: ConfirmPlan) -> PlanChanged:
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> Event:
        plan, _ = plan_and_run(batch.view, request.map)
        facts = rules.confirm(plan, request.version)
        return batch.append(facts, signed) if facts else batch.view.get(plan.confirmation or "")

    return await _change(call, decide)


async def discard_plan(call: Call, request: DiscardPlan) -> PlanChanged:
    def decide(batch: Batch) -> Event:
        return batch.append(rules.discard(*plan_and_run(batch.view, request.map), request.version))

    return await _change(call, decide)


async def read_plan(call: Call, request: ReadPlan) -> Board:
    conversation = conversation_of(request.session)
    return await call.read(lambda view: board_of(view, request.map, request.run, conversation))


def _project(view: View, map: str, main_title: str) -> Project:
    known = overview.projects(view, main_title)
    return overview.project_of(known, queries.head_of(view, map).project)


async def export_plan(call: Call, request: ExportPlan) -> Exported:
    def export(view: View) -> Exported:
        board = board_of(view, request.map, request.run)
        project = _project(view, board.map, call.root.name)
        if request.format == "json":
            return Exported(name="brainstorm-execution.json", text=exports.as_json(board, project))
        return Exported(name="brainstorm-execution.md", text=exports.as_markdown(board, project))

    return await call.read(export)


async def export_map(call: Call, request: ExportMap) -> Exported:
    def export(view: View) -> Exported:
        map = map_of(view, request.map)
        if request.notes:
            queries.add_notes(view, map.id, map.nodes)
        notes = sum(bool(node.note) for node in map.nodes)
        if request.format == "canvas":
            return Exported(
                name="brainstorm-map.canvas", text=map_exports.as_canvas(map), notes=notes
            )
        text = map_exports.as_markdown(map, _project(view, map.id, call.root.name).title)
        if map.phase == "executing":
            text += "\n" + exports.plan_section(board_of(view, map.id, None))
        return Exported(name="brainstorm-map.md", text=text, notes=notes)

    return await call.read(export)


HANDLERS: Handlers = {
    WritePlan: write_plan,
    EditStep: edit_step,
    ConfirmPlan: confirm_plan,
    DiscardPlan: discard_plan,
    ReadPlan: read_plan,
    ExportPlan: export_plan,
    ExportMap: export_map,
}
