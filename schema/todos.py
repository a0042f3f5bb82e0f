"""Each conversation's todos, and the inline markers with which an agent changes them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.hosts import Offer
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.settings import Settings

TODOS_PER_CONVERSATION_MAX = 500
SUBJECT_CHARS_MAX = 2000

TodoStatus = Literal["pending", "in_progress", "completed", "deleted"]


class Marker(Struct, frozen=True):
    """`[[name:op:body]]`, as a marker's function gets it."""

    name: str
    op: str
    body: str
    imported: bool = False  # From old history, and not from a conversation under way.

    @property
    def arguments(self) -> list[str]:
        """The body split at commas, full-width ones included."""
        return [piece.strip() for piece in self.body.replace("，", ",").split(",") if piece.strip()]

    def __str__(self) -> str:
        return f"[[{self.name}:{self.op}:{self.body}]]"


class TodoText(Body):
    text: str = ""

    def content(self) -> str:
        return self.text


class TodoChange(Facts, frozen=True):
    number: int  # From 1 in each conversation, and never used again.
    source: str  # The reply or tool call that asked for it.

    def cited(self) -> tuple[str, ...]:
        return (self.source,)


class TodoAdded(TodoChange, frozen=True):
    event_type = "todo.added"
    body_type = TodoText

    host_task: int | None = None  # Its number in the host's own task tool.


class TodoRenamed(TodoChange, frozen=True):
    event_type = "todo.renamed"
    body_type = TodoText


class TodoStatusSet(TodoChange, frozen=True):
    """The body says what the agent is doing, for a todo that is in progress."""

    event_type = "todo.status_set"
    body_type = TodoText

    status: TodoStatus


class TodoBlockersSet(TodoChange, frozen=True):
    event_type = "todo.blockers_set"

    blocked_by: tuple[int, ...]


class TodoPlaced(TodoChange, frozen=True):
    """A list is in the order of its places. Until it is placed, a todo's place is its number."""

    event_type = "todo.placed"

    place: int


class MarkerState(Body):
    name: str
    state: dict[str, Any]


class MarkerApplied(Facts, frozen=True):
    """Another package's marker changed the state that it keeps for a conversation."""

    event_type = "marker.applied"
    body_type = MarkerState

    marker: str  # A hash of its name.
    source: str

    def cited(self) -> tuple[str, ...]:
        return (self.source,)


class MarkerSettings(Settings, frozen=True):
    section = "markers"

    enabled: Annotated[bool, Meta(description="Read inline markers in agents' replies")] = True
    off: Annotated[tuple[str, ...], Meta(description="Names of markers to ignore")] = ()
    teach: Annotated[
        bool, Meta(description="Tell each new conversation the syntax; DSH then hides todo_write")
    ] = False

    def allows(self, name: str) -> bool:
        return self.enabled and name not in self.off


class Todo(Struct):
    id: int
    subject: str
    status: TodoStatus
    blocked_by: list[int]
    active_form: str
    source: str

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "in_progress")

    def line(self) -> str:
        waits = ", ".join(f"#{number}" for number in self.blocked_by)
        subject = " ".join(self.subject.split())
        return f"[{self.status}] #{self.id}: {subject}{waits and f' (waits for {waits})'}"


class Todos(Reply):
    todos: list[Todo]
    conversation: str | None
    states: dict[str, dict[str, Any]] = {}  # What other packages' markers keep.

    def for_model(self) -> str:
        lines = [todo.line() for todo in self.todos] or ["There are no todos."]
        return "\n".join([*lines, *(f"{name}: {state}" for name, state in self.states.items())])


class ListTodos(Request[Todos]):
    """List this conversation's todos, with their ids and what each waits for.

    Without `session`, it lists those of the conversation whose todos changed last.
    """

    operation = Operation("markers_list", Todos, toolset="todos")

    session: Name | None = None
    include_deleted: bool = False


class MarkerKind(Struct):
    name: str
    description: str
    enabled: bool  # Its own switch, whatever the master switch says.
    problem: str = ""


class MarkerKinds(Reply):
    enabled: bool
    teach: bool
    markers: list[MarkerKind]


class ListMarkers(Request[MarkerKinds]):
    """List the kinds of marker that are installed, and their switches."""

    operation = Operation("markers", MarkerKinds)


class SwitchMarker(Request[MarkerKinds]):
    """Turn one kind of marker on or off. Without a name, set the master switch."""

    operation = Operation("marker_switch", MarkerKinds, caller="person", effect="write")

    enabled: bool
    name: Name | None = None


CONNECT_OFFERS = (
    Offer(
        flag="teach-todos",
        question="Teach agents to keep todos with inline markers, which need no tool call?",
        setting="markers.teach",
        value="true",
    ),
)
