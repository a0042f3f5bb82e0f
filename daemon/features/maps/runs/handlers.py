"""Driving a run: the person's moves, the agent's, and those that the outbox causes."""

from collections.abc import Callable

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.evidence.citations import cite
from aura.daemon.features.maps.handlers import new_id, switch_tools_on
from aura.daemon.features.maps.plans.handlers import check_version, refuse_during_run
from aura.daemon.features.maps.queries import head_of
from aura.daemon.features.maps.runs.prompts import pointer_for, prompt_for
from aura.daemon.features.maps.runs.queries import (
    board_for,
    live_runs,
    place_of,
    require_plan,
    require_run,
    run_summaries,
    signature_in,
    words_of,
)
from aura.daemon.features.maps.runs.tables import runs
from aura.daemon.features.outbox import messages
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Body, Event, conversation_of
from aura.schema.maps import TOOLSET
from aura.schema.outbox import MESSAGE_BYTES_MAX, MessageChange, MessageQueued
from aura.schema.plans import Plan
from aura.schema.review import Signature
from aura.schema.run_rules import WHAT_NEXT, advance, objection
from aura.schema.runs import (
    CheckpointJudged,
    Cited,
    DriveRun,
    ListRuns,
    Prompt,
    Proof,
    ReportStep,
    ReportText,
    RunCancelled,
    RunChanged,
    RunFacts,
    Runs,
    RunStarted,
    StartRun,
    StepBegan,
    StepReopened,
    StepReported,
    StepReset,
    StepSent,
    TakeStep,
)
from aura.schema.toolsets import SwitchToolset


class _Driver:
    """Makes the moves of one batch on one run."""

    def __init__(self, batch: Batch, run: str | None, conversation: str | None = None) -> None:
        self.batch, self.view, self.conversation = batch, batch.view, conversation
        self.state = require_run(self.view, run)
        self.id, self.progress = self.state.id, self.state.progress
        self.plan = words_of(self.view, self.state.plan)

    def step(self, node: str | None) -> int:
        return place_of(self.plan, node) if node else self.progress.current

    def node(self) -> str:
        return self.plan.graph.nodes[self.progress.current].id or ""

    def check(self, move: RunFacts) -> None:
        if self.state.imported and not isinstance(move, RunCancelled):
            raise Refused(
                "not_confirmed",
                f"Run {self.id} was imported. The person takes it over by confirming its plan.",
            )
        if cause := objection(self.progress, move):
            place = f" at node {self.node()}" if self.progress.is_active else ""
            raise Refused(
                "illegal_move",
                f"That is not possible: {cause}. Run {self.id} is {self.progress.status}{place}. "
                + WHAT_NEXT[self.progress.status],
            )

    def move(self, move: RunFacts, body: Body | None = None) -> Event:
        self.check(move)
        advance(self.progress, move)
        return self.batch.append(move, body, conversation=self.conversation)

    def remark(self) -> str:
        return (signature_in(self.view, self.state.remark) or Signature()).reason

    def prompts(self, remark: str) -> tuple[str, str]:
        """Return the current node's prompt, and a short text that says how to get it."""
        board = board_for(self.view, self.state.plan, self.state, evidence=False)
        assert board.run
        about = (board, board.run, self.node())
        return prompt_for(*about, remark), pointer_for(*about)

    def begin(self, step: int, to: str | None, signed: Signature) -> Event:
        if self.progress.status == "blocked":
            reopened = self.move(StepReopened(step, run=self.id), signed)
            if self.progress.shape.kinds[step] == "checkpoint":
                return reopened
        self.check(StepSent(step, run=self.id))
        signed = Signature(signed.signer, signed.reason or self.remark())
        prompt, pointer = self.prompts(signed.reason)
        is_whole = len(mask(prompt).encode()) <= MESSAGE_BYTES_MAX
        text = prompt if is_whole else pointer
        message = messages.queue(self.batch, to, text, purpose="run", about=self.id, wakes=True)
        return self.move(StepSent(step, message, is_whole, run=self.id), signed)

    def stop(self, move: StepReset | RunCancelled, signed: Signature) -> Event:
        """Withdraw the prompt, and tell an agent that has it to stop."""
        was_running, node = self.progress.status == "running", self.node()
        event = self.move(move, signed)
        messages.cancel_about(self.batch, self.id)
        if was_running and (agent := self.state.conversation) and not self.state.imported:
            text = f"The person stopped node {node} of Aura run {self.id}. Do no more work on it."
            messages.queue(self.batch, agent, text, purpose="run", about=self.id)
        return event


