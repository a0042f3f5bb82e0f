"""Reading a map: its rows from the projection, and its text from the events."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec import json

from aura.daemon.features.maps.rules import MapState
from aura.daemon.features.maps.runs.tables import active_run, plan_of
from aura.daemon.features.maps.tables import ROW, other_rows, row_of
from aura.daemon.features.maps.tree import (
    FRAME,
    Locks,
    Row,
    difference,
    in_order,
    pool_of,
    unknown_node,
)
from aura.daemon.ledger.codec import decompress_all
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Body
from aura.schema.map_events import FrameText, NodeText, PersonalText
from aura.schema.maps import ERASED, EXPLORATION_CHILDREN_MAX, Exploration, Map, Node

B = TypeVar("B", bound=Body)

NO_TEXT = NodeText(ERASED)
NO_FRAME = FrameText(ERASED)


class Head(NamedTuple):
    id: str
    conversation: str | None
    project: str
    archived: bool
    changed_ms: int


def heads(view: View, where: str = "1", *values: object) -> list[Head]:
    """Return maps, with the one that changed last first and archived ones last."""
    rows = view.db.execute(
        f"""SELECT id, conversation, project, archived, changed_ms FROM maps WHERE {where}
        ORDER BY archived, changed DESC""",
        values,
    )
    return [Head(id, talk, project, bool(gone), ms) for id, talk, project, gone, ms in rows]


def head_of(view: View, map: str | None, conversation: str | None = None) -> Head:
    """Find a map by its id. Without one, take the conversation's, or else the latest."""
    if map:
        found = heads(view, "id = ?", map.strip().lower())
    else:
        found = heads(view, "conversation = ? AND NOT archived", conversation) or heads(view)
    if not found:
        cause = f"No map has the id {map[:80]!r} here" if map else "There is no map here yet"
        raise Refused("not_found", f"{cause}. See `aura map list`, or begin one: `aura map new`.")
    return found[0]


def rows_of(view: View, map: str) -> dict[str, Row]:
    """Return every row, those of the frame and of removed nodes included."""
    sql = f"SELECT json_group_array(json_array({ROW})) FROM map_nodes WHERE map = ?"
    (found,) = view.db.execute(sql, [map]).fetchone()  # Quicker than one row after another.
    return {row.node: row for row in json.decode(found, type=list[Row])}


def texts(view: View, seqs: Iterable[int], kind: type[B]) -> dict[int, B]:
    """Return the bodies that are not erased. Skipping their headers keeps large maps fast."""
    assert view.personal or kind is not PersonalText
    rows = view.db.execute(
        "SELECT seq, data FROM json_each(?) CROSS JOIN bodies ON seq = value WHERE data NOT NULL",
        [json.encode(list(seqs)).decode()],
    ).fetchall()
    decode = json.Decoder(kind).decode
    bodies = decompress_all([data for _, data in rows])
    try:
        return {seq: decode(body or b"") for (seq, _), body in zip(rows, bodies, strict=True)}
    except ValueError as error:
        message = f"A map's text cannot be read ({error}). Run `aura verify`."
        raise Refused("ledger_damaged", message) from error


def frame_of(view: View, map: str) -> FrameText:
    seq = row_of(view.db, map, FRAME).text
    return texts(view, [seq], FrameText).get(seq, NO_FRAME)


def nodes_of(view: View, placed: list[tuple[Row, int]], planned: bool = False) -> list[Node]:
    """Return rows as nodes with their text. Personal notes are added only by `add_notes`."""
    found = texts(view, (row.text for row, _ in placed), NodeText)
    return [
        Node(
            row.node,
            row.parent,
            depth,
            (text := found.get(row.text, NO_TEXT)).title,
            "selected" if planned and row.pooled else row.mark,
            "person" if row.by_person else "agent",
            row.text,
            text.understanding,
            text.open_questions,
            text.next_step,
            text.label,
            bool(row.pooled),
            row.dx,
            row.dy,
            row.width,
            row.height,
        )
        for row, depth in placed
    ]


def nodes_named(view: View, map: str, ids: Iterable[str]) -> list[Node]:
    """Return these nodes, even if they have since been removed. Their depth is left at 0."""
    return nodes_of(view, [(row_of(view.db, map, id), 0) for id in ids])


