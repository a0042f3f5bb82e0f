"""Maps of ideas: a frame and a tree of directions, each change its own event."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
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


class FrameText(Body):
    topic: str = ""
    goal: str = ""
    principle: str = ""

    def content(self) -> str:
        return "\n".join(filter(None, (self.topic, self.goal, self.principle)))


class NodeText(Body):
    title: str = ""
    understanding: str = ""
    open_questions: str = ""
    next_step: str = ""
    label: str = ""  # Of the link from its parent.

    def content(self) -> str:
        parts = (self.title, self.understanding, self.open_questions, self.next_step)
        return "\n".join(filter(None, parts))


class PersonalText(Body):
    text: str = ""

    def content(self) -> str:
        return self.text


class MapFacts(Facts, frozen=True):
    map: str


class MapCreated(MapFacts, frozen=True):
    event_type = "map.created"
    body_type = FrameText


class MapFramed(MapFacts, frozen=True):
    event_type = "map.framed"
    body_type = FrameText


class MapFiled(MapFacts, frozen=True):
    event_type = "map.filed"

    project: str = MAIN_PROJECT
    archived: bool = False


class NodeFacts(MapFacts, frozen=True):
    node: str


class NodeAdded(NodeFacts, frozen=True):
    event_type = "map.node_added"
    body_type = NodeText

    parent: str | None = None
    mark: Mark = "unexplored"
    by_person: bool = False
    source: str | None = None  # The result that it was made from.

    def cited(self) -> tuple[str, ...]:
        return (self.source,) if self.source else ()


class NodeWritten(NodeFacts, frozen=True):
    event_type = "map.node_written"
    body_type = NodeText


class NodeMoved(NodeFacts, frozen=True):
    event_type = "map.node_moved"

    parent: str | None = None


class NodeMarked(NodeFacts, frozen=True):
    event_type = "map.node_marked"

    mark: Mark


class NodePooled(NodeFacts, frozen=True):
    event_type = "map.node_pooled"

    pooled: bool


class NodePlaced(NodeFacts, frozen=True):
    """Pixels from where the layout puts the node. A size of 0 is the usual one."""

    event_type = "map.node_placed"

    dx: int = 0
    dy: int = 0
    width: int = 0
    height: int = 0


class NodeRemoved(NodeFacts, frozen=True):
    event_type = "map.node_removed"


class NoteSaved(NodeFacts, frozen=True):
    """Always a personal event."""

    event_type = "map.note_saved"
    body_type = PersonalText

    cleared: bool = False


class ChangeUndone(MapFacts, frozen=True):
    event_type = "map.undone"

    change: int  # The batch.
    redo: bool = False


class AgentAsked(MapFacts, frozen=True):
    event_type = "map.asked"

    action: Ask
    message: str
    node: str | None = None


class AskEnded(MapFacts, frozen=True):
    event_type = "map.ask_ended"

    message: str


class ProjectWritten(Facts, frozen=True):
    event_type = "map.project_written"
    body_type = FrameText

    project: str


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
        return [(name, text) for name, text in parts if text]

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

    def for_model(self) -> str:
        lines = [f"Map {self.map}: {self.events} changes recorded."]
        lines += [f"Added {each.id}: {each.title}" for each in self.created]
        lines += [f"Already there as {each.id}: {each.title}" for each in self.matched]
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


class Project(Struct):
    id: str
    title: str
    goal: str


class Branch(Struct):
    id: str
    title: str
    nodes: int  # Itself included.


class MapSummary(Struct):
    id: str
    topic: str
    goal: str
    project: str
    archived: bool
    conversation: str | None
    changed: str
    nodes: int
    depth: int
    statuses: dict[str, int]
    roots: list[Branch]
    pool: list[Named]
    unexplored: list[Named]  # The first few.
    plan: Literal["draft", "confirmed"] | None = None
    run: str | None = None  # The status of its plan's latest run.


class Overview(Reply):
    project: Project
    projects: list[Project]
    maps: list[MapSummary]  # Latest first.
    related: list[MapSummary]  # Archived, or of other projects. Their lists of nodes are empty.
    totals: dict[str, int]

    def for_model(self) -> str:
        totals = ", ".join(f"{number} {name}" for name, number in self.totals.items())
        lines = [f"Project {self.project.id}: {self.project.title} ({totals})", self.project.goal]
        for each in self.maps:
            plan = f", plan {each.plan}" * bool(each.plan) + f", run {each.run}" * bool(each.run)
            lines.append(f"- Map {each.id}: {each.topic} ({each.nodes} nodes{plan})")
            for name, nodes in (("Roots", each.roots), ("Pool", each.pool)):
                listed = "; ".join(f"{node.id} {node.title}" for node in nodes)
                lines += [f"    {name}: {listed}"] * bool(nodes)
        for each in self.related:
            place = "archived" if each.archived else f"project {each.project}"
            lines.append(f"- Map {each.id}: {each.topic} ({place})")
        return "\n".join(filter(None, lines))


class ReadProject(Request[Overview]):
    """List the project's maps from every conversation, with their roots, pools and plans."""

    operation = Operation("map_project", Overview, toolset=TOOLSET)

    project: Name | None = None  # Default: that of this conversation's map, or of the latest.
    session: Name | None = None


class ProjectSaved(Reply):
    id: str


class WriteProject(Request[ProjectSaved]):
    """Set a project's title and goal. Without an id, make a new project."""

    operation = Operation("map_project_write", ProjectSaved, caller="person", effect="write")

    project: Name | None = None
    title: Title | None = None
    goal: Aim | None = None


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