def _changed(view: View, first: Event) -> RunChanged:
    facts = first.facts
    id = facts.about if isinstance(facts, MessageQueued) else getattr(facts, "run", None)
    state = require_run(view, id)
    progress = state.progress
    step = words_of(view, state.plan).graph.nodes[progress.current]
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
        plan = require_plan(batch.view, head_of(batch.view, request.map).id)
        check_version(plan, request.version)
        refuse_during_run(batch.view, plan.map)
        if not plan.confirmation:
            raise Refused(
                "not_confirmed", "The plan is not confirmed. Read it, then run `aura plan confirm`."
            )
        return batch.append(RunStarted(plan.map, run=new_id()))

    reply = await _move(call, decide)
    switch_tools_on(call, None)
    return reply


async def drive_run(call: Call, request: DriveRun) -> RunChanged:
    signed = signature(call, request.signer, request.reason)

    def decide(batch: Batch) -> Event:
        run = _Driver(batch, request.run)
        if request.version and request.version != run.state.version:
            raise Refused(
                "stale_review", "The run moved on after you read it. Read it again, then repeat."
            )
        step = run.step(request.node)
        match request.action:
            case "begin":
                event = run.begin(step, request.to, signed)
                messages.cancel_about(batch, run.id)
                return event
            case "retry":
                return run.move(StepReopened(step, run=run.id), signed)
            case "reset":
                return run.stop(StepReset(step, run=run.id), signed)
            case "cancel":
                return run.stop(RunCancelled(run=run.id, imported=run.state.imported), signed)
        return run.move(CheckpointJudged(step, request.action == "approve", run=run.id), signed)

    reply = await _move(call, decide)
    if request.action == "begin":
        switch_tools_on(call, request.to)
    return reply


async def take_step(call: Call, request: TakeStep) -> Prompt:
    def decide(batch: Batch) -> Prompt:
        run = _Driver(batch, request.run, conversation_of(request.session))
        if run.progress.status != "running" or run.state.imported:
            run.move(StepBegan(run.progress.current, run=run.id))
            messages.cancel_about(batch, run.id)
        return Prompt(run=run.id, node=run.node(), prompt=run.prompts(run.remark())[0])

    return await call.write(decide)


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
        run = _Driver(batch, request.run, conversation_of(request.session))
        place = run.step(request.node)
        step = run.plan.graph.nodes[place]
        run.check(StepReported(place, "failed", run=run.id))  # Its state matters before its form.
        route = _route(run.plan, request)
        if (step.kind, request.outcome) == ("task", "completed") and not proofs:
            raise Refused(
                "no_evidence",
                "A completed task needs evidence: the id of a tool call, or an exact quotation of "
                "its output. If nothing was captured, aura_record what you saw and cite that.",
            )
        if any(proof.criterion > len(step.completion_criteria) for proof in proofs):
            count = len(step.completion_criteria)
            raise Refused("bad_criterion", f"Node {step.id} has criteria 1 to {count}. Name one.")
        event = run.move(StepReported(place, request.outcome, route, proofs, run=run.id), text)
        messages.cancel_about(batch, run.id)
        return event

    reply = await _move(call, decide)
    reply.advice += " Stop here." * (not call.is_person)
    return reply


def on_message(batch: Batch, change: MessageChange) -> None:
    message = change.message
    if message.purpose != "run":
        return
    for run in runs(batch.view.db, "id = ? AND status = 'sent'", message.about):
        if run.message != message.id:
            continue
        if change.state == "cancelled":
            batch.append(StepReset(run.progress.current, run=run.id), Signature())
        elif change.arrived and run.whole:
            began = StepBegan(run.progress.current, run=run.id)
            batch.append(began, conversation=change.conversation)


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
