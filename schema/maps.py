"""Maps of ideas: a frame and a tree of directions, and the operations on them."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.outbox import Conversation

TOOLSET = "maps"
NODES_MAX = 1000
EXPLORATION_CHILDREN_MAX = 5
TITLE_CHARS_MAX = 200
NOTE_CHARS_MAX = 3000
OFFSET_PIXELS_MAX = 1_000_000
OUTLINE_BYTES_MAX = 20_000
MAIN_PROJECT = "main"
ERASED = "[erased]"

Title = Annotated[str, Meta(max_length=TITLE_CHARS_MAX)]
Note = Annotated[str, Meta(max_length=NOTE_CHARS_MAX)]
Aim = Annotated[str, Meta(max_length=500)]
Offset = Annotated[int, Meta(ge=-OFFSET_PIXELS_MAX, le=OFFSET_PIXELS_MAX)]
NodeIds = Annotated[list[Name], Meta(max_length=NODES_MAX)]
Mark = Literal["unexplored", "exploring", "expanded", "parked"]
# A pooled node shows as "selected" while there is a plan, and keeps its mark underneath.
NodeStatus = Mark | Literal["selected"]
Ask = Literal[
    "seed",
    "organise",
    "continue",
    "explore",
    "tidy",
    "compare",
    "converge",
    "evaluate",
    "note",
    "plan",
]


class Node(Struct, omit_defaults=True, gc=False):
    id: str
    parent: str | None
    depth: int  # Roots are 1.
    title: str
    status: NodeStatus
    source: Literal["person", "agent"]
    version: int  # Of its text.
    understanding: str = ""
    open_questions: str = ""
    next_step: str = ""
    label: str = ""
    pooled: bool = False
    dx: int = 0
    dy: int = 0
    width: int = 0
    height: int = 0
    # Only ever filled for the person.
    note: str = ""
    note_version: int = 0

    def summary(self) -> list[tuple[str, str]]:
        """Return the shared parts of its text that are not empty, each with its name."""
        parts = (
            ("Understanding", self.understanding),
            ("Open questions", self.open_questions),
            ("Next step", self.next_step),
        )
        return [part for part in parts if part[1]]

    def line(self) -> str:
        marks = [self.status, *["pool"] * self.pooled, *["person's"] * (self.source == "person")]
        return f"{self.id} {self.title} [{', '.join(marks)}]"


class Exploration(Struct):
    node: str
    message: str
    left: int


class Map(Reply):
    id: str
    topic: str
    goal: str
    principle: str
    version: int  # Of the frame.
    phase: Literal["exploring", "executing"]
    project: str
    archived: bool
    conversation: str | None
    nodes: list[Node]  # Each parent before its children.
    pool: list[str]
    total: int
    explorations: list[Exploration] = []
    run: str | None = None  # The active one.
    # The changes that undo and redo would take back.
    undo: int | None = None
    redo: int | None = None

    def outline(self, depth: int = NODES_MAX, *, summaries: bool = True) -> str:
        """Return the map as text. It never holds personal notes."""
        frame = (("Goal", self.goal), ("Organising principle", self.principle))
        lines = [f"Map {self.id}: {self.topic} ({self.phase}, {self.total} nodes)"]
        lines += [f"{name}: {text}" for name, text in frame if text]
        lines += [f"Decision pool: {', '.join(self.pool)}"] * bool(self.pool)
        lines += [f"Exploring {e.node}: {e.left} more children at most" for e in self.explorations]
        top = min((node.depth for node in self.nodes), default=1)
        for node in self.nodes:
            if node.depth - top < depth:
                indent = "  " * (node.depth - top)
                lines.append(f"{indent}- {node.line()}")
                for name, text in node.summary() if summaries or node is self.nodes[0] else ():
                    lines.append(f"{indent}    {name}: " + text.replace("\n", f"\n{indent}      "))
        return "\n".join(lines)

    def for_model(self) -> str:
        if len((whole := self.outline()).encode()) <= OUTLINE_BYTES_MAX:
            return whole
        for depth in (NODES_MAX, 4, 3, 2, 1):
            if len((part := self.outline(depth, summaries=False)).encode()) <= OUTLINE_BYTES_MAX:
                break
        return f"{part}\nThis is only part of the map. Give `node` or `query` to read further."


class ReadMap(Request[Map]):
    """Read a map of ideas: its frame, its nodes with their ids, and the decision pool."""

    operation = Operation("map_read", Map, toolset=TOOLSET)

    map: (
        Annotated[Name, Meta(description="Default: this conversation's, or the latest.")] | None
    ) = None
    node: Annotated[Name, Meta(description="Only this node and those under it.")] | None = None
    query: Annotated[Title, Meta(description="Only nodes that hold this text.")] = ""
    session: Name | None = None


class NodeChange(Struct, omit_defaults=True, forbid_unknown_fields=True):
    id: Annotated[Name, Meta(description="To change a node. Leave out to add one.")] | None = None
    parent: Annotated[Title, Meta(description='An id, an earlier `ref`, or "root".')] | None = None
    ref: Annotated[Name, Meta(description="Names a new node for its children here.")] | None = None
    title: Title | None = None
    understanding: Note | None = None
    open_questions: Note | None = None
    next_step: Note | None = None
    label: Annotated[str, Meta(max_length=120)] | None = None
    status: Mark | None = None
    version: Annotated[int, Meta(description="Refuse if its text has changed since.")] | None = None


class Named(Struct):
    id: str
    title: str


class MapChanged(Reply):
    map: str
    events: int = 0
    created: list[Named] = []
    matched: list[Named] = []  # Nodes that were to be added, and were there already.
    message: str | None = None  # In the outbox.
    change: int | None = None  # Give this to `map_undo` to take back this change and no other.

    def for_model(self) -> str:
        lines = [f"Map {self.map}: {self.events} changes recorded."]
        lines += [f"Added {each.id}: {each.title}" for each in self.created]
        lines += [f"Already there as {each.id}: {each.title}" for each in self.matched]
        if self.matched:
            lines.append("Of those, any that is parked or has the person's words is unchanged.")
        return "\n".join(lines)


class UpdateMap(Request[MapChanged]):
    """Frame a map, and add, change, move or remove its nodes. Returns the new ids. Add at most 5
    children under an existing node, and at most 3 directions that nobody asked for.

    All of it happens or none. Fields that are left out stay as they are. The children of a
    removed node move up to its parent.
    """

    operation = Operation("map_update", MapChanged, effect="write", toolset=TOOLSET)

    hidden_from_tools: ClassVar[tuple[str, ...]] = ("version",)

    map: Annotated[Name, Meta(description='An id, or "new" with a topic.')] | None = None
    topic: Title | None = None
    goal: Aim | None = None
    principle: Annotated[Aim, Meta(description="What the roots are divided by.")] | None = None
    version: int | None = None
    nodes: Annotated[list[NodeChange], Meta(max_length=NODES_MAX)] = []
    remove: NodeIds = []
    session: Name | None = None


class PersonsChange(Request[MapChanged], kw_only=True):
    map: Name | None = None  # Default: the map that changed last.


class CreateMap(Request[MapChanged]):
    """Begin a map. `seed` asks the agent for directions; `source` to organise a conversation."""

    operation = Operation("map_create", MapChanged, caller="person", effect="write")

    topic: Title
    goal: Aim = ""
    principle: Aim = ""
    project: Name = MAIN_PROJECT
    seed: bool = False
    source: Conversation | None = None
    to: Conversation | None = None


class PoolNodes(PersonsChange):
    """Put nodes into the decision pool, or take them out."""

    operation = Operation("map_pool", MapChanged, caller="person", effect="write")

    nodes: NodeIds
    pooled: bool = True


class SaveNote(PersonsChange):
    """Save your personal note on a node. No agent can read it. A blank one clears it."""

    operation = Operation("map_note", MapChanged, caller="person", effect="write")

    node: Name
    text: Note = ""
    version: int | None = None


class PlaceNode(PersonsChange):
    """Set a card's offset and size. Without a node, put every card back."""

    operation = Operation("map_place", MapChanged, caller="person", effect="write")

    node: Name | None = None
    dx: Offset = 0
    dy: Offset = 0
    width: Annotated[int, Meta(ge=160, le=360)] | None = None
    height: Annotated[int, Meta(ge=64, le=240)] | None = None


