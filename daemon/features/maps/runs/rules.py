"""The rules for driving a run: which moves a request makes, and which are refused.

`aura.schema.run_rules` holds the state machine that these moves follow.
"""

from copy import deepcopy

from aura.daemon.features.maps.plans.rules import check_version, place_of, refuse_during
from aura.daemon.features.maps.runs.state import PlanState, RunState
from aura.schema.errors import Refused
from aura.schema.outbox import MessageChange
from aura.schema.plans import Plan
from aura.schema.run_rules import WHAT_NEXT, advance, objection
from aura.schema.runs import (
    CheckpointJudged,
    DriveRun,
    Proof,
    ReportStep,
    RunCancelled,
    RunFacts,
    RunStarted,
    StepBegan,
    StepReopened,
    StepReported,
    StepReset,
    StepSent,
)


def current_node(run: RunState, plan: Plan) -> str:
    return plan.graph.nodes[run.progress.current].id or ""


def _legal(run: RunState, plan: Plan, move: RunFacts) -> RunFacts:
    """Return the move, or refuse it."""
    progress = run.progress
    if run.imported and not isinstance(move, RunCancelled):
        raise Refused(
            "not_confirmed",
            f"Run {run.id} was imported. The person takes it over by confirming its plan.",
        )
    if cause := objection(progress, move):
        place = f" at node {current_node(run, plan)}" if progress.is_active else ""
        raise Refused(
            "illegal_move",
            f"That is not possible: {cause}. Run {run.id} is {progress.status}{place}. "
            + WHAT_NEXT[progress.status],
        )
    return move


def start(plan: PlanState, active: str | None, seen: str | None, id: str) -> RunStarted:
    check_version(plan, seen)
    refuse_during(active)
    if not plan.confirmation:
        raise Refused(
            "not_confirmed", "The plan is not confirmed. Read it, then run `aura plan confirm`."
        )
    return RunStarted(plan.map, run=id)


def drive(run: RunState, plan: Plan, request: DriveRun) -> list[RunFacts]:
    """Decide the person's move. A `StepSent` gets its message when the prompt is queued."""
    if request.version and request.version != run.version:
        raise Refused(
            "stale_review", "The run moved on after you read it. Read it again, then repeat."
        )
    step = place_of(plan, request.node) if request.node else run.progress.current
    move: RunFacts
    match request.action:
        case "begin" if run.progress.status == "blocked":
            move = _legal(run, plan, StepReopened(step, run=run.id))
            if run.progress.shape.kinds[step] == "checkpoint":
                return [move]
            advance((run := deepcopy(run)).progress, move)
            return [move, _legal(run, plan, StepSent(step, run=run.id))]
        case "begin":
            move = StepSent(step, run=run.id)
        case "retry":
            move = StepReopened(step, run=run.id)
        case "reset":
            move = StepReset(step, run=run.id)
        case "cancel":
            move = RunCancelled(run=run.id, imported=run.imported)
        case _:
            move = CheckpointJudged(step, request.action == "approve", run=run.id)
    return [_legal(run, plan, move)]


def stop_notice(run: RunState, plan: Plan) -> str | None:
    """Return what to tell the agent at work on the current node, if the person stops it."""
    if run.progress.status != "running" or not run.conversation or run.imported:
        return None
    node = current_node(run, plan)
    return f"The person stopped node {node} of Aura run {run.id}. Do no more work on it."


def take(run: RunState, plan: Plan) -> RunFacts | None:
    """Begin the current node for an agent. Return None if it is already running."""
    if run.progress.status == "running" and not run.imported:
        return None
    return _legal(run, plan, StepBegan(run.progress.current, run=run.id))


def _route(plan: Plan, request: ReportStep) -> int | None:
    routes = {
        edge.route_key: n
        for n, edge in enumerate(plan.graph.edges)
        if edge.source == request.node and edge.route_key and request.outcome == "completed"
    }
    key = (request.route or "").strip()
    if key in routes or not (key or routes):
        return routes.get(key)
    need = f"Give one of: {', '.join(routes)}" if routes else "Only a completed decision has one"
    raise Refused("bad_route", f"{key!r} is not a route of node {request.node}. {need}.")


def report(run: RunState, plan: Plan, request: ReportStep, proofs: tuple[Proof, ...]) -> RunFacts:
    place = place_of(plan, request.node) if request.node else run.progress.current
    step = plan.graph.nodes[place]
    # A report at the wrong moment is refused for that, before its route or evidence is checked.
    _legal(run, plan, StepReported(place, "failed", run=run.id))
    route = _route(plan, request)
    if (step.kind, request.outcome) == ("task", "completed") and not proofs:
        raise Refused(
            "no_evidence",
            "A completed task needs evidence: the id of a tool call, or an exact quotation of "
            "its output. If nothing was captured, aura_record what you saw and cite that.",
        )
    if any(proof.criterion > len(step.completion_criteria) for proof in proofs):
        count = len(step.completion_criteria)
        raise Refused("bad_criterion", f"Node {step.id} has criteria 1 to {count}. Name one.")
    return _legal(run, plan, StepReported(place, request.outcome, route, proofs, run=run.id))


def follow_message(run: RunState, change: MessageChange) -> StepReset | StepBegan | None:
    """A node begins when its whole prompt arrives, and is reset if the prompt is cancelled."""
    if run.progress.status != "sent" or run.message != change.message.id:
        return None
    if change.state == "cancelled":
        return StepReset(run.progress.current, run=run.id)
    return StepBegan(run.progress.current, run=run.id) if change.arrived and run.whole else None
