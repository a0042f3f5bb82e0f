"""A map as Markdown, and as JSON Canvas 1.0."""

from msgspec import UNSET, Struct, UnsetType, json

from aura.schema.maps import Map, Node
from aura.schema.markdown import escaped

CARD_WIDTH, COLUMN_GAP, ROW_GAP = 360, 120, 40
# Obsidian scrolls a card whose text does not fit, so a guess at the height is enough.
LINE_BYTES, LINE_HEIGHT, CARD_HEIGHT_MAX = 42, 26, 480

_COLOURS = {"unexplored": "5", "exploring": "5", "expanded": "4", "parked": "2", "selected": "6"}


def _parts(node: Node) -> list[tuple[str, str]]:
    return [*node.summary(), ("Personal note", node.note)] if node.note else node.summary()


def _frame(map: Map) -> list[str]:
    parts = (("Goal", map.goal), ("Organising principle", map.principle))
    return [f"**{name}:** {escaped(text)}" for name, text in parts if text]


def as_markdown(map: Map, project: str) -> str:
    titles = {node.id: escaped(node.title) for node in map.nodes}
    tree = []
    for node in map.nodes:
        indent = "  " * node.depth
        label = f" ({escaped(node.label)})" if node.label else ""
        tree.append(
            f"{indent[2:]}- **{titles[node.id]}**{' ◆' * node.pooled} · {node.status}{label}"
        )
        for name, text in _parts(node):
            tree[-1] += f"  \n{indent}*{name}:* {escaped(text, indent)}"
    pool = [f"{n}. {titles[id]}" for n, id in enumerate(map.pool, 1)]
    blocks = [
        f"# {escaped(map.topic)}",
        f"{map.phase.capitalize()} · {map.total} nodes · {len(pool)} in the decision pool",
        f"**Project:** {escaped(project)}",
        *_frame(map),
        *["## Directions", "\n".join(tree)] * bool(tree),
        *["## Decision pool", "\n".join(pool)] * bool(pool),
    ]
    return "\n\n".join(blocks) + "\n"


class _Card(Struct, tag="text", gc=False):
    id: str
    text: str
    x: int
    y: int
    width: int
    height: int
    color: str | UnsetType = UNSET


class _Arrow(Struct, rename="camel", gc=False):
    id: str
    from_node: str
    to_node: str
    label: str | UnsetType
    from_side: str = "right"
    to_side: str = "left"
    to_end: str = "arrow"


def _card(number: int, text: str, depth: int, y: int) -> _Card:
    lines = len(text.encode()) // LINE_BYTES + text.count("\n") + 2
    x, height = depth * (CARD_WIDTH + COLUMN_GAP), min(CARD_HEIGHT_MAX, lines * LINE_HEIGHT)
    return _Card(f"{number:016x}", text, x, y, CARD_WIDTH, height)


def as_canvas(map: Map) -> str:
    """Cards form a tree from left to right, with each parent level with its first child."""
    last = _card(1, "\n\n".join([f"## {escaped(map.topic)}", *_frame(map)]), 0, 0)
    cards: dict[str | None, _Card] = {None: last}
    arrows, bottom = [], 0
    for number, node in enumerate(map.nodes, 2):
        text = f"**{escaped(node.title)}**{' ◆' * node.pooled}\n\n"
        for name, part in _parts(node):
            text += f"*{name}:* {escaped(part)}\n\n"
        text += f"{node.status}, from the {node.source}"
        parent = cards[node.parent]
        y = parent.y if parent is last else bottom + ROW_GAP
        last = cards[node.id] = _card(number, text, node.depth, y)
        last.color, bottom = _COLOURS[node.status], max(bottom, y + last.height)
        id = f"{len(map.nodes) + number:016x}"
        arrows.append(_Arrow(id, parent.id, last.id, node.label or UNSET))
    return json.encode({"nodes": [*cards.values()], "edges": arrows}).decode()
