"""Read a stored Ariadne run, and hold it to what a run of its plan can be."""

from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from msgspec import Struct

from aura.daemon.hosts.dsh.ariadne.plan import salvaged
from aura.daemon.hosts.records import Record, obj, string
from aura.schema.plan_rules import SAFE_ID, Faults, list_faults, named, shape_of, text_faults
from aura.schema.plans import Plan, PlanFault, Step
from aura.schema.run_rules import ACTIVE, Progress, enter, started
from aura.schema.runs import OUTPUT_CHARS_MAX, SUMMARY_CHARS_MAX, RunStatus, StepStatus

LEGACY = "legacy"

_RUN_STATUSES = ("ready", "running", "waiting", "blocked", "completed", "cancelled")
_UNDER_WAY = ("ready", "running", "waiting", "blocked")
_CHECKPOINT_STATUSES = ("pending", "waiting", "completed")
_WORK_STATUSES = ("pending", "ready", "running", "completed", "failed", "blocked")


class State(Struct, rename="camel"):
    status: str = ""
    attempts: int = -1
    summary: str = ""
    output_refs: list[str] = []
    evidence: list[str] = []
    route_key: str = ""


class StoredRun(NamedTuple):
    id: str
    progress: Progress
    states: list[State]


def legacy_run(items: list[Any], plan: Plan) -> StoredRun | None:
    """Make a run of the ticks in a version 1 plan, if it has any."""
    done = [obj(item).get("done") is True for item in items]
    if not any(done):
        return None
    progress = started(shape_of(plan.graph))
    progress.states, progress.path = ["completed" if tick else "pending" for tick in done], []
    enter(progress, progress.shape.start)
    states = [State(status, 0, "Ticked off in a version 1 plan.") for status in progress.states]
    return StoredRun(LEGACY, progress, states)


def _route(plan: Plan, step: Step, state: State) -> int | None:
    wanted = (step.id, "route", state.route_key.strip())
    edges = enumerate(plan.graph.edges)
    return next((n for n, e in edges if (e.source, e.condition, e.route_key) == wanted), None)


def _state_faults(plan: Plan, step: Step, state: State) -> Faults:
    where = named("state of node", step.id)
    allowed = _CHECKPOINT_STATUSES if step.kind == "checkpoint" else _WORK_STATUSES
    if state.status not in allowed:
        message = f"It is {state.status[:80]!r}, but a {step.kind} is one of: {', '.join(allowed)}."
        yield PlanFault("bad_state", where, message)
    if state.attempts < 0:
        yield PlanFault("bad_attempts", where, "`attempts` must be a whole number, 0 or more.")
    is_decided = step.kind == "decision" and state.status == "completed"
    if step.kind != "decision" and state.route_key.strip():
        yield PlanFault("bad_route_key", where, "Only a decision has a routeKey.")
    elif is_decided and _route(plan, step, state) is None:
        yield PlanFault("bad_route_key", where, "A completed decision needs one of its routeKeys.")
    yield from text_faults(where, "summary", state.summary.strip(), SUMMARY_CHARS_MAX)
    yield from list_faults(where, "outputRefs", state.output_refs, OUTPUT_CHARS_MAX)
    yield from list_faults(where, "evidence", state.evidence)


def _head_faults(raw: Record, ids: list[str], generated: object) -> Iterator[tuple[str, str]]:
    if raw.get("version") != 1 or raw.get("version") is True:
        yield "bad_version", "Its version must be 1."
    if not SAFE_ID.fullmatch(string(raw.get("id"))):
        yield "bad_id", "Its id must be 1 to 80 letters, digits, - or _."
    if raw.get("status") not in _RUN_STATUSES:
        yield "bad_state", f"Its status must be one of: {', '.join(_RUN_STATUSES)}."
    if not generated or raw.get("planGeneratedAt") != generated:
        yield "other_plan", "planGeneratedAt is not the plan's generatedAt."
    if type(raw.get("nodeStates")) is not dict:
        yield "bad_type", "nodeStates must be an object."
    current = [raw["currentNodeId"]] if raw.get("currentNodeId") is not None else []
    for id in [id for id in (*obj(raw.get("nodeStates")), *current) if id not in ids][: len(ids)]:
        yield "unknown_node", f"It names {named('node', id)}, which the plan does not have."
    if raw.get("status") in ACTIVE and raw.get("completedAt") is not None:
        yield "bad_state", "It is active, so it cannot have completedAt."


