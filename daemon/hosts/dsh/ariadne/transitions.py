"""Work out the moves between two snapshots of a run, or what makes that impossible."""

from collections.abc import Iterator
from copy import deepcopy
from typing import cast

from aura.daemon.hosts.dsh.ariadne.run import State, StoredRun
from aura.schema.events import Body
from aura.schema.plans import Plan, Step
from aura.schema.review import Signature
from aura.schema.run_rules import Progress, advance, objection
from aura.schema.runs import (
    CheckpointJudged,
    ReportText,
    Result,
    ResultAdopted,
    RunAdopted,
    RunCancelled,
    RunFacts,
    StepBegan,
    StepReopened,
    StepReported,
    StepReset,
    StepSent,
)

Move = tuple[RunFacts, Body]

_ILLEGAL = "run_illegal_step"
_RESULTS = ("completed", "failed", "blocked")


def _report_text(state: State) -> ReportText:
    return ReportText(state.summary.strip(), tuple(state.output_refs), tuple(state.evidence))


def _candidates(now: Progress, target: StoredRun, id: str) -> Iterator[Move]:
    """Yield moves towards the target. The caller makes each before it asks for the next.

    One snapshot holds one report of the agent's, or a batch of the person's operations. So a
    node must have been seen running before it ends, and a checkpoint waiting before it passes.
    """
    goal, step = target.progress, now.current
    status, state = goal.states[step], target.states[step]
    is_again = status == "ready" or goal.tries[step] > now.tries[step]
    if now.status == "running" and status in _RESULTS and not is_again:
        outcome, route = cast(Result, status), goal.routes[step]
        yield StepReported(step, outcome, route, run=id, imported=True), _report_text(state)
        return
    if now.status == "waiting" and status == "completed":
        yield CheckpointJudged(step, True, run=id, imported=True), Signature()
    elif now.status == "running" and is_again:
        yield StepReset(step, run=id, imported=True), Signature(reason=state.summary)
    elif now.status == "blocked" and is_again:
        yield StepReopened(step, run=id, imported=True), Signature()
    if goal.tries[step := now.current] > now.tries[step]:
        yield StepSent(step, run=id, imported=True), Signature()
        yield StepBegan(step, run=id, imported=True), Body()
        if goal.states[step] == "ready":
            yield StepReset(step, run=id, imported=True), Signature()
    if goal.status == "cancelled" and now.is_active:
        yield RunCancelled(run=id, imported=True), Signature()


def moves_between(before: Progress, target: StoredRun, id: str) -> tuple[list[Move], Progress]:
    """Return the legal moves towards the target, and where they lead."""
    now, moves = deepcopy(before), []
    for move in _candidates(now, target, id):
        if objection(now, move[0]):
            break
        advance(now, move[0])
        moves.append(move)
    return moves, now


def _step_violation(
    reached: Progress, goal: Progress, n: int, step: Step
) -> tuple[str, str] | None:
    was, now = reached.states[n], goal.states[n]
    what = f"{step.kind.capitalize()} {step.id!r}"
    if now in _RESULTS and was not in _RESULTS:
        kind, seen = ("checkpoint", "waiting") if step.kind == "checkpoint" else ("node", "running")
        message = f"{what} is {now}, but the snapshot before did not show it {seen}."
        return f"skipped_{kind}", message
    if was != now:
        return _ILLEGAL, f"{what} is {now}, but a legal step could only leave it {was}."
    if reached.tries[n] != goal.tries[n]:
        return _ILLEGAL, f"{what} has {goal.tries[n]} attempts, not {reached.tries[n]}."
    if reached.routes[n] != goal.routes[n]:
        return _ILLEGAL, f"{what} changed its route after it was completed."
    return None


def violations(reached: Progress, goal: Progress, plan: Plan) -> list[tuple[str, str]]:
    """Return a code and a message for each way in which the goal is beyond what was reached."""
    steps = enumerate(plan.graph.nodes)
    found = [fault for n, step in steps if (fault := _step_violation(reached, goal, n, step))]
    if not found and (reached.status, reached.path) != (goal.status, goal.path):
        return [(_ILLEGAL, f"No legal step takes the run from {reached.status} to {goal.status}.")]
    return found


def adoption(before: Progress, target: StoredRun, id: str) -> Iterator[Move]:
    """Take a state as it is, with the results that are new in it."""
    goal = target.progress
    lists = (tuple(goal.states), tuple(goal.tries), tuple(goal.routes), tuple(goal.path))
    yield RunAdopted(goal.status, *lists, run=id, imported=True), Body()
    for step, status in enumerate(goal.states):
        if status in _RESULTS and status != before.states[step]:
            facts = ResultAdopted(step, cast(Result, status), run=id, imported=True)
            yield facts, _report_text(target.states[step])
