"""The rules for writing, editing, confirming and discarding a map's plan."""

from msgspec.structs import replace

from aura.daemon.features.maps.rules import require_pool
from aura.daemon.features.maps.runs.state import PlanState
from aura.schema.errors import Refused
from aura.schema.plan_rules import (
    plan_faults,
    refuse_faults,
    shape_of,
    step_faults,
    tidy,
    tidy_step,
)
from aura.schema.plans import (
    EditStep,
    Plan,
    PlanConfirmed,
    PlanDiscarded,
    PlanWritten,
    StepEdited,
    StepText,
    WritePlan,
)


def place_of(plan: Plan, node: str) -> int:
    ids = [step.id or "" for step in plan.graph.nodes]
    if node not in ids:
        raise Refused("unknown_node", f"The plan has no node {node!r}. It has: {', '.join(ids)}.")
    return ids.index(node)


def check_version(plan: PlanState | None, seen: str | None) -> None:
    if seen and (plan is None or seen != plan.version):
        raise Refused(
            "stale_review", "The plan was changed after you read it. Read it again, then repeat."
        )


def refuse_during(run: str | None) -> None:
    if run:
        raise Refused("run_active", f"Run {run} of this plan is active. Finish or cancel it first.")


def plan_in(request: WritePlan) -> Plan:
    """Return the requested plan, tidied."""
    plan = tidy(Plan(graph=request.graph, uncovered=request.uncovered))
    for step in plan.graph.nodes:
        step.kind = step.kind.strip().lower()
    for edge in plan.graph.edges:
        edge.condition = edge.condition.strip().lower()
    return plan


def write(
    map: str,
    old: PlanState | None,
    run: str | None,
    pool: list[str],
    plan: Plan,
    *,
    seen: str | None,
    is_person: bool,
) -> PlanWritten:
    refuse_during(run)
    check_version(old, seen)
    if old and not (is_person or old.invitation):
        raise Refused(
            "plan_exists",
            f"Map {map} has a plan, which only the person may set aside. They can ask for "
            "a revision on the plan's page, or with `aura map ask plan`.",
        )
    require_pool(map, pool)
    refuse_faults(plan_faults(plan, pool))
    return PlanWritten(map, shape_of(plan.graph))


def edit(
    state: PlanState, run: str | None, plan: Plan, request: EditStep
) -> tuple[StepEdited, StepText]:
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
    check_version(state, request.version)
    refuse_during(run)
    place = place_of(plan, request.node)
    step = tidy_step(replace(plan.graph.nodes[place], **given), request.node)
    refuse_faults(list(step_faults(step)))
    return StepEdited(state.map, place), StepText(step)


def confirm(state: PlanState, seen: str | None) -> PlanConfirmed | None:
    """Return None if this version is already confirmed."""
    check_version(state, seen)
    return None if state.confirmation else PlanConfirmed(state.map, state.version)


def discard(state: PlanState, run: str | None, seen: str | None) -> PlanDiscarded:
    check_version(state, seen)
    refuse_during(run)
    return PlanDiscarded(state.map)
