"""Plans: one graph of tasks, decisions and checkpoints.

A plan's fields are spelled as in Ariadne's execution JSON. Their types are loose on purpose:
`plan_rules` judges the values, so that every fault is reported at once.
"""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from aura.schema.events import Body
from aura.schema.map_events import MapFacts
from aura.schema.maps import TOOLSET
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import Signature, Signer

STEPS_MAX = 30

StepKind = Literal["task", "decision", "checkpoint"]
Condition = Literal["success", "failure", "route"]


class Step(Struct, rename="camel", kw_only=True):
    id: str | None = None
    kind: Annotated[str, Meta(description="task, decision or checkpoint")] = "task"
    title: str = ""
    instruction: str = ""
    source_node_ids: Annotated[list[str], Meta(description="Pooled nodes that it covers.")] = []
    required_inputs: list[str] = []
    expected_outputs: list[str] = []
    completion_criteria: list[str] = []

    def content(self) -> str:
        return "\n".join((self.title, self.instruction, *self.completion_criteria))


class Edge(Struct, rename="camel", omit_defaults=True, kw_only=True):
    id: str | None = None
    source: str = field(name="from", default="")
    to: str = ""
    condition: Annotated[str, Meta(description="success, failure or route")] = ""
    route_key: str | None = None
    label: str = ""


class Gap(Struct, rename="camel", omit_defaults=True, kw_only=True):
    id: str | None = None
    title: str = ""
    reason: str = ""
    source_node_ids: list[str] = []


class Graph(Struct, rename="camel", kw_only=True):
    start_node_id: str = ""
    nodes: list[Step] = []
    edges: list[Edge] = []


class Plan(Struct, kw_only=True):
    graph: Graph
    uncovered: list[Gap] = []

    def sources(self) -> list[str]:
        """Return the map's nodes that it cites. In a valid plan these are the whole pool."""
        citing: list[Step | Gap] = [*self.graph.nodes, *self.uncovered]
        return list(dict.fromkeys(id for each in citing for id in each.source_node_ids))


class PlanFault(Struct):
    code: str
    where: str
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


class Link(Struct, frozen=True, array_like=True):
    source: int
    to: int
    condition: Condition


class Shape(Struct, frozen=True):
    """A plan's graph without text. Steps and links are numbered by their order in the plan."""

    start: int
    kinds: tuple[StepKind, ...]
    links: tuple[Link, ...]

    def leaving(self, step: int, condition: Condition) -> list[int]:
        wanted = (step, condition)
        return [n for n, link in enumerate(self.links) if (link.source, link.condition) == wanted]


class PlanText(Body):
    plan: Plan

    def content(self) -> str:
        return "\n\n".join(step.content() for step in self.plan.graph.nodes)


class StepText(Body):
    step: Step

    def content(self) -> str:
        return self.step.content()


class PlanFacts(MapFacts, frozen=True, kw_only=True):
    imported: bool = False  # From a log, which does not say who acted.


class PlanWritten(PlanFacts, frozen=True):
    event_type = "plan.written"
    body_type = PlanText

    shape: Shape


class StepEdited(PlanFacts, frozen=True):
    event_type = "plan.step_edited"
    body_type = StepText

    step: int


class PlanConfirmed(PlanFacts, frozen=True):
    event_type = "plan.confirmed"
    body_type = Signature

    version: str

    def cited(self) -> tuple[str, ...]:
        return (self.version,)


class PlanDiscarded(PlanFacts, frozen=True):
    event_type = "plan.discarded"


class PlanChanged(Reply):
    map: str
    version: str
    steps: list[str] = []

    def for_model(self) -> str:
        return (
            f"Plan {self.version} is on map {self.map}, with the nodes {', '.join(self.steps)}. "
            "The person will edit, confirm and start it. Do not carry it out yet."
        )


class WritePlan(Request[PlanChanged]):
    """Propose a plan for a map's decision pool: an acyclic graph, best of 5 to 20 nodes, each
    with a title, instruction and completionCriteria. Cover each pooled node or explain the gap.

    A task has at most one success and one failure edge. A decision has two or more route edges
    with distinct keys, and at most one failure edge. A checkpoint has at most one success edge.
    """

    operation = Operation("plan_write", PlanChanged, effect="write", toolset=TOOLSET)

    hidden_from_tools: ClassVar[tuple[str, ...]] = ("version",)

    graph: Graph
    uncovered: list[Gap] = []
    map: Name | None = None
    version: Name | None = None
    session: Name | None = None


class PersonsEdit(Request[PlanChanged], kw_only=True):
    map: Name | None = None
    version: Name | None = None  # Refuse if the plan has changed since.


class EditStep(PersonsEdit):
    """Reword one node of a plan, which then needs confirming again."""

    operation = Operation("plan_edit", PlanChanged, caller="person", effect="write")

    node: Name
    title: str | None = None
    instruction: str | None = None
    criteria: list[str] | None = None
    inputs: list[str] | None = None
    outputs: list[str] | None = None


class ConfirmPlan(PersonsEdit):
    """Sign a plan, so that it can be run."""

    operation = Operation("plan_confirm", PlanChanged, caller="person", effect="write")

    signer: Signer = ""


class DiscardPlan(PersonsEdit):
    """Drop a map's plan and go back to exploring. The pool and past runs are kept."""

    operation = Operation("plan_discard", PlanChanged, caller="person", effect="write")
