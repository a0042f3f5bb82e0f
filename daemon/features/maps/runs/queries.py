"""Reading plans and runs: their states from the tables, and their text from the events."""

from typing import Literal

from aura.daemon.features.evidence.citations import shown
from aura.daemon.features.maps import queries
from aura.daemon.features.maps.runs.state import PlanState, RunState, Tried
from aura.daemon.features.maps.runs.tables import IS_ACTIVE, plan_of, runs
from aura.daemon.features.sessions.queries import last_result
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.maps import ERASED
from aura.schema.plans import Edge, Graph, Plan, PlanText, Shape, Step, StepText
from aura.schema.review import Citation, Signature
from aura.schema.runs import (
    Attempt,
    Board,
    Proof,
    ReportText,
    Run,
    RunSummary,
    Shown,
    StepReported,
    StepState,
)
from aura.schema.sessions import EntryCaptured
from aura.schema.times import iso

RUNS_LISTED_MAX = 100


def require_plan(view: View, map: str) -> PlanState:
    if (plan := plan_of(view.db, map)) is None:
        raise Refused(
            "no_plan",
            f"Map {map} has no plan. Put directions in its decision pool, then ask the agent "
            "(`aura map ask plan`) or write one (`aura plan write`).",
        )
    return plan


def require_run(view: View, id: str | None) -> RunState:
    """Without an id, take the active run if there is exactly one."""
    if id:
        found = runs(view.db, "id = ?", id.strip().lower())
    else:
        found = runs(view.db, IS_ACTIVE)
        found = [run for run in found if not run.imported] or found
    if len(found) > 1:
        ids = ", ".join(run.id for run in found)
        raise Refused("ambiguous_run", f"Several runs are active: {ids}. Name one.")
    if not found:
        cause = f"No run has the id {id[:80]!r} here" if id else "No run is active here"
        raise Refused("not_found", f"{cause}. See `aura run list`, or `aura run start`.")
    return found[0]


def stages(view: View) -> dict[str, tuple[Literal["draft", "confirmed"], str | None]]:
    """Return, for each map with a plan, its status and that of its latest run."""
    rows = view.db.execute(
        """SELECT map, confirmed, (SELECT status FROM runs WHERE runs.map = plans.map
        AND plan = version ORDER BY seq DESC LIMIT 1) FROM plans"""
    )
    return {map: ("confirmed" if signed else "draft", run) for map, signed, run in rows}


def failures(view: View, map: str) -> int:
    """Count the failed nodes of a map's latest run."""
    latest = runs(view.db, "map = ?", map, limit=1)
    return sum(run.progress.states.count("failed") for run in latest)


def left_out(view: View, map: str) -> list[str]:
    """Return the pooled directions that the map's plan lists as gaps, and no node covers."""
    if (state := plan_of(view.db, map)) is None:
        return []
    plan = plan_text(view, state)
    covered = {id for step in plan.graph.nodes for id in step.source_node_ids}
    return [id for gap in plan.uncovered for id in gap.source_node_ids if id not in covered]


def _erased_plan(shape: Shape) -> Plan:
    steps = [
        Step(id=f"s{n}", kind=kind, title=ERASED, instruction=ERASED, completion_criteria=[ERASED])
        for n, kind in enumerate(shape.kinds)
    ]
    edges = [
        Edge(
            id=f"e{n}",
            source=f"s{link.source}",
            to=f"s{link.to}",
            condition=link.condition,
            route_key=f"e{n}" if link.condition == "route" else None,
        )
        for n, link in enumerate(shape.links)
    ]
    return Plan(graph=Graph(start_node_id=f"s{shape.start}", nodes=steps, edges=edges))


def plan_text(view: View, state: PlanState) -> Plan:
    """Return the plan with its edits. One whose text was erased keeps its shape."""
    events = view.by_id([state.id, *state.edits.values()])
    if (text := events[state.id].body_as(PlanText)) is None:
        return _erased_plan(state.shape)
    steps = text.plan.graph.nodes
    for n, id in state.edits.items():
        old, edit = steps[n], events[id].body_as(StepText)
        steps[n] = edit.step if edit else _erased_plan(state.shape).graph.nodes[n]
        steps[n].id, steps[n].source_node_ids = old.id, old.source_node_ids
    return text.plan


def signature_in(view: View, id: str | None) -> Signature | None:
    event = view.find(id) if id else None
    return (event.body_as(Signature) or Signature()) if event else None


def _attempt(view: View, plan: Plan, tried: Tried, end: Event | None, evidence: bool) -> Attempt:
    attempt = Attempt(
        status=tried.status,
        id=tried.end,
        began=iso(tried.began_ms),
        ended=iso(end.occurred_ms) if end else None,
        conversation=(end and end.conversation) or tried.conversation,
    )
    if end is None:
        return attempt
    if isinstance(body := end.body, ReportText):
        attempt.summary, attempt.outputs, attempt.claims = body.summary, body.outputs, body.claims
    elif isinstance(body, Signature):
        attempt.summary, attempt.signer = body.reason, body.signer
    elif body is None:
        attempt.summary = ERASED
    if isinstance(report := end.facts, StepReported):
        attempt.route = _route_key(plan, report.route)
        if evidence and report.proofs:
            attempt.evidence = _show_proofs(view, report.proofs, tried.began_seq)
    return attempt