class UndoChange(PersonsChange):
    """Take back a map's last change, whoever made it, or make it again."""

    operation = Operation("map_undo", MapChanged, caller="person", effect="write")

    redo: bool = False
    change: int | None = None  # Refuse unless it is this one.


class AskAgent(PersonsChange):
    """Ask the agent, through the outbox, to work on a map. This switches its map tools on.

    `note` brings your personal note on the node into the turn.
    """

    operation = Operation("map_ask", MapChanged, caller="person", effect="write")

    action: Ask
    node: Name | None = None
    text: Annotated[str, Meta(max_length=2000)] = ""
    to: Conversation | None = None  # Default: whichever is prompted next.


class EndExploration(PersonsChange):
    """End a map's small explorations, so that the agent may add nodes anywhere again."""

    operation = Operation("map_end_exploration", MapChanged, caller="person", effect="write")


class FileMap(PersonsChange):
    """Move a map to another project, or into or out of the archive."""

    operation = Operation("map_file", MapChanged, caller="person", effect="write")

    project: Name | None = None
    archived: bool | None = None


class Exported(Reply):
    name: str  # For its file.
    text: str
    notes: int = 0  # How many personal notes it holds.


class ExportMap(Request[Exported]):
    """Return a map as Markdown or JSON Canvas. Only the person's copy has personal notes."""

    operation = Operation("map_export", Exported)

    map: Name | None = None
    format: Literal["markdown", "canvas"] = "markdown"
    notes: bool = True