def _travelled(progress: Progress, current: int | None) -> list[int]:
    path = [progress.shape.start]
    while path[-1] != current and (link := progress.link_from(path[-1])) is not None:
        path.append(progress.shape.links[link].to)
    return path


def _place_faults(progress: Progress, ids: list[str], current: int | None) -> Faults:
    last, states = progress.path[-1], progress.states
    stop = f"the path from the start stops at {ids[last]!r}, which is {states[last]}"
    code = "skipped_checkpoint" if progress.shape.kinds[last] == "checkpoint" else "skipped_node"
    if progress.is_active:
        if current is None:
            yield PlanFault("bad_state", "run", "It is active, so it needs a currentNodeId.")
        elif states[current].replace("failed", "blocked") != progress.status:
            message = f"It is {progress.status}, but its current node is {states[current]}."
            yield PlanFault("bad_state", "run", message)
        if current not in (None, last):
            yield PlanFault(code, "run", f"Its current node is not reached: {stop}.")
    elif progress.status == "completed" and current is not None:
        yield PlanFault("bad_state", "run", "It is completed, so it cannot have a currentNodeId.")
    elif progress.status == "completed" and states[last] != "completed":
        yield PlanFault(code, "run", f"It is completed, but {stop}.")
    for step, status in enumerate(states):
        if status in _UNDER_WAY and step != current and progress.status != "cancelled":
            message = f"It is {status}, which only the current node may be."
            yield PlanFault("bad_state", named("state of node", ids[step]), message)


def state_faults(raw: Record, plan: Plan, generated: object) -> tuple[list[State], list[PlanFault]]:
    """Check the run's own fields and each node's state. The plan need not be valid for that."""
    ids, given = [step.id or "" for step in plan.graph.nodes], obj(raw.get("nodeStates"))
    faults = [PlanFault(code, "run", text) for code, text in _head_faults(raw, ids, generated)]
    states = [
        salvaged(given[id], State, named("state of node", id), faults)
        if id in given
        else State("pending", 0)
        for id in ids
    ]
    for step, state in zip(plan.graph.nodes, states, strict=True):
        faults += _state_faults(plan, step, state)
    return states, faults


def read_run(raw: Record, plan: Plan, generated: object) -> tuple[StoredRun, list[PlanFault]]:
    """The plan must be valid. Use the run only if it has no fault but texts that are too long."""
    states, faults = state_faults(raw, plan, generated)
    ids, steps = [step.id or "" for step in plan.graph.nodes], plan.graph.nodes
    current = ids.index(raw["currentNodeId"]) if raw.get("currentNodeId") in ids else None
    progress = Progress(
        shape_of(plan.graph),
        cast(RunStatus, string(raw.get("status"))),
        [cast(StepStatus, state.status) for state in states],
        [min(state.attempts, 1 << 31) for state in states],
        [
            _route(plan, step, state) if state.status == "completed" else None
            for step, state in zip(steps, states, strict=True)
        ],
        [],
    )
    progress.path = _travelled(progress, current)
    id = string(raw.get("id"))
    run = StoredRun(LEGACY if id.startswith(f"{LEGACY}-") else id, progress, states)
    return run, [*faults, *_place_faults(progress, ids, current)]


def doubts(run: StoredRun, plan: Plan) -> Faults:
    """Find what Ariadne accepts in a stored run, though none of its steps leads there."""
    progress = run.progress
    for n, step in enumerate(plan.graph.nodes if run.id != LEGACY else ()):
        where, status = named("state of node", step.id), progress.states[n]
        if status in ("completed", "failed") and n not in progress.path:
            yield PlanFault("off_path", where, f"It is {status}, but the run never came to it.")
        elif status == "completed" and step.kind != "checkpoint" and not progress.tries[n]:
            yield PlanFault("skipped_node", where, "It is completed, but was never attempted.")
