"""Writing, editing, confirming and exporting plans, and exporting maps."""

from collections.abc import Callable

from msgspec.structs import replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.maps import exports as map_exports
from aura.daemon.features.maps import overview, queries
from aura.daemon.features.maps.handlers import require_pool
from aura.daemon.features.maps.plans import exports
from aura.daemon.features.maps.queries import map_of
from aura.daemon.features.maps.runs.queries import board_of, place_of, require_plan, words_of
from aura.daemon.features.maps.runs.tables import PlanState, active_run, plan_of
from aura.daemon.features.maps.tree import pool_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_of
from aura.schema.maps import Exported, ExportMap
from aura.schema.plan_rules import (
    plan_faults,
    refuse_faults,
    shape_of,
    step_faults,
    tidy,
    tidy_step,
)
from aura.schema.plans import (
    ConfirmPlan,
    DiscardPlan,
    EditStep,
    PersonsEdit,
    Plan,
    PlanChanged,
    PlanConfirmed,
    PlanDiscarded,
    PlanFacts,
    PlanText,
    PlanWritten,
    StepEdited,
    StepText,
    WritePlan,
)
from aura.schema.projects import Project
from aura.schema.runs import Board, ExportPlan, ReadPlan


def check_version(plan: PlanState | None, seen: str | None) -> None:
    if seen and (plan is None or seen != plan.version):
        raise Refused(
            "stale_review", "The plan was changed after you read it. Read it again, then repeat."
        )


def refuse_during_run(view: View, map: str) -> None:
    if run := active_run(view.db, map):
        raise Refused(
            "run_active", f"Run {run.id} of this plan is active. Finish or cancel it first."
        )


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


def _plan_as_seen(view: View, request: PersonsEdit) -> PlanState:
    plan = require_plan(view, queries.head_of(view, request.map).id)
    check_version(plan, request.version)
    return plan


async def write_plan(call: Call, request: WritePlan) -> PlanChanged:
    conversation = conversation_of(request.session)
    plan = tidy(Plan(graph=request.graph, uncovered=request.uncovered))
    for step in plan.graph.nodes:
        step.kind = step.kind.strip().lower()
    for edge in plan.graph.edges:
        edge.condition = edge.condition.strip().lower()

    def decide(batch: Batch) -> Event:
        view = batch.view
        map = queries.head_of(view, request.map, conversation).id
        refuse_during_run(view, map)
        check_version(old := plan_of(view.db, map), request.version)
        if old and not (call.is_person or old.invitation):
            raise Refused(
                "plan_exists",
                f"Map {map} has a plan, which only the person may set aside. They can ask for "
                "a revision on the plan's page, or with `aura map ask plan`.",
            )
        pool = require_pool(map, pool_of(queries.rows_of(view, map).values()))
        refuse_faults(plan_faults(plan, pool))
        facts = PlanWritten(map, shape_of(plan.graph))
        return batch.append(facts, PlanText(plan), conversation=conversation)

    return await _change(call, decide)


async def edit_step(call: Call, request: EditStep) -> PlanChanged:
    fields = {
        "title": request.title,
        "instruction": request.instruction,
        "completion_criteria": request.criteria,
        "required_inputs": request.inputs,
        "expected_outputs": request.outputs,
    }
    given = {name: value for name, value in fields.items() if value is not None}
    if not given:
        raise Refused("nothing_edited", "Give a title, instruction, criteria, inputs or outputs.")

    def decide(batch: Batch) -> Event:
        state = _plan_as_seen(batch.view, request)
        refuse_during_run(batch.view, state.map)
        plan = words_of(batch.view, state)
        place = place_of(plan, request.node)
        step = tidy_step(replace(plan.graph.nodes[place], **given), request.node)
        refuse_faults(list(step_faults(step)))
        return batch.append(StepEdited(state.map, place), StepText(step))

    return await _change(call, decide)


async def confirm_plan(call: Call, request: ConfirmPlan) -> PlanChanged:
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> Event:
        plan = _plan_as_seen(batch.view, request)
        if plan.confirmation:
            return batch.view.get(plan.confirmation)
        return batch.append(PlanConfirmed(plan.map, plan.version), signed)

    return await _change(call, decide)


async def discard_plan(call: Call, request: DiscardPlan) -> PlanChanged:
    def decide(batch: Batch) -> Event:
        plan = _plan_as_seen(batch.view, request)
        refuse_during_run(batch.view, plan.map)
        return batch.append(PlanDiscarded(plan.map))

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
