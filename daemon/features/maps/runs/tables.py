"""The tables of each map's plan and of each run."""

import sqlite3
from collections.abc import Sequence

from msgspec import json

from aura.daemon.features.maps.runs.state import PlanState, RunState, Tried
from aura.daemon.ledger.projection import Projection
from aura.schema.events import Event
from aura.schema.map_events import AgentAsked, AskEnded
from aura.schema.plans import PlanConfirmed, PlanFacts, PlanWritten, StepEdited
from aura.schema.run_rules import ACTIVE, advance, objection, started
from aura.schema.runs import (
    AttemptStatus,
    CheckpointJudged,
    ResultAdopted,
    RunAdopted,
    RunCancelled,
    RunFacts,
    RunStarted,
    StepBegan,
    StepReopened,
    StepReported,
    StepReset,
    StepSent,
)

IS_ACTIVE = f"status IN {ACTIVE}"


_decode_plan = json.Decoder(PlanState).decode
_decode_run = json.Decoder(RunState).decode


def plans(db: sqlite3.Connection, where: str, *values: object) -> list[PlanState]:
    sql = f"SELECT state FROM plans WHERE {where}"
    return [_decode_plan(state) for (state,) in db.execute(sql, values)]


def runs(db: sqlite3.Connection, where: str, *values: object, limit: int = -1) -> list[RunState]:
    """Return runs: the active ones, then the latest."""
    sql = f"SELECT state FROM runs WHERE {where} ORDER BY {IS_ACTIVE} DESC, seq DESC LIMIT ?"
    return [_decode_run(state) for (state,) in db.execute(sql, (*values, limit))]


def plan_of(db: sqlite3.Connection, map: str) -> PlanState | None:
    return next(iter(plans(db, "map = ?", map)), None)


def active_run(db: sqlite3.Connection, map: str) -> RunState | None:
    return next(iter(runs(db, f"map = ? AND {IS_ACTIVE}", map)), None)


def _save_plan(db: sqlite3.Connection, plan: PlanState) -> None:
    row = (plan.map, plan.version, plan.confirmation is not None, json.encode(plan))
    db.execute("REPLACE INTO plans VALUES (?, ?, ?, ?)", row)


def _save_run(db: sqlite3.Connection, run: RunState, event: Event) -> None:
    run.version, run.changed_ms = event.id, event.occurred_ms
    head = (run.id, run.plan.map, run.plan.version, run.progress.status, run.imported, event.seq)
    db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", (*head, json.encode(run)))


def _apply_plan(db: sqlite3.Connection, event: Event, facts: PlanFacts) -> None:
    plan = plan_of(db, facts.map)
    if facts.imported and plan and not plan.imported:
        return
    if isinstance(facts, PlanWritten):
        plan = PlanState(
            facts.map, event.id, event.id, event.occurred_ms, facts.shape, facts.imported
        )
    elif plan and isinstance(facts, StepEdited):
        plan.version, plan.confirmation, plan.imported = event.id, None, False
        plan.edits[facts.step] = event.id
    elif plan and isinstance(facts, PlanConfirmed):
        plan.confirmation, plan.invitation, plan.imported = event.id, None, False
        if (run := active_run(db, facts.map)) and run.plan.id == plan.id:
            run.plan, run.imported = plan, False
            _save_run(db, run, event)
    else:
        db.execute("DELETE FROM plans WHERE map = ?", [facts.map])
        return
    _save_plan(db, plan)


def _apply_ask(db: sqlite3.Connection, facts: AgentAsked | AskEnded) -> None:
    if plan := plan_of(db, facts.map):
        if isinstance(facts, AgentAsked) and facts.action == "plan":
            plan.invitation = facts.message
        elif plan.invitation == facts.message:
            plan.invitation = None
        _save_plan(db, plan)


def _keep_attempt(run: RunState, event: Event) -> None:
    def add(step: int, status: AttemptStatus, end: str | None) -> None:
        began = (event.seq, event.occurred_ms, event.conversation)
        run.attempts.append(Tried(step, status, *began, end))

    def end(status: AttemptStatus) -> None:
        if run.progress.status == "running":
            # A run that was imported in the middle of a step has no attempt for it yet.
            if not (run.attempts and run.attempts[-1].status == "running"):
                add(run.progress.current, status, None)
            run.attempts[-1].status, run.attempts[-1].end = status, event.id

    match facts := event.facts:
        case StepSent():
            run.message, run.whole, run.remark = facts.message, facts.whole, event.id
        case StepBegan():
            add(facts.step, "running", None)
            run.conversation = event.conversation or run.conversation
        case StepReported():
            end(facts.outcome)
            run.conversation, run.remark = event.conversation or run.conversation, None
        case StepReset():
            end("reset")
        case RunCancelled():
            end("cancelled")
        case RunAdopted():
            end("reset")
            run.unproven = True
        case StepReopened():
            run.remark = event.id
        case CheckpointJudged():
            run.remark = None
            add(facts.step, "approved" if facts.approved else "rejected", event.id)
        case ResultAdopted():
            add(facts.step, facts.outcome, event.id)


def _apply_run(db: sqlite3.Connection, event: Event, facts: RunFacts) -> None:
    run = next(iter(runs(db, "id = ?", facts.run)), None)
    if isinstance(facts, RunStarted):
        plan, now = plan_of(db, facts.map), event.occurred_ms
        if plan and plan.imported == facts.imported and not (run or active_run(db, facts.map)):
            run = RunState(facts.run, plan, started(plan.shape), "", now, now, facts.imported)
            _save_run(db, run, event)
    # Once the person has taken a run over, the log that it came from no longer moves it.
    elif run is None or facts.imported != run.imported:
        return
    elif not objection(run.progress, facts):
        _keep_attempt(run, event)
        advance(run.progress, facts)
        _save_run(db, run, event)


def _apply(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(facts := event.facts, PlanFacts):
            _apply_plan(db, event, facts)
        elif isinstance(facts, RunFacts):
            _apply_run(db, event, facts)
        elif isinstance(facts, AgentAsked | AskEnded):
            _apply_ask(db, facts)


TABLES = (
    Projection(
        name="runs",
        version="1",
        tables=("plans", "runs"),
        schema=(
            """CREATE TABLE plans (
                map TEXT PRIMARY KEY, version TEXT NOT NULL, confirmed INTEGER NOT NULL,
                state BLOB NOT NULL)""",
            """CREATE TABLE runs (
                id TEXT PRIMARY KEY, map TEXT NOT NULL, plan TEXT NOT NULL, status TEXT NOT NULL,
                imported INTEGER NOT NULL, seq INTEGER NOT NULL, state BLOB NOT NULL)""",
            "CREATE INDEX runs_by_map ON runs (map)",
            "CREATE INDEX runs_by_status ON runs (status)",
        ),
        apply=_apply,
        follows=(PlanFacts, RunFacts, AgentAsked, AskEnded),
    ),
)
