"""The rules for changing a map: who may do what, and the events that it comes to."""

from collections import Counter

from msgspec.structs import replace

from aura.daemon.features.maps import queries
from aura.daemon.features.maps.tables import other_rows
from aura.daemon.features.maps.tree import FRAME, Locks, Row, evolve, in_order
from aura.daemon.ledger.batch import Batch
from aura.schema.errors import Refused
from aura.schema.events import Body
from aura.schema.map_events import (
    ChangeUndone,
    FrameText,
    MapCreated,
    MapFacts,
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
from aura.schema.maps import EXPLORATION_CHILDREN_MAX, NODES_MAX, Mark, Named, NodeChange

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


class Editor:
    """Makes the changes of one batch to one map, and sees its own changes."""

    def __init__(self, batch: Batch, map: str, locks: Locks, conversation: str | None) -> None:
        self._batch, self._view = batch, batch.view
        self.map, self._locks, self._conversation = map, locks, conversation
        self._is_agent = batch.author.actor != "person"
        if self._is_agent and locks.run:
            raise Refused(
                "run_active",
                f"Run {locks.run} is active, so agents cannot change map {map}. Put what you "
                "found in your report; the person can make a node of it.",
            )
        stored = queries.rows_of(self._view, map)
        self._frame = stored.pop(FRAME, None)
        self._ever_added = len(stored)
        self.rows = {row.node: row for row, _ in in_order(stored.values())}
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
        event = self._batch.append(facts, body, conversation=self._conversation, earlier=earlier)
        if isinstance(event.body, NodeText):
            self._texts[event.seq] = event.body
        if node:
            self.rows[node] = evolve(self.rows.get(node, Row(node, 0)), event)

    def row(self, id: str) -> Row:
        if (row := self.rows.get(self._refs.get(id, id.strip().lower()))) is None:
            raise queries.unknown_node(self.map, id)
        return row

    def _load(self, rows: list[Row]) -> list[NodeText]:
        if missing := [row.text for row in rows if row.text not in self._texts]:
            self._texts |= queries.texts(self._view, missing, NodeText)
        return [self._texts.get(row.text, queries.NO_TEXT) for row in rows]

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
        old = queries.frame_of(self._view, self.map)
        new = self._batch.as_stored(reframed(old, topic, goal, rule), old)
        if new != replace(old, request=None):
            _check_version("The frame", self._frame.text, seen)
            self._spare_plan("The frame", self._is_agent)
            self._append(MapFramed(self.map), new, earlier=old)

    def change(self, change: NodeChange) -> str:
        """Add or change a node, and return its id. A title that its parent has is no new node."""
        is_root = change.parent in (None, "", "root") and change.parent not in self._refs
        parent = None if is_root else self.row(change.parent or "").node
        if change.id:
            id = self.row(change.id).node
            self._update(self.rows[id], change)
            if change.parent is not None:
                self._move(self.rows[id], parent)
        else:
            text = self._batch.as_stored(_reworded(NodeText(), change))
            if id := self._titles_under(parent).get(text.title.casefold(), ""):
                self.matched.append(Named(id, text.title))
                self._update(self.rows[id], replace(change, title=None))
            else:
                id = self._add(parent, text, change.status or "unexplored")
        if change.ref:
            self._refs[change.ref] = id
        return id

    def add_apart(self, change: NodeChange, source: str) -> str:
        """Add a node unless its parent has one with the same words. No other is overwritten."""
        text = self._batch.as_stored(_reworded(NodeText(), change))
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
        new = self._batch.as_stored(_reworded(old, change), old)
        if new != replace(old, request=None):
            _check_version(f"Node {row.node}", row.text, change.version)
            self._spare_plan(f"Node {row.node}", self._is_agent and bool(row.pooled))
            if new.title != old.title:
                self._spare_persons(row, "retitle", bool(row.by_person or row.pooled))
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
        noted = queries.noted(self._view, self.map) if ids else {}
        for id in dict.fromkeys(self.row(id).node for id in ids):
            row = self.rows[id]
            # One answer for every cause, so that it does not tell which nodes have notes.
            self._spare_persons(row, "remove", bool(row.kept or row.pooled or id in noted))
            self._spare_plan(f"Node {id}", bool(row.pooled))
            for child in [child for child in self.rows.values() if child.parent == id]:
                self._move(child, row.parent)
            self._append(NodeRemoved(self.map, id))
            del self.rows[id]
        self._titles.clear()

    def finish(self) -> None:
        """Hold an agent's additions to the size of a small exploration."""
        if not (self._is_agent and self._added):
            return
        room = {each.node: each.left for each in queries.explorations(self._view, self.map)}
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
                self._spare_plan("The decision pool", True)
                self._append(NodePooled(self.map, row.node, pooled), node=row.node)

    def place(self, id: str, dx: int = 0, dy: int = 0, width: int = 0, height: int = 0) -> None:
        row = self.row(id)
        if (row.dx, row.dy, row.width, row.height) != (dx, dy, width, height):
            self._append(NodePlaced(self.map, row.node, dx, dy, width, height), node=row.node)

    def note(self, id: str, text: str, seen: int | None) -> None:
        node, is_blank = self.row(id).node, not text.strip()
        version = queries.noted(self._view, self.map).get(node, 0)
        _check_version(f"The note on {node}", version, seen)
        if version or not is_blank:
            body = PersonalText("" if is_blank else _lf(text))
            self._batch.append(NoteSaved(self.map, node, is_blank), body, audience="personal")

    def undo(self, redo: bool, seen: int | None) -> None:
        if (change := queries.next_change(self._view, self.map, redo=redo)) is None:
            verb = "redo" if redo else "undo"
            raise Refused(f"nothing_to_{verb}", f"Map {self.map} has no change to {verb}.")
        _check_version("The map", change, seen)
        noted = queries.noted(self._view, self.map)
        for other in other_rows(self._view.db, self.map, change, redo):
            now = self.rows.get(other.node)
            self._spare_plan("The decision pool", bool(now and now.pooled) != bool(other.pooled))
            if other.removed and other.node in noted and not redo:
                raise Refused(
                    "has_note",
                    f"That would remove {other.node}, which has your note. Clear the note first.",
                )
        self._append(ChangeUndone(self.map, change, redo))

    def _spare_persons(self, row: Row, verb: str, is_theirs: bool) -> None:
        if self._is_agent and is_theirs:
            raise Refused(
                "person_only", f"Only the person may {verb} {row.node}. Suggest it to them instead."
            )

    def _spare_plan(self, what: str, is_touched: bool) -> None:
        if self._locks.planned and is_touched:
            raise Refused(
                "map_planned",
                f"{what} is what the map's plan rests on. The person can go back to exploring, on "
                "the plan's page or with `aura plan discard`.",
            )
