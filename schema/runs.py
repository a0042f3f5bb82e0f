"""Runs: a confirmed plan, driven node by node by the person."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.maps import TOOLSET, Exported, Node, Title
from aura.schema.memory import Layer
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.outbox import Conversation
from aura.schema.plans import Plan, Step
from aura.schema.review import SOURCES_MAX, Citation, Evidence, Reason, Signature, Signer, Text

SUMMARY_CHARS_MAX = 2000
OUTPUT_CHARS_MAX = 500

# "sent" is a node that the person has begun, and whose prompt has not reached an agent yet.
StepStatus = Literal[
    "pending", "ready", "sent", "running", "waiting", "completed", "failed", "blocked"
]
RunStatus = Literal["ready", "sent", "running", "waiting", "blocked", "completed", "cancelled"]
Result = Literal["completed", "failed", "blocked"]
AttemptStatus = Result | Literal["running", "reset", "cancelled", "approved", "rejected"]
Drive = Literal["begin", "reset", "retry", "approve", "reject", "cancel"]


class ReportText(Body):
    summary: str = ""
    outputs: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()  # Ariadne's evidence, which is free text.

    def content(self) -> str:
        return "\n".join((self.summary, *self.outputs, *self.claims))


class Proof(Struct, frozen=True, omit_defaults=True):
    citation: Citation
    criterion: int = 0  # Counted from 1. 0 is the node as a whole.


class RunFacts(Facts, frozen=True, kw_only=True):
    run: str
    imported: bool = False  # From a log, which does not say who acted.


class RunStarted(RunFacts, frozen=True):
    """It runs the map's plan as that stands."""

    event_type = "run.started"

    map: str


class RunAdopted(RunFacts, frozen=True):
    """An imported state, for which the log shows no legal steps."""

    event_type = "run.adopted"

    status: RunStatus
    states: tuple[StepStatus, ...]
    tries: tuple[int, ...]
    routes: tuple[int | None, ...]
    path: tuple[int, ...]


class RunCancelled(RunFacts, frozen=True):
    event_type = "run.cancelled"
    body_type = Signature


class StepFacts(RunFacts, frozen=True):
    step: int


class ResultAdopted(StepFacts, frozen=True):
    """What an adopted state says of one node. It moves nothing."""

    event_type = "run.result_adopted"
    body_type = ReportText

    outcome: Result


class StepSent(StepFacts, frozen=True):
    event_type = "run.sent"
    body_type = Signature

    message: str | None = None
    # False if the prompt was too long for a message, which then only says to ask for it.
    whole: bool = True


class StepBegan(StepFacts, frozen=True):
    """Its prompt has reached an agent."""

    event_type = "run.began"


class StepReported(StepFacts, frozen=True):
    event_type = "run.reported"
    body_type = ReportText

    outcome: Result
    route: int | None = None  # The link that a decision takes.
    proofs: tuple[Proof, ...] = ()

    def cited(self) -> tuple[str, ...]:
        return tuple(proof.citation.id for proof in self.proofs)


class StepReset(StepFacts, frozen=True):
    event_type = "run.reset"
    body_type = Signature


class StepReopened(StepFacts, frozen=True):
    """A blocked run goes back to this node, which is its current one or an earlier one."""

    event_type = "run.reopened"
    body_type = Signature


class CheckpointJudged(StepFacts, frozen=True):
    event_type = "run.judged"
    body_type = Signature

    approved: bool


class Shown(Struct):
    criterion: int
    evidence: Evidence
    # "failed": the cited call failed. "unfinished": it has no outcome. "hearsay": it is the
    # agent's own words. "earlier": it is from before this attempt.
    doubt: Literal["failed", "unfinished", "hearsay", "earlier"] | None = None

    def line(self) -> str:
        each = self.evidence
        code = "" if each.exit_code is None else f"exit {each.exit_code}"
        parts = (each.id, each.tool or each.kind, " ".join(each.command.split()), code, self.doubt)
        return " · ".join(filter(None, parts))


class Attempt(Struct, kw_only=True):
    status: AttemptStatus
    id: str | None  # The event that ended it.
    began: str
    ended: str | None
    conversation: str | None
    summary: str = ""  # The agent's, or the person's reason.
    signer: str = ""
    route: str | None = None
    outputs: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    evidence: list[Shown] = []


class StepState(Struct):
    id: str
    status: StepStatus
    tries: int
    route: str | None
    attempts: list[Attempt]


class Run(Struct, kw_only=True):
    id: str
    version: str
    status: RunStatus
    current: str | None
    path: list[str]
    steps: list[StepState]  # In the plan's order.
    started: str
    changed: str
    message: str | None
    conversation: str | None
    # From Ariadne's log, and not yet taken over by confirming its plan.
    imported: bool
    unproven: bool  # That log does not show how it came to this state.


class RunSummary(Struct):
    id: str
    map: str
    topic: str
    status: RunStatus
    completed: int
    steps: int
    started: str
    changed: str
    failed: int = 0  # A run completes in spite of a failed node that has a failure edge.


