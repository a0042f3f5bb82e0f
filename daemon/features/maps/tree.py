"""A map's nodes without their text, and how events change them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from aura.schema.errors import Refused
from aura.schema.events import Actor, Facts
from aura.schema.map_events import (
    MapCreated,
    MapFramed,
    NodeAdded,
    NodeMarked,
    NodeMoved,
    NodePlaced,
    NodePooled,
    NodeRemoved,
    NodeWritten,
)
from aura.schema.maps import Mark

# The frame (topic, goal and principle) is stored as a row with this id, so undo covers it too.
FRAME = ""


class Row(Struct, frozen=True, array_like=True, gc=False):
    node: str
    added: int  # Sequence numbers, like `text` and `pooled`. Siblings are in this order.
    text: int = 0
    parent: str | None = None
    mark: Mark = "unexplored"
    by_person: int = 0
    kept: int = 0  # The person added or reworded it, so no agent may remove it.
    pooled: int = 0
    dx: int = 0
    dy: int = 0
    width: int = 0
    height: int = 0
    removed: int = 1


def evolve(row: Row, facts: Facts, seq: int, actor: Actor) -> Row:
    match facts:
        case MapCreated() | MapFramed():
            return replace(row, text=seq, removed=0)
        case NodeAdded():
            own = int(facts.by_person)
            return Row(row.node, seq, seq, facts.parent, facts.mark, own, own, removed=0)
        case NodeWritten():
            return replace(row, text=seq, kept=int(row.kept or actor == "person"))
        case NodeMoved():
            return replace(row, parent=facts.parent)
        case NodeMarked():
            return replace(row, mark=facts.mark)
        case NodePooled():
            return replace(row, pooled=seq if facts.pooled else 0)
        case NodePlaced():
            return replace(row, dx=facts.dx, dy=facts.dy, width=facts.width, height=facts.height)
        case NodeRemoved():
            return replace(row, removed=1, pooled=0)
    return row


def difference(before: Row, after: Row) -> str:
    """Name the weightiest thing that a change did to a row."""
    if before.removed != after.removed:
        return "removed" if after.removed else "added"
    fields = ("text", "parent", "pooled", "mark")
    return next((name for name in fields if getattr(before, name) != getattr(after, name)), "place")


def in_order(rows: Iterable[Row]) -> list[tuple[Row, int]]:
    """Return the nodes with their depths, each parent before its children.

    A log that is imported into a map which was also edited here can leave a node without a way
    to a root. Such a node becomes a root.
    """
    live = [row for row in rows if not row.removed and row.node != FRAME]
    live.sort(key=lambda row: row.added, reverse=True)
    children: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in live:
        children[row.parent].append(row)
    found: dict[str, tuple[Row, int]] = {}
    waiting = [(row, 1) for row in children[None]]
    while len(found) < len(live):
        if not waiting:
            stray = next(row for row in reversed(live) if row.node not in found)
            waiting.append((replace(stray, parent=None), 1))
        row, depth = placed = waiting.pop()
        if row.node not in found:
            found[row.node] = placed
            if row.node in children:
                waiting += [(child, depth + 1) for child in children[row.node]]
    return list(found.values())


def pool_of(rows: Iterable[Row]) -> list[str]:
    pooled = (row for row in rows if row.pooled and not row.removed)
    return [row.node for row in sorted(pooled, key=lambda row: row.pooled)]


class Locks(NamedTuple):
    """What restricts changes to a map: whether it has a plan, and the id of its active run."""

    planned: bool = False
    run: str | None = None


def unknown_node(map: str, node: str) -> Refused:
    return Refused(
        "unknown_node",
        f"Map {map} has no node {node[:80]!r}. Read the map for its ids: aura_map_read, or "
        "`aura map show`.",
    )
