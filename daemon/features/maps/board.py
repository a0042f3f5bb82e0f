"""Reading maps, plans and runs together, with the real outcomes of what a report cites."""

from aura.daemon.features.evidence.citations import shown
from aura.daemon.features.maps import overview, queries, run_queries
from aura.daemon.features.maps.editing import Locks
from aura.daemon.features.maps.run_tables import PlanState, RunState, active_run, plan_of, runs
from aura.daemon.features.sessions.queries import last_result
from aura.daemon.ledger.view import View
from aura.schema.maps import MAIN_PROJECT, Map
from aura.schema.projects import Overview
from aura.schema.review import Citation
from aura.schema.runs import Board, Proof, RunSummary, Shown
from aura.schema.sessions import EntryCaptured
from aura.schema.times import iso

RUNS_LISTED_MAX = 100


def locks_of(view: View, map: str) -> Locks:
    run = active_run(view.db, map)
    return Locks(plan_of(view.db, map) is not None, run.id if run else None)


def map_of(view: View, map: str | None, conversation: str | None = None) -> Map:
    """Return a map without personal notes."""
    head = queries.head_of(view, map, conversation)
    return queries.load_map(view, head, *locks_of(view, head.id))


def overview_of(view: View, project: str | None, title: str, conversation: str | None) -> Overview:
    if project is None:
        has_maps = view.db.execute("SELECT 1 FROM maps").fetchone()
        project = queries.head_of(view, None, conversation).project if has_maps else MAIN_PROJECT
    stages = run_queries.stages(view)
    found = overview.overview(view, project, title, stages)
    for each in (*found.maps, *found.related):
        each.plan, each.run = stages.get(each.id, (None, None))
    return found


def _show_proofs(view: View, proofs: tuple[Proof, ...], began_seq: int) -> list[Shown]:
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
    return found


def board_for(
    view: View, state: PlanState, run: RunState | None, *, evidence: bool = True
) -> Board:
    frame, plan = queries.frame_of(view, state.map), run_queries.words_of(view, state)
    now, signed = plan_of(view.db, state.map), run_queries.signature_in(view, state.confirmation)
    others = runs(view.db, "map = ?", state.map, limit=RUNS_LISTED_MAX)
    show = _show_proofs if evidence else None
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
        run=run_queries.run_of(view, run, plan, show) if run else None,
        runs=[run_queries.summary_of(each, frame.topic) for each in others],
    )


def board_of(
    view: View, map: str | None, run: str | None, conversation: str | None = None
) -> Board:
    """Return a run with the plan that it ran, or else a map's plan with its latest run."""
    if run:
        state = run_queries.require_run(view, run)
        now = plan_of(view.db, state.plan.map)
        is_same = now and now.version == state.plan.version
        return board_for(view, now if now and is_same else state.plan, state)
    plan = run_queries.require_plan(view, queries.head_of(view, map, conversation).id)
    latest = runs(view.db, "map = ? AND plan = ?", plan.map, plan.version, limit=1)
    return board_for(view, plan, next(iter(latest), None))


def run_summaries(view: View) -> list[RunSummary]:
    frames = overview.frames(view)
    found = runs(view.db, "1", limit=RUNS_LISTED_MAX)
    return [
        run_queries.summary_of(run, frames[run.plan.map].topic)
        for run in found
        if run.plan.map in frames  # Capture may have begun in the middle of Ariadne's log.
    ]
