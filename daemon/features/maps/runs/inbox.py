"""Checkpoints that wait for the person, as items of the inbox."""

from aura.daemon.core.call import Call
from aura.daemon.core.inbox import InboxSection
from aura.daemon.features.maps.runs.handlers import drive_run
from aura.daemon.features.maps.runs.queries import board_for, live_runs
from aura.daemon.features.maps.runs.state import RunState
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.review import SOURCES_MAX, Awaiting, Review, Reviewed
from aura.schema.runs import DriveRun

_WAITING = "status = 'waiting'"


def _checkpoint(view: View, state: RunState) -> Awaiting:
    board = board_for(view, state.plan, state)
    run = board.run
    assert run
    step = board.plan.graph.nodes[state.progress.current]
    # What the checkpoint covers: the nodes since the one before it.
    lines, evidence = [], []
    details = {"criteria": step.completion_criteria, "claims": [], "uncited": [], "refuted": []}
    for place in reversed(state.progress.path[:-1]):
        if (earlier := board.plan.graph.nodes[place]).kind == "checkpoint":
            break
        for last in run.steps[place].attempts[-1:]:
            lines.append(f"{earlier.title} ({last.status}): {last.summary}")
            evidence += [each.evidence for each in last.evidence]
            details["claims"] += last.claims
            cited = {each.criterion for each in last.evidence}
            if cited and all(cited):
                criteria = enumerate(earlier.completion_criteria, 1)
                details["uncited"] += [text for number, text in criteria if number not in cited]
            if last.status == "completed" and any(each.doubt == "failed" for each in last.evidence):
                details["refuted"].append(earlier.title)
    return Awaiting(
        kind="checkpoint",
        id=state.version,
        version=state.version,
        title=step.title,
        text="\n".join([step.instruction, *[""] * bool(lines), *reversed(lines)]),
        actions=("accept", "reject"),
        time=run.changed,
        proposer="aura",
        details={name: "\n".join(texts) for name, texts in details.items() if texts},
        evidence=sorted(evidence, key=lambda each: (not each.failed, not each.doubt))[:SOURCES_MAX],
        route=f"run?id={state.id}",
    )


async def _tally(call: Call) -> dict[str, int]:
    sql = f"SELECT count(*) FROM runs WHERE {_WAITING} AND NOT imported"
    return {"checkpoint": await call.read(lambda view: view.db.execute(sql).fetchone()[0])}


async def _load(call: Call, limit: int) -> list[Awaiting]:
    return await call.read(
        lambda view: [_checkpoint(view, run) for run in live_runs(view, _WAITING)[::-1][:limit]]
    )


async def _review(call: Call, request: Review) -> Reviewed | None:
    waiting = await call.read(lambda view: live_runs(view, _WAITING))
    run = next((run for run in waiting if run.version == request.id.strip().lower()), None)
    if run is None:
        return None
    if request.action not in ("accept", "reject"):
        raise Refused("bad_action", "A checkpoint can be accepted or rejected. Choose one.")
    is_approved = request.action == "accept"
    drive = DriveRun(
        "approve" if is_approved else "reject",
        run.id,
        version=request.version or run.version,
        reason=request.reason,
        signer=request.signer,
    )
    await drive_run(call, drive)
    return Reviewed(status="accepted" if is_approved else "rejected", id=run.version)


INBOX_SECTION = InboxSection(30, _tally, _load, _review)