class Board(Reply):
    """A plan, and a run of it."""

    map: str
    topic: str
    goal: str
    principle: str
    plan: Plan
    version: str
    written: str
    is_current: bool  # Whether this is the map's plan now.
    confirmed_by: str | None
    sources: list[Node]
    run: Run | None
    runs: list[RunSummary]  # All of the map's, latest first.

    def step(self, id: str) -> Step:
        return next(step for step in self.plan.graph.nodes if step.id == id)

    def outline(self) -> str:
        confirmed = "not confirmed" if self.confirmed_by is None else "confirmed"
        lines = [f"Plan {self.version} of map {self.map}: {self.topic} ({confirmed})"]
        if run := self.run:
            lines.append(f"Run {run.id}: {run.status}" + f" at {run.current}" * bool(run.current))
        for n, step in enumerate(self.plan.graph.nodes):
            status = f", {run.steps[n].status}" if run else ""
            covers = f" (covers {', '.join(step.source_node_ids)})" * bool(step.source_node_ids)
            lines.append(f"- {step.id} [{step.kind}{status}] {step.title}{covers}")
            for edge in (edge for edge in self.plan.graph.edges if edge.source == step.id):
                label = edge.label and f" ({edge.label})"
                lines.append(f"    {edge.route_key or edge.condition} → {edge.to}{label}")
            for attempt in run.steps[n].attempts if run else ():
                doubts = sorted({each.doubt for each in attempt.evidence if each.doubt})
                said = " ".join(attempt.summary.split())
                note = f" (evidence: {', '.join(doubts)})" * bool(doubts)
                lines.append(f"    {attempt.status}: {said}{note}".rstrip(": "))
        lines += [f"Gap: {gap.title}: {gap.reason}" for gap in self.plan.uncovered]
        return "\n".join(lines)

    def details(self, step: Step) -> str:
        lists = (
            ("Inputs", step.required_inputs),
            ("Outputs", step.expected_outputs),
            ("Criteria", step.completion_criteria),
        )
        lines = [f"{step.kind.capitalize()} {step.id}: {step.title}", step.instruction]
        for name, entries in lists:
            lines += [f"{name}:"] * bool(entries)
            lines += [f"{n}. {entry}" for n, entry in enumerate(entries, 1)]
        return "\n".join(lines)

    def in_full(self) -> str:
        return "\n\n".join([self.outline(), *map(self.details, self.plan.graph.nodes)])

    def for_model(self) -> str:
        return self.outline() if self.run and self.run.current else self.in_full()


class ReadPlan(Request[Board]):
    """Read a map's plan, and how far its run has come."""

    operation = Operation("plan_read", Board, toolset=TOOLSET)

    map: Name | None = None
    run: Name | None = None
    session: Name | None = None


class Runs(Reply):
    runs: list[RunSummary]


class ListRuns(Request[Runs]):
    """List the workspace's runs: the active ones, then the latest."""

    operation = Operation("runs", Runs)


class RunChanged(Reply):
    run: str
    status: RunStatus
    current: str | None
    message: str | None = None  # In the outbox.
    advice: str = ""

    def for_model(self) -> str:
        return f"Recorded. Run {self.run} is {self.status}. {self.advice}"


class StartRun(Request[RunChanged]):
    """Start a run of a confirmed plan, and switch the map tools on. No agent is called yet."""

    operation = Operation("run_start", RunChanged, caller="person", effect="write")

    map: Name | None = None
    version: Name | None = None  # Of the plan.


class DriveRun(Request[RunChanged]):
    """Begin, reset or retry a run's node, approve or reject its checkpoint, or cancel it.

    When a run is blocked, `begin` and `retry` may name an earlier node to go back to.
    """

    operation = Operation("run_drive", RunChanged, caller="person", effect="write")

    action: Drive
    run: Name | None = None  # Default: the only active run.
    node: Name | None = None  # Default: the current one.
    version: Name | None = None  # Refuse if the run has moved on since.
    to: Conversation | None = None  # Default: whichever is prompted next.
    reason: Reason = ""
    signer: Signer = ""


class Prompt(Reply):
    run: str
    node: str
    prompt: str

    def for_model(self) -> str:
        return self.prompt


class TakeStep(Request[Prompt]):
    """Get the full prompt of the node that the person has begun, or that is running, to do it."""

    operation = Operation("run_step", Prompt, effect="write", toolset=TOOLSET)

    run: Name | None = None
    session: Name | None = None


class Cited(Struct, forbid_unknown_fields=True):
    source: Annotated[
        Text, Meta(description="A tool call's id, an event id, or an exact quotation of output.")
    ]
    criterion: Annotated[int, Meta(ge=0, description="The one that it shows, from 1.")] = 0


class ReportStep(Request[RunChanged]):
    """Report on the running node, then stop. A completed task needs evidence, and a completed
    decision a route."""

    operation = Operation("run_report", RunChanged, effect="write", toolset=TOOLSET)

    run: Name
    node: Name
    outcome: Result
    summary: Annotated[str, Meta(max_length=SUMMARY_CHARS_MAX)]
    evidence: Annotated[list[Cited | Text], Meta(max_length=SOURCES_MAX)] = []
    outputs: Annotated[
        list[Annotated[str, Meta(max_length=OUTPUT_CHARS_MAX)]],
        Meta(max_length=20, description="Paths or links of what was made."),
    ] = []
    route: Name | None = None
    session: Name | None = None


class Promoted(Reply):
    status: str
    id: str
    map: str


class Promote(Request[Promoted]):
    """Make a memory candidate of a map's node, or a candidate or a new node of a run's result."""

    operation = Operation("promote", Promoted, caller="person", effect="write")

    into: Literal["memory", "node"]
    node: Name  # Of the run if one is named, and otherwise of the map.
    run: Name | None = None
    map: Name | None = None
    layer: Layer | None = None  # Default: mid for a task's result, and otherwise high.
    title: Title | None = None


class ExportPlan(Request[Exported]):
    """Return a plan and its run as execution JSON, or as Markdown with a Mermaid diagram."""

    operation = Operation("plan_export", Exported)

    map: Name | None = None
    run: Name | None = None
    format: Literal["json", "markdown"] = "markdown"