def noted(view: View, map: str) -> dict[str, int]:
    """Return the version of each personal note, by node."""
    return dict(view.db.execute("SELECT node, seq FROM map_notes WHERE map = ?", [map]))


def add_notes(view: View, map: str, nodes: list[Node]) -> None:
    if not view.personal:
        return
    versions = noted(view, map)
    found = texts(view, versions.values(), PersonalText)
    for node in nodes:
        if version := versions.get(node.id):
            node.note, node.note_version = found.get(version, PersonalText()).text, version


def explorations(view: View, map: str) -> list[Exploration]:
    """Return the open explorations. An answered one ends when the person next types."""
    rows = view.db.execute(
        """SELECT node, message, x.added FROM map_explorations x JOIN map_nodes USING (map, node)
        WHERE map = ? AND NOT removed AND NOT EXISTS (
            SELECT 1 FROM events WHERE type = 'session.entry' AND seq > served
            AND json_extract(facts, '$.typed'))""",
        [map],
    )
    return [Exploration(node, id, EXPLORATION_CHILDREN_MAX - added) for node, id, added in rows]


def next_change(view: View, map: str, *, redo: bool) -> int | None:
    end = "min" if redo else "max"
    sql = f"SELECT {end}(batch) FROM map_changes WHERE map = ? AND undone = ?"
    batch: int | None = view.db.execute(sql, (map, redo)).fetchone()[0]
    return batch


def described(view: View, map: str, change: int, *, redo: bool) -> tuple[str, str, int]:
    """Return what a change did to its main node, that node's title, and how many others too."""
    pairs = [
        (row, row_of(view.db, map, row.node)) for row in other_rows(view.db, map, change, redo)
    ]
    done = [
        (difference(*(pair[::-1] if redo else pair)), max(pair, key=lambda row: row.text))
        for pair in pairs
    ]
    what, row = min(done, key=lambda each: (each[0] not in ("added", "removed"), each[1].added))
    is_frame = row.node == FRAME
    title = frame_of(view, map).topic if is_frame else nodes_of(view, [(row, 0)])[0].title
    return what, title, sum(each == what for each, _ in done) - 1


def map_of(view: View, map: str | None, conversation: str | None = None) -> Map:
    """Return a map without personal notes."""
    head = head_of(view, map, conversation)
    planned, run = locks_of(view, head.id)
    rows, frame = rows_of(view, head.id), frame_of(view, head.id)
    nodes = nodes_of(view, in_order(rows.values()), planned)
    return Map(
        id=head.id,
        topic=frame.topic,
        goal=frame.goal,
        principle=frame.principle,
        version=rows[FRAME].text,
        phase="executing" if planned else "exploring",
        project=head.project,
        archived=head.archived,
        conversation=head.conversation,
        nodes=nodes,
        pool=pool_of(rows.values()),
        total=len(nodes),
        explorations=explorations(view, head.id),
        run=run,
        undo=next_change(view, head.id, redo=False),
        redo=next_change(view, head.id, redo=True),
    )


def narrowed(map: Map, top: str | None, query: str) -> Map:
    """Keep one node and those under it, and of those the ones that hold the query."""
    if top:
        under = {top}
        for node in map.nodes:
            under.update([node.id] * (node.parent in under))
        map.nodes = [node for node in map.nodes if node.id in under]
        if not map.nodes:
            raise unknown_node(map.id, top)
    if wanted := query.strip().casefold():
        map.nodes = [node for node in map.nodes if wanted in _words(node).casefold()]
    return map


def _words(node: Node) -> str:
    return (
        f"{node.title}\n{node.understanding}\n{node.open_questions}\n{node.next_step}\n{node.note}"
    )


def locks_of(view: View, map: str) -> Locks:
    run = active_run(view.db, map)
    return Locks(plan_of(view.db, map) is not None, run.id if run else None)


def frames(view: View) -> dict[str, FrameText]:
    seqs = dict(
        view.db.execute(
            "SELECT id, text FROM maps CROSS JOIN map_nodes ON map = id AND node = ?", [FRAME]
        )
    )
    found = texts(view, seqs.values(), FrameText)
    return {map: found.get(seq, NO_FRAME) for map, seq in seqs.items()}


def state_of(view: View, map: str) -> MapState:
    known = (rows_of(view, map), frame_of(view, map), locks_of(view, map), noted(view, map))
    return MapState(map, *known, explorations(view, map), lambda seqs: texts(view, seqs, NodeText))
