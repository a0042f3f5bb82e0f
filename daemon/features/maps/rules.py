"""The rules for changing a map: who may do what, and which events record it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from aura.daemon.features.maps.tree import (
    FRAME,
    Locks,
    Row,
    evolve,
    in_order,
    pool_of,
    unknown_node,
)
from aura.schema.errors import Refused
from aura.schema.events import Actor, B, Body
from aura.schema.map_events import (
    AgentAsked,
    AskEnded,
    ChangeUndone,
    FrameText,
    MapCreated,
    MapFacts,
    MapFiled,
    MapFramed,
    NodeAdded,
    NodeMarked,
    NodeMoved,
    NodePlaced,
    NodePooled,
    NodeRemoved,
    NodeText,
    NodeWritten,
    NoteSaved,
    PersonalText,
)
from aura.schema.maps import (
    ERASED,
    EXPLORATION_CHILDREN_MAX,
    NODES_MAX,
    Ask,
    Exploration,
    Mark,
    Named,
    NodeChange,
)

_PARAGRAPHS = ("understanding", "open_questions", "next_step")


def line(text: str, required: str = "") -> str:
    if required and not text.strip():
        raise Refused("empty_text", f"The {required} is empty. Give one.")
    return " ".join(text.split())


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def reframed(old: FrameText, topic: str | None, goal: str | None, rule: str | None) -> FrameText:
    return FrameText(
        line(old.topic if topic is None else topic, "topic"),
        old.goal if goal is None else line(goal),
        old.principle if rule is None else line(rule),
    )


def _reworded(old: NodeText, change: NodeChange) -> NodeText:
    given = {name: getattr(change, name) for name in _PARAGRAPHS}
    return replace(
        old,
        request=None,
        title=line(old.title if change.title is None else change.title, "title of a node"),
        label=old.label if change.label is None else line(change.label),
        **{name: _lf(text).strip() for name, text in given.items() if text is not None},
    )


def _check_version(what: str, version: int, seen: int | None) -> None:
    if seen is not None and seen != version:
        raise Refused(
            "stale_version",
            f"{what} was changed after you read it. Read it again, then repeat your change.",
        )


def require_pool(map: str, pool: list[str]) -> None:
    if not pool:
        raise Refused(
            "empty_pool",
            f"The decision pool of map {map} is empty. The person chooses its directions, on the "
            "Maps page or with `aura map pool`.",
        )


class MapState(NamedTuple):
    """What the rules need to know about a map. The defaults describe a new one."""

    id: str
    rows: Mapping[str, Row] = {}  # Including the frame's row and those of removed nodes.
    frame: FrameText = FrameText()
    locks: Locks = Locks()
    notes: Mapping[str, int] = {}  # The version of each personal note, by node.
    explorations: Sequence[Exploration] = ()
    # Looks up nodes' texts by version. A change needs only a few of a large map's texts.
    texts: Callable[[list[int]], Mapping[int, NodeText]] = lambda versions: {}


class Change(NamedTuple):
    """An event to append. `earlier` is the text that its body replaces."""

    facts: MapFacts
    body: Body | None
    earlier: Body | None
    conversation: str | None


class AsStored(Protocol):
    """Returns a text as the ledger would store it, which is with its secrets masked."""

    def __call__(self, body: B, earlier: Body | None = None) -> B: ...


class Editor:
    """Decides one request's changes to a map, and collects their events in `changes`.

    Each change sees the effect of those before it.
    """

    def __init__(
        self, state: MapState, actor: Actor, as_stored: AsStored, conversation: str | None = None
    ) -> None:
        self.map, self.state, self._locks = state.id, state, state.locks
        self._actor, self._as_stored, self._conversation = actor, as_stored, conversation
        self._is_agent = actor != "person"
        if self._is_agent and state.locks.run:
            raise Refused(
                "run_active",
                f"Run {state.locks.run} is active, so agents cannot change map {state.id}. Put "
                "what you found in your report; the person can make a node of it.",
            )
        self.changes: list[Change] = []
        self._frame = state.rows.get(FRAME)
        self._ever_added = len(state.rows.keys() - {FRAME})
        self.rows = {row.node: row for row, _ in in_order(state.rows.values())}
        self._texts: dict[int, NodeText] = {}
        self._titles: dict[str | None, dict[str, str]] = {}
        self._refs: dict[str, str] = {}
        self._added: dict[str, str | None] = {}  # Each new node's parent.
        self.matched: list[Named] = []

    def _append(
        self,
        facts: MapFacts,
        body: Body | None = None,
        node: str | None = None,
        earlier: Body | None = None,
    ) -> None:
        self.changes.append(Change(facts, body, earlier, self._conversation))
        seq = -len(self.changes)  # A stand-in, since the ledger has not numbered the event yet.
        if isinstance(body, NodeText):
            self._texts[seq] = body
        if node:
            self.rows[node] = evolve(self.rows.get(node, Row(node, 0)), facts, seq, self._actor)

    def row(self, id: str) -> Row:
        if (row := self.rows.get(self._refs.get(id, id.strip().lower()))) is None:
            raise unknown_node(self.map, id)
        return row

    def _load(self, rows: list[Row]) -> list[NodeText]:
        if missing := [row.text for row in rows if row.text not in self._texts]:
            self._texts |= self.state.texts(missing)
        return [self._texts.get(row.text, NodeText(ERASED)) for row in rows]

    def _titles_under(self, parent: str | None) -> dict[str, str]:
        if parent not in self._titles:
            rows = [row for row in self.rows.values() if row.parent == parent]
            pairs = zip(rows, self._load(rows), strict=True)
            self._titles[parent] = {text.title.casefold(): row.node for row, text in pairs}
        return self._titles[parent]

    def frame(
        self, topic: str | None, goal: str | None, rule: str | None, seen: int | None
    ) -> None:
        if self._frame is None:
            return self._append(MapCreated(self.map), reframed(FrameText(), topic, goal, rule))
        old = self.state.frame
        new = self._as_stored(reframed(old, topic, goal, rule), old)
        if new != replace(old, request=None):
            _check_version("The frame", self._frame.text, seen)
            self._refuse_if_planned("The frame", self._is_agent)
            self._append(MapFramed(self.map), new, earlier=old)

    def change(self, change: NodeChange) -> str:
        """Add or change a node, and return its id.

        A title that a sibling has updates that node. An agent that thinks it is adding a node has
        not read that one, so it is left alone if the person wrote in it or it is parked.
        """
        is_root = change.parent in (None, "", "root") and change.parent not in self._refs
        parent = None if is_root else self.row(change.parent or "").node
        if change.id:
            id = self.row(change.id).node
            self._update(self.rows[id], change)
            if change.parent is not None:
                self._move(self.rows[id], parent)
        else:
            text = self._as_stored(_reworded(NodeText(), change))
            if id := self._titles_under(parent).get(text.title.casefold(), ""):
                self.matched.append(Named(id, text.title))
                row = self.rows[id]
                if not (self._is_agent and (row.kept or row.mark == "parked")):
                    self._update(row, replace(change, title=None))
            else:
                id = self._add(parent, text, change.status or "unexplored")
        if change.ref:
            self._refs[change.ref] = id
        return id

    def add_apart(self, change: NodeChange, source: str) -> str:
        """Add a node unless a sibling has the same text. This never overwrites a node."""
        text = self._as_stored(_reworded(NodeText(), change))
        siblings = [row for row in self.rows.values() if row.parent == change.parent]
        for row, other in zip(siblings, self._load(siblings), strict=True):
            if other.content() == text.content():
                return row.node
        return self._add(change.parent, text, "unexplored", source)

    def _add(
        self, parent: str | None, text: NodeText, mark: Mark, source: str | None = None
    ) -> str:
        if len(self.rows) >= NODES_MAX:
            raise Refused(
                "map_full", f"A map holds {NODES_MAX:,} nodes. Remove some, or begin another map."
            )
        self._ever_added += 1
        id = f"n{self._ever_added}"
        self._append(NodeAdded(self.map, id, parent, mark, not self._is_agent, source), text, id)
        self._titles_under(parent)[text.title.casefold()] = id
        self._added[id], self._titles[id] = parent, {}
        return id

    def _update(self, row: Row, change: NodeChange) -> None:
        (old,) = self._load([row])
        new = self._as_stored(_reworded(old, change), old)
        if new != replace(old, request=None):
            _check_version(f"Node {row.node}", row.text, change.version)
            self._refuse_if_planned(f"Node {row.node}", self._is_agent and bool(row.pooled))
            if new.title != old.title:
                self._refuse_agent(row, "retitle", bool(row.by_person or row.pooled))
                self._titles.pop(row.parent, None)
            self._append(NodeWritten(self.map, row.node), new, row.node, old)
        if change.status:
            self.mark(row.node, change.status)

    def mark(self, id: str, mark: Mark) -> None:
        if (row := self.row(id)).mark != mark:
            self._append(NodeMarked(self.map, row.node, mark), node=row.node)

    def _move(self, row: Row, parent: str | None) -> None:
        above = parent
        while above and above != row.node:
            above = self.rows[above].parent
        if above:
            raise Refused(
                "cycle", f"{row.node} cannot go under {parent}, which is in its own branch."
            )
        if parent != row.parent:
            self._titles.pop(parent, None)
            self._titles.pop(row.parent, None)
            self._append(NodeMoved(self.map, row.node, parent), node=row.node)

    def remove(self, ids: list[str]) -> None:
        noted = self.state.notes
        for id in dict.fromkeys(self.row(id).node for id in ids):
            row = self.rows[id]
            # One answer for every cause, so that it does not tell which nodes have notes.
            self._refuse_agent(row, "remove", bool(row.kept or row.pooled or id in noted))
            self._refuse_if_planned(f"Node {id}", bool(row.pooled))
            for child in [child for child in self.rows.values() if child.parent == id]:
                self._move(child, row.parent)
            self._append(NodeRemoved(self.map, id))
            del self.rows[id]
        self._titles.clear()

    def finish(self) -> None:
        """Refuse an agent's additions if they exceed the size of a small exploration."""
        if not (self._is_agent and self._added):
            return
        room = {each.node: each.left for each in self.state.explorations}
        parents = Counter(self.rows[id].parent for id in self._added)
        if room and not room.keys() >= {*parents, *self._added.values()}:
            raise Refused(
                "exploration_limit",
                f"The person asked for a small exploration, so add only direct children of "
                f"{', '.join(room)}. It ends with their next request, or on the Maps page.",
            )
        for parent, count in parents.items():
            if parent is None or parent in self._added:
                continue
            if count > (left := room.get(parent, EXPLORATION_CHILDREN_MAX)):
                raise Refused(
                    "exploration_limit",
                    f"An exploration adds at most {EXPLORATION_CHILDREN_MAX} children. {parent} "
                    f"has room for {left}, and this adds {count}. Keep the strongest.",
                )
            if self.rows[parent].mark in ("unexplored", "exploring"):
                self.mark(parent, "expanded")

    def pool(self, ids: list[str], pooled: bool) -> None:
        for id in ids:
            if bool((row := self.row(id)).pooled) != pooled:
                self._refuse_if_planned("The decision pool", True)
                self._append(NodePooled(self.map, row.node, pooled), node=row.node)

    def place(self, id: str, dx: int = 0, dy: int = 0, width: int = 0, height: int = 0) -> None:
        row = self.row(id)
        if (row.dx, row.dy, row.width, row.height) != (dx, dy, width, height):
            self._append(NodePlaced(self.map, row.node, dx, dy, width, height), node=row.node)

    def note(self, id: str, text: str, seen: int | None) -> None:
        node, is_blank = self.row(id).node, not text.strip()
        version = self.state.notes.get(node, 0)
        _check_version(f"The note on {node}", version, seen)
        if version or not is_blank:
            body = PersonalText("" if is_blank else _lf(text))
            self._append(NoteSaved(self.map, node, is_blank), body)

    def ask(self, action: Ask) -> None:
        """Refuse to ask an agent for work that it would not be allowed to do."""
        if self._locks.run and action in ("seed", "organise", "explore", "tidy", "plan"):
            message = f"Run {self._locks.run} is active. Finish or cancel it first."
            raise Refused("run_active", message)
        if action == "plan":
            require_pool(self.map, pool_of(self.rows.values()))

    def asked(self, action: Ask, message: str, node: str | None, to: str | None) -> None:
        """Record the message in which the person asked an agent for work."""
        self.changes.append(Change(AgentAsked(self.map, action, message, node), None, None, to))
        if node and action == "explore":
            self.mark(node, "exploring")

    def end_explorations(self) -> None:
        for each in self.state.explorations:
            self._append(AskEnded(self.map, each.message))
            if self.rows[each.node].mark == "exploring":
                self.mark(each.node, "unexplored")

    def file(self, now: tuple[str, bool], project: str, archived: bool) -> None:
        if (project, archived) != now:
            self._append(MapFiled(self.map, project, archived))

    def undo(self, redo: bool, seen: int | None, change: int | None, restored: list[Row]) -> None:
        """`change` is the next one to undo or redo, and `restored` the rows that it puts back."""
        if change is None:
            verb = "redo" if redo else "undo"
            raise Refused(f"nothing_to_{verb}", f"Map {self.map} has no change to {verb}.")
        _check_version("The map", change, seen)
        for other in restored:
            now = self.rows.get(other.node)
            self._refuse_if_planned(
                "The decision pool", bool(now and now.pooled) != bool(other.pooled)
            )
            if other.removed and other.node in self.state.notes and not redo:
                raise Refused(
                    "has_note",
                    f"That would remove {other.node}, which has your note. Clear the note first.",
                )
        self._append(ChangeUndone(self.map, change, redo))

    def _refuse_agent(self, row: Row, verb: str, is_theirs: bool) -> None:
        if self._is_agent and is_theirs:
            raise Refused(
                "person_only", f"Only the person may {verb} {row.node}. Suggest it to them instead."
            )

    def _refuse_if_planned(self, what: str, is_touched: bool) -> None:
        if self._locks.planned and is_touched:
            raise Refused(
                "map_planned",
                f"{what} is what the map's plan rests on. The person can go back to exploring, on "
                "the plan's page or with `aura plan discard`.",
            )
