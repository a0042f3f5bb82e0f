"""A map as Markdown, and as JSON Canvas 1.0."""

from collections import defaultdict
from typing import Any

from msgspec import json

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


def _card(number: int, blocks: list[str], depth: int) -> dict[str, Any]:
    text = "\n\n".join(blocks)
    lines = len(text.encode()) // LINE_BYTES + text.count("\n") + 2
    return {
        "id": f"{number:016x}",
        "type": "text",
        "text": text,
        "x": depth * (CARD_WIDTH + COLUMN_GAP),
        "y": 0,
        "width": CARD_WIDTH,
        "height": min(CARD_HEIGHT_MAX, lines * LINE_HEIGHT),
    }


def as_canvas(map: Map) -> str:
    """Cards form a tree from left to right, with each parent level with its first child."""
    above = _card(1, [f"## {escaped(map.topic)}", *_frame(map)], 0)
    cards: dict[str | None, dict[str, Any]] = {None: above}
    free: defaultdict[int, int] = defaultdict(int)  # By depth: where the next card may start.
    edges, y = [], 0
    for number, node in enumerate(map.nodes, 2):
        blocks = [f"**{escaped(node.title)}**{' ◆' * node.pooled}"]
        blocks += [f"*{name}:* {escaped(text)}" for name, text in _parts(node)]
        blocks.append(f"{node.status} · from the {node.source}")
        card = _card(number, blocks, node.depth)
        card["color"] = _COLOURS[node.status]
        if above is not cards[node.parent]:
            y = max(free.values())
        card["y"], free[node.depth] = y, y + card["height"] + ROW_GAP
        above = cards[node.id] = card
        edges.append(
            {
                "id": f"{len(map.nodes) + number:016x}",
                "fromNode": cards[node.parent]["id"],
                "fromSide": "right",
                "fromEnd": "none",
                "toNode": card["id"],
                "toSide": "left",
                "toEnd": "arrow",
            }
            | ({"label": node.label} if node.label else {})
        )
    return json.format(json.encode({"nodes": [*cards.values()], "edges": edges})).decode() + "\n"
