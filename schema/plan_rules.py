"""What makes a plan valid, for plans that are written here and for Ariadne's."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import cast, get_args

from msgspec.structs import replace

from aura.schema.errors import Refused
from aura.schema.fences import visible
from aura.schema.maps import NODES_MAX, TITLE_CHARS_MAX
from aura.schema.plans import (
    STEPS_MAX,
    Condition,
    Edge,
    Gap,
    Graph,
    Link,
    Plan,
    PlanFault,
    Shape,
    Step,
    StepKind,
)

INSTRUCTION_CHARS_MAX = 6000
ENTRY_CHARS_MAX = 1000
ENTRIES_MAX = 20
ROUTE_KEY_CHARS_MAX = 80
EDGES_MAX = 500
GAPS_MAX = NODES_MAX

SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")

Faults = Iterator[PlanFault]

# The fewest and the most edges of each condition that may leave a node.
_ALLOWED = {
    "task": {"success": (0, 1), "failure": (0, 1), "route": (0, 0)},
    "decision": {"success": (0, 0), "failure": (0, 1), "route": (2, EDGES_MAX)},
    "checkpoint": {"success": (0, 1), "failure": (0, 0), "route": (0, 0)},
}


def _ids(items: Sequence[Step | Edge | Gap], prefix: str) -> Iterator[str]:
    taken, number = {item.id for item in items}, 0
    for position, item in enumerate(items, 1):
        if item.id is None:
            number = max(number + 1, position)
            while f"{prefix}-{number}" in taken:
                number += 1
        yield f"{prefix}-{number}" if item.id is None else item.id


def _paragraph(text: str) -> str:
    return visible(text.replace("\r\n", "\n").strip())


def _line(text: str) -> str:
    return visible(" ".join(text.split()))


def _entries(texts: list[str]) -> list[str]:
    return list(filter(None, map(_paragraph, texts)))


def tidy_step(step: Step, id: str | None) -> Step:
    return Step(
        id=id,
        kind=step.kind,
        title=_line(step.title),
        instruction=_paragraph(step.instruction),
        source_node_ids=list(dict.fromkeys(step.source_node_ids)),
        required_inputs=_entries(step.required_inputs),
        expected_outputs=_entries(step.expected_outputs),
        completion_criteria=_entries(step.completion_criteria),
    )


def tidy(plan: Plan) -> Plan:
    """Trim text, spell out what is invisible, drop blank entries and supply missing ids."""
    steps, edges, gaps = plan.graph.nodes, plan.graph.edges, plan.uncovered
    graph = Graph(
        start_node_id=plan.graph.start_node_id,
        nodes=list(map(tidy_step, steps, _ids(steps, "exec-node"))),
        edges=[
            replace(
                e, id=id, route_key=e.route_key and _paragraph(e.route_key), label=_line(e.label)
            )
            for e, id in zip(edges, _ids(edges, "exec-edge"), strict=True)
        ],
    )
    uncovered = [
        replace(gap, id=id, title=_line(gap.title), reason=_paragraph(gap.reason))
        for gap, id in zip(gaps, _ids(gaps, "gap"), strict=True)
    ]
    return Plan(graph=graph, uncovered=uncovered)


def named(noun: str, id: object) -> str:
    return f"{noun} {str(id)[:80]!r}"


def text_faults(where: str, name: str, text: str, limit: int, required: bool = False) -> Faults:
    if required and not text:
        yield PlanFault(f"missing_{name}", where, f"It has no {name}. Give one.")
    if len(text) > limit:
        message = f"Its {name} has {len(text):,} characters. Shorten it to {limit:,}."
        yield PlanFault("too_long", where, message)


def list_faults(where: str, name: str, texts: list[str], limit: int = ENTRY_CHARS_MAX) -> Faults:
    if len(texts) > ENTRIES_MAX:
        message = f"Its {name} has {len(texts):,} entries. Keep at most {ENTRIES_MAX}."
        yield PlanFault("too_long", where, message)
    yield from text_faults(where, f"longest entry of {name}", max(["", *texts], key=len), limit)


def step_faults(step: Step) -> Faults:
    where = named("node", step.id)
    if step.kind not in _ALLOWED:
        message = f"{step.kind[:80]!r} is not a kind. Use task, decision or checkpoint."
        yield PlanFault("bad_kind", where, message)
    yield from text_faults(where, "title", step.title, TITLE_CHARS_MAX, True)
    yield from text_faults(where, "instruction", step.instruction, INSTRUCTION_CHARS_MAX, True)
    if not step.completion_criteria:
        yield PlanFault("missing_criteria", where, "Give at least one of completionCriteria.")
    yield from list_faults(where, "completionCriteria", step.completion_criteria)
    yield from list_faults(where, "requiredInputs", step.required_inputs)
    yield from list_faults(where, "expectedOutputs", step.expected_outputs)


def _id_faults(noun: str, items: Sequence[Step | Edge]) -> Faults:
    for id, uses in Counter(item.id or "" for item in items).items():
        if not SAFE_ID.fullmatch(id):
            message = "An id is 1 to 80 letters, digits, - or _, and starts with a letter or digit."
            yield PlanFault("bad_id", named(noun, id), message)
        if uses > 1:
            yield PlanFault("duplicate_id", named(noun, id), f"{uses} {noun}s share this id.")


def _edge_faults(edge: Edge, ids: Collection[str | None]) -> Faults:
    where, key = named("edge", edge.id), edge.route_key
    for name, end in (("from", edge.source), ("to", edge.to)):
        if end not in ids:
            yield PlanFault("unknown_endpoint", where, f"`{name}` is {end[:80]!r}, not a node.")
    if edge.source == edge.to and edge.to in ids:
        yield PlanFault("self_loop", where, "It leads back to its own node. Remove it.")
    if edge.condition not in get_args(Condition):
        message = f"{edge.condition[:80]!r} is not a condition. Use success, failure or route."
        yield PlanFault("bad_condition", where, message)
    elif edge.condition != "route" and key is not None:
        yield PlanFault("bad_route_key", where, "Only a route has a routeKey. Remove it.")
    elif edge.condition == "route" and not 0 < len(key or "") <= ROUTE_KEY_CHARS_MAX:
        message = f"A route needs a routeKey of 1 to {ROUTE_KEY_CHARS_MAX} characters."
        yield PlanFault("bad_route_key", where, message)
    yield from text_faults(where, "label", edge.label, TITLE_CHARS_MAX)


def _branching_faults(step: Step, leaving: list[Edge]) -> Faults:
    where = named("node", step.id)
    for condition, (fewest, most) in _ALLOWED.get(step.kind, {}).items():
        count = sum(edge.condition == condition for edge in leaving)
        if not fewest <= count <= most:
            rule = f"needs at least {fewest}" if count < fewest else f"may have {most or 'none'}"
            message = f"It has {count} {condition} edge{'s' * (count != 1)}; a {step.kind} {rule}."
            yield PlanFault("bad_edges", where, message)
    keys = Counter(edge.route_key for edge in leaving if edge.condition == "route")
    for key in (key for key, uses in keys.items() if key and uses > 1):
        yield PlanFault("duplicate_route", where, f"Several routes have the key {key[:80]!r}.")


def _path_faults(graph: Graph) -> Faults:
    ids = [step.id or "" for step in graph.nodes]
    after: dict[str, list[str]] = {id: [] for id in ids}
    for edge in graph.edges:
        if edge.source in after and edge.to in after and edge.source != edge.to:
            after[edge.source].append(edge.to)
    if graph.start_node_id in after:
        reached = [graph.start_node_id]
        for id in reached:
            reached += [to for to in dict.fromkeys(after[id]) if to not in reached]
        for id in (id for id in after if id not in reached):
            yield PlanFault("unreachable", named("node", id), "No path leads here from the start.")
    else:
        message = f"startNodeId is {graph.start_node_id[:80]!r}, which is not a node."
        yield PlanFault("unknown_start", "graph", message)
    while True:
        try:
            return TopologicalSorter(after).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
        loop = " → ".join(id[:80] for id in cycle)
        yield PlanFault("cycle", "graph", f"The edges go round: {loop}. Remove one of them.")
        after[cycle[-2]] = [to for to in after[cycle[-2]] if to != cycle[-1]]


def _coverage_faults(plan: Plan, pool: Collection[str]) -> Faults:
    covered: set[str] = set()
    citing: list[Step | Gap] = [*plan.graph.nodes, *plan.uncovered]
    for each in citing:
        where = named("gap" if isinstance(each, Gap) else "node", each.id)
        for id in (id for id in each.source_node_ids if id not in pool):
            yield PlanFault("unknown_source", where, f"{id[:80]!r} is not in the decision pool.")
        if isinstance(each, Gap):
            yield from text_faults(where, "title", each.title, TITLE_CHARS_MAX, True)
            yield from text_faults(where, "reason", each.reason, ENTRY_CHARS_MAX)
        if isinstance(each, Step) or each.reason:
            covered.update(each.source_node_ids)
    for id in (id for id in pool if id not in covered):
        message = "Cite it in a node's sourceNodeIds, or in a gap that gives a reason."
        yield PlanFault("uncovered", named("pooled direction", id), message)


def plan_faults(plan: Plan, pool: Sequence[str]) -> list[PlanFault]:
    """Return every fault of a tidy plan."""
    graph, faults = plan.graph, []
    sizes = (
        ("nodes", len(graph.nodes), 1, STEPS_MAX),
        ("edges", len(graph.edges), 0, EDGES_MAX),
        ("gaps", len(plan.uncovered), 0, GAPS_MAX),
    )
    for name, count, fewest, most in sizes:
        if not fewest <= count <= most:
            message = f"It has {count:,} {name}. A plan has {fewest} to {most:,}."
            faults.append(PlanFault("bad_size", "graph", message))
    if any(count > 4 * most for _, count, _, most in sizes):  # Too large to be worth a list.
        return faults
    ids = {step.id for step in graph.nodes}
    faults += [*_id_faults("node", graph.nodes), *_id_faults("edge", graph.edges)]
    for step in graph.nodes:
        faults += step_faults(step)
        faults += _branching_faults(step, [e for e in graph.edges if e.source == step.id])
    for edge in graph.edges:
        faults += _edge_faults(edge, ids)
    return [*faults, *_path_faults(graph), *_coverage_faults(plan, dict.fromkeys(pool))]


def refuse_faults(faults: Sequence[PlanFault]) -> None:
    if faults:
        count = f"{len(faults)} fault{'s' * (len(faults) > 1)}"
        listed = "".join(f"\n- {fault}" for fault in faults)
        raise Refused("bad_plan", f"The plan has {count}. Nothing was saved. Correct:{listed}")


def shape_of(graph: Graph) -> Shape:
    """The graph must be valid."""
    place = {step.id: n for n, step in enumerate(graph.nodes)}
    return Shape(
        place[graph.start_node_id],
        tuple(cast(StepKind, step.kind) for step in graph.nodes),
        tuple(
            Link(place[e.source], place[e.to], cast(Condition, e.condition)) for e in graph.edges
        ),
    )
