"""The stored state of a plan and of a run. Their text stays in the events that they name."""

from msgspec import Struct

from aura.schema.plans import Shape
from aura.schema.run_rules import Progress
from aura.schema.runs import AttemptStatus


class PlanState(Struct):
    """`id`, `version`, `edits` and `confirmation` hold the ids of events."""

    map: str
    id: str
    version: str
    written_ms: int
    shape: Shape
    imported: bool  # True while its log may still change it: until it is edited or confirmed.
    edits: dict[int, str] = {}  # By step.
    confirmation: str | None = None
    invitation: str | None = None  # The message in which the person asked for another plan.


class Tried(Struct):
    step: int
    status: AttemptStatus
    began_seq: int
    began_ms: int
    conversation: str | None
    end: str | None = None


class RunState(Struct):
    id: str
    plan: PlanState
    progress: Progress
    version: str  # Its last event.
    started_ms: int
    changed_ms: int
    imported: bool
    unproven: bool = False
    attempts: list[Tried] = []
    message: str | None = None
    whole: bool = True
    conversation: str | None = None
    remark: str | None = None  # The event with what the person said about the current node.