def _route_key(plan: Plan, link: int | None) -> str | None:
    return None if link is None else plan.graph.edges[link].route_key


def run_of(view: View, state: RunState, plan: Plan, evidence: bool) -> Run:
    progress, ids = state.progress, [step.id or "" for step in plan.graph.nodes]
    ends = view.by_id(tried.end for tried in state.attempts if tried.end)
    steps = [
        StepState(id, status, tries, _route_key(plan, route), [])
        for id, status, tries, route in zip(
            ids, progress.states, progress.tries, progress.routes, strict=True
        )
    ]
    for tried in state.attempts:
        attempt = _attempt(view, plan, tried, ends.get(tried.end or ""), evidence)
        steps[tried.step].attempts.append(attempt)
    return Run(
        id=state.id,
        version=state.version,
        status=progress.status,
        current=None if progress.status == "completed" else ids[progress.current],
        path=[ids[step] for step in progress.path],
        steps=steps,
        started=iso(state.started_ms),
        changed=iso(state.changed_ms),
        message=state.message if progress.status == "sent" else None,
        conversation=state.conversation,
        imported=state.imported,
        unproven=state.unproven,
    )


def summary_of(state: RunState, topic: str) -> RunSummary:
    states = state.progress.states
    return RunSummary(
        state.id,
        state.plan.map,
        topic,
        state.progress.status,
        states.count("completed"),
        len(states),
        iso(state.started_ms),
        iso(state.changed_ms),
        states.count("failed"),
    )


def _show_proofs(view: View, proofs: tuple[Proof, ...], began_seq: int) -> list[Shown]:
    """Show what a report cites, with any reason to doubt it. `began_seq` starts its attempt."""
    cited = view.by_id(proof.citation.id for proof in proofs)
    citations = []
    for proof in proofs:
        result = last_result(view, cited.get(proof.citation.id))
        is_other = result and result != proof.citation.id
        citations.append(Citation(result) if result and is_other else proof.citation)
    cited |= view.by_id({citation.id for citation in citations} - cited.keys())
    found = []
    for proof, evidence in zip(proofs, shown(view, citations), strict=True):
        found.append(each := Shown(proof.criterion, evidence))
        if (event := cited.get(evidence.id)) is None:
            continue
        entry = event.facts if isinstance(event.facts, EntryCaptured) else None
        if entry and entry.failed:
            each.doubt = "failed"
        elif entry and entry.call and entry.outcome != "ok":
            each.doubt = "unfinished"
        elif event.actor == "agent" or (entry and entry.kind in ("reply", "reasoning")):
            each.doubt = "hearsay"
        elif event.seq < began_seq:
            each.doubt = "earlier"
        evidence.doubt = each.doubt
    return found


def board_for(
    view: View, state: PlanState, run: RunState | None, *, evidence: bool = True
) -> Board:
    frame, plan = queries.frame_of(view, state.map), plan_text(view, state)
    now, signed = plan_of(view.db, state.map), signature_in(view, state.confirmation)
    others = runs(view.db, "map = ?", state.map, limit=RUNS_LISTED_MAX)
    return Board(
        map=state.map,
        topic=frame.topic,
        goal=frame.goal,
        principle=frame.principle,
        plan=plan,
        version=state.version,
        written=iso(state.written_ms),
        is_current=now is not None and now.version == state.version,
        confirmed_by=signed.signer if signed else None,
        sources=queries.nodes_named(view, state.map, plan.sources()),
        run=run_of(view, run, plan, evidence) if run else None,
        runs=[summary_of(each, frame.topic) for each in others],
    )


def board_of(
    view: View, map: str | None, run: str | None, conversation: str | None = None
) -> Board:
    """Return a run with the plan that it ran, or else a map's plan with its latest run."""
    if run:
        state = require_run(view, run)
        now = plan_of(view.db, state.plan.map)
        is_same = now and now.version == state.plan.version
        return board_for(view, now if now and is_same else state.plan, state)
    plan = require_plan(view, queries.head_of(view, map, conversation).id)
    latest = runs(view.db, "map = ? AND plan = ?", plan.map, plan.version, limit=1)
    return board_for(view, plan, next(iter(latest), None))


def run_summaries(view: View) -> list[RunSummary]:
    frames = queries.frames(view)
    found = runs(view.db, "1", limit=RUNS_LISTED_MAX)
    return [
        summary_of(run, frames[run.plan.map].topic)
        for run in found
        if run.plan.map in frames  # Capture may have begun in the middle of Ariadne's log.
    ]


def live_runs(view: View, status: str = IS_ACTIVE) -> list[RunState]:
    """Return the active runs of plans that the person has confirmed."""
    return runs(view.db, f"{status} AND NOT imported")


def plan_and_run(view: View, map: str | None) -> tuple[PlanState, str | None]:
    """Return a map's plan, and the id of its active run if it has one."""
    plan = require_plan(view, queries.head_of(view, map).id)
    return plan, queries.locks_of(view, plan.map).run
