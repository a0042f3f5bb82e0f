"""Where a plan's nodes and edges go: in layers from top to bottom, with lanes for long edges."""

from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from aura.schema.plans import Edge, Graph

WIDTH, HEIGHT, LANE_WIDTH = 168, 52, 28
ACROSS_GAP, DOWN_GAP, MARGIN = 16, 44, 6

# A step's id, or the number of an edge that passes through the layer.
_Slot = str | int


class Line(NamedTuple):
    edges: list[Edge]  # Those between one pair of nodes share a line.
    path: str
    x: float  # Of its label.
    y: float


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: dict[str, tuple[int, int]]  # In reading order.
    lines: list[Line]


def _layers_of(graph: Graph) -> dict[str, int]:
    before: dict[str, list[str]] = {step.id or "": [] for step in graph.nodes}
    for edge in graph.edges:
        before[edge.to].append(edge.source)
    layer: dict[str, int] = {}
    for id in TopologicalSorter(before).static_order():
        layer[id] = max((layer[each] + 1 for each in before[id]), default=0)
    return layer


def _centres(above: list[dict[_Slot, list[_Slot]]]) -> list[dict[_Slot, float]]:
    """Put each slot as near to the middle of those that lead to it as its neighbours allow."""
    rows: list[dict[_Slot, float]] = []
    for slots in above:
        wanted = {
            slot: fmean(rows[-1][each] for each in sources) if sources else 0.0
            for slot, sources in slots.items()
        }
        row: dict[_Slot, float] = {}
        free = float("-inf")
        for slot in sorted(wanted, key=wanted.__getitem__):
            half = ((WIDTH if isinstance(slot, str) else LANE_WIDTH) + ACROSS_GAP) / 2
            row[slot] = max(wanted[slot], free + half)
            free = row[slot] + half
        shift = fmean(wanted.values()) - fmean(row.values())
        rows.append({slot: x + shift for slot, x in row.items()})
    return rows


def _top(layer: int) -> int:
    return MARGIN + layer * (HEIGHT + DOWN_GAP)


def _line(edges: list[Edge], xs: list[float], layer: int) -> Line:
    parts = [f"M{xs[0]:.0f} {_top(layer) + HEIGHT}"]
    for n, (x, to) in enumerate(pairwise(xs), layer + 1):
        middle = _top(n) - DOWN_GAP // 2
        parts.append(f"C{x:.0f} {middle} {to:.0f} {middle} {to:.0f} {_top(n)}")
        parts += [f"v{HEIGHT}"] * (n < layer + len(xs) - 1)
    return Line(edges, "".join(parts), (xs[0] + 3 * xs[1]) / 4, _top(layer + 1) - DOWN_GAP / 2)


def draw(graph: Graph) -> Drawing:
    layer = _layers_of(graph)
    bundles: defaultdict[tuple[str, str], list[Edge]] = defaultdict(list)
    for edge in sorted(graph.edges, key=lambda edge: edge.condition == "failure"):
        bundles[edge.source, edge.to].append(edge)
    above: list[dict[_Slot, list[_Slot]]] = [{} for _ in range(max(layer.values()) + 1)]
    above[0][graph.start_node_id] = []
    chains: list[list[_Slot]] = []
    for number, (source, to) in enumerate(bundles):
        chains.append([source, *[number] * (layer[to] - layer[source] - 1), to])
        for n, (upper, lower) in enumerate(pairwise(chains[-1]), layer[source] + 1):
            above[n].setdefault(lower, []).append(upper)
    rows = _centres(above)
    xs = [x for row in rows for x in row.values()]
    left = min(xs) - WIDTH / 2 - MARGIN
    boxes = {
        slot: (round(x - left - WIDTH / 2), _top(n))
        for n, row in enumerate(rows)
        for slot, x in row.items()
        if isinstance(slot, str)
    }
    lines = [
        _line(edges, [rows[n][slot] - left for n, slot in enumerate(chain, first)], first)
        for ((source, _), edges), chain in zip(bundles.items(), chains, strict=True)
        for first in [layer[source]]
    ]
    width = round(max(xs) - left + WIDTH / 2 + MARGIN)
    return Drawing(width, _top(len(rows) - 1) + HEIGHT + MARGIN, boxes, lines)
