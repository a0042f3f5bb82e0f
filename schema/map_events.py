"""What is recorded of a map. Each change is its own event."""

from aura.schema.events import Body, Facts
from aura.schema.maps import MAIN_PROJECT, Ask, Mark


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
