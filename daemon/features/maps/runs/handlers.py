"""Driving a run: the person's moves, the agent's, and those that the outbox causes."""

from collections.abc import Callable

from msgspec.structs import replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.evidence.citations import cite
from aura.daemon.features.maps.handlers import new_id, switch_tools_on
from aura.daemon.features.maps.runs import rules
from aura.daemon.features.maps.runs.prompts import pointer_for, prompt_for
from aura.daemon.features.maps.runs.queries import (
    board_for,
    live_runs,
    plan_and_run,
    plan_text,
    require_run,
    run_summaries,
    signature_in,
)
from aura.daemon.features.maps.runs.state import RunState
from aura.daemon.features.maps.runs.tables import runs
from aura.daemon.features.outbox import messages
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_of
from aura.schema.maps import TOOLSET
from aura.schema.outbox import MESSAGE_BYTES_MAX, MessageChange, MessageQueued
from aura.schema.plans import Plan
from aura.schema.review import Signature
from aura.schema.run_rules import WHAT_NEXT, advance
from aura.schema.runs import (
    Cited,
    DriveRun,
    ListRuns,
    Prompt,
    Proof,
    ReportStep,
    ReportText,
    RunChanged,
    Runs,
    StartRun,
    StepReset,
    StepSent,
    TakeStep,
)
from aura.schema.toolsets import SwitchToolset


def _load(view: View, id: str | None) -> tuple[RunState, Plan]:
    run = require_run(view, id)
    return run, plan_text(view, run.plan)


def _remark(view: View, run: RunState) -> str:
    return (signature_in(view, run.remark) or Signature()).reason


def _prompts(view: View, run: RunState, remark: str) -> tuple[str, str]:
    """Return the current node's prompt, and a short text that says how to get it."""
    board = board_for(view, run.plan, run, evidence=False)
    assert board.run
    about = (board, board.run, rules.current_node(run, board.plan))
    return prompt_for(*about, remark), pointer_for(*about)


def _send(batch: Batch, run: RunState, move: StepSent, to: str | None, signed: Signature) -> Event:
    signed = Signature(signed.signer, signed.reason or _remark(batch.view, run))
    prompt, pointer = _prompts(batch.view, run, signed.reason)
    is_whole = len(mask(prompt).encode()) <= MESSAGE_BYTES_MAX
    text = prompt if is_whole else pointer
    message = messages.queue(batch, to, text, purpose="run", about=run.id, wakes=True)
    return batch.append(replace(move, message=message, whole=is_whole), signed)


def _changed(view: View, first: Event) -> RunChanged:
    facts = first.facts
    id = facts.about if isinstance(facts, MessageQueued) else getattr(facts, "run", None)
    state = require_run(view, id)
    progress = state.progress
    step = plan_text(view, state.plan).graph.nodes[progress.current]
    return RunChanged(
        run=state.id,
        status=progress.status,
        current=step.id if progress.is_active else None,
        message=state.message if progress.status == "sent" else None,
        advice=WHAT_NEXT[progress.status],
    )


async def _move(call: Call, decide: Callable[[Batch], Event]) -> RunChanged:
    event = await call.write(decide, repeated=lambda first: first)
    return await call.read(lambda view: _changed(view, event))


async def start_run(call: Call, request: StartRun) -> RunChanged:
    def decide(batch: Batch) -> Event:
        plan, active = plan_and_run(batch.view, request.map)
        return batch.append(rules.start(plan, active, request.version, new_id()))

    reply = await _move(call, decide)
    switch_tools_on(call, None)
    return reply


async def drive_run(call: Call, request: DriveRun) -> RunChanged:
    signed = signature(call, request.signer, request.reason)

    def decide(batch: Batch) -> Event:
        run, plan = _load(batch.view, request.run)
        notice = rules.stop_notice(run, plan)
        for move in rules.drive(run, plan, request):
            if isinstance(move, StepSent):
                event = _send(batch, run, move, request.to, signed)
            else:
                event = batch.append(move, signed)
            advance(run.progress, move)
        if request.action in ("begin", "reset", "cancel"):
            messages.cancel_about(batch, run.id)
            if notice:
                messages.queue(batch, run.conversation, notice, purpose="run", about=run.id)
        return event

    reply = await _move(call, decide)
    if request.action == "begin":
        switch_tools_on(call, request.to)
    return reply


async def take_step(call: Call, request: TakeStep) -> Prompt:
    def decide(batch: Batch) -> Prompt:
        run, plan = _load(batch.view, request.run)
        if move := rules.take(run, plan):
            batch.append(move, conversation=conversation_of(request.session))
            advance(run.progress, move)
            messages.cancel_about(batch, run.id, fetched=run.message)
        prompt, _ = _prompts(batch.view, run, _remark(batch.view, run))
        return Prompt(run=run.id, node=rules.current_node(run, plan), prompt=prompt)

    return await call.write(decide)


def _proofs(view: View, request: ReportStep) -> tuple[Proof, ...]:
    cited = [Cited(each) if isinstance(each, str) else each for each in request.evidence]
    found = (
        Proof(citation, each.criterion)
        for each in cited
        for citation in cite(view, each.source, conversation_of(request.session))
    )
    return tuple(dict.fromkeys(found))


async def report_step(call: Call, request: ReportStep) -> RunChanged:
    outputs = tuple(each.strip() for each in request.outputs if each.strip())
    text = ReportText(request.summary.replace("\r\n", "\n").strip(), outputs)
    if not text.summary:
        raise Refused("empty_text", "The summary is empty. Say what happened.")
    proofs = await call.read(lambda view: _proofs(view, request))

    def decide(batch: Batch) -> Event:
        run, plan = _load(batch.view, request.run)
        move = rules.report(run, plan, request, proofs)
        event = batch.append(move, text, conversation=conversation_of(request.session))
        messages.cancel_about(batch, run.id)
        return event

    reply = await _move(call, decide)
    reply.advice += " Stop here." * (not call.is_person)
    return reply


def on_message(batch: Batch, change: MessageChange) -> None:
    message = change.message
    if message.purpose != "run":
        return
    for run in runs(batch.view.db, "id = ?", message.about):
        if isinstance(move := rules.follow_message(run, change), StepReset):
            batch.append(move, Signature())
        elif move:
            batch.append(move, conversation=change.conversation)


async def before_switch(call: Call, request: SwitchToolset) -> None:
    if request.name.lower() == TOOLSET and not request.enabled:
        for run in await call.read(live_runs):
            raise Refused(
                "run_active",
                f"Run {run.id} needs the map tools. Finish it, or run `aura run cancel` first.",
            )


async def list_runs(call: Call, request: ListRuns) -> Runs:
    return Runs(runs=await call.read(run_summaries))


HANDLERS: Handlers = {
    StartRun: start_run,
    DriveRun: drive_run,
    TakeStep: take_step,
    ReportStep: report_step,
    ListRuns: list_runs,
}
