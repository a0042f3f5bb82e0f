"""Read an Ariadne plan of either version, and find all that is wrong with it."""

import re
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct, ValidationError, convert
from msgspec.structs import FieldInfo, fields

from aura.daemon.hosts.records import Record, array, obj, string
from aura.schema.maps import TITLE_CHARS_MAX
from aura.schema.plan_rules import EDGES_MAX, GAPS_MAX, SAFE_ID, plan_faults, tidy
from aura.schema.plans import STEPS_MAX, Edge, Gap, Graph, Plan, PlanFault, Step

S = TypeVar("S", bound=Struct)

GENERIC_CRITERION = "The step is done, and has left something that can be checked."

_CRITERIA_HEADING = re.compile(
    r"#*\s*(?:验收条件|验收标准|验收|(?:completion|acceptance) criteria)\s*[:：]?(.*)",
    re.IGNORECASE,
)
_LIST_ITEM = re.compile(r"(?:[-*]|\d+[.)])\s+(.*)")


@cache
def _fields(kind: type[Struct]) -> tuple[FieldInfo, ...]:
    return fields(kind)


def salvaged(raw: Any, kind: type[S], where: str, faults: list[PlanFault]) -> S:
    """Convert an object whose fields all have defaults, leaving out and reporting bad ones."""
    try:
        return convert(raw, kind)
    except ValidationError:
        if type(raw) is not dict:
            faults.append(PlanFault("bad_type", where, "It must be an object."))
    values = {}
    for field in _fields(kind):
        if (value := obj(raw).get(field.encode_name)) is not None:
            try:
                values[field.name] = convert(value, field.type)
            except ValidationError as error:
                faults.append(PlanFault("bad_type", where, f"`{field.encode_name}`: {error}."))
    return kind(**values)


def items_of(raw: Any, kind: type[S], where: str, most: int, faults: list[PlanFault]) -> list[S]:
    if type(raw) is not list:
        faults.append(PlanFault("bad_type", where, "It must be an array."))
    if len(items := array(raw)) > 4 * most:  # The rules refuse it by its size alone.
        return [kind()] * len(items)
    return [salvaged(item, kind, f"{where}[{n}]", faults) for n, item in enumerate(items)]


def is_version_1(raw: Record) -> bool:
    return "graph" not in raw and type(raw.get("items")) is list and raw.get("version") != 2


def _criteria_in(note: str) -> list[str]:
    found, is_inside = [], False
    for line in filter(None, map(str.strip, note.splitlines())):
        match = _CRITERIA_HEADING.fullmatch(line) or (is_inside and _LIST_ITEM.fullmatch(line))
        is_inside = bool(match)
        found += [match[1]] if match and match[1].strip() else []
    return found or [GENERIC_CRITERION]


def _chain(items: list[Any]) -> Graph:
    """A version 1 plan is a list of things to do."""
    steps = []
    for item in map(obj, items):
        id, todo, note = (string(item.get(name)).strip() for name in ("id", "nextStep", "note"))
        steps.append(
            Step(
                id=id if SAFE_ID.fullmatch(id) else None,
                title=string(item.get("title")),
                instruction=todo and f"{todo}\n\n{note}",
                source_node_ids=list(map(string, array(item.get("sourceNodeIds")))),
                completion_criteria=_criteria_in(note),
            )
        )
    steps = tidy(Plan(graph=Graph(nodes=steps))).graph.nodes
    ids = [step.id or "" for step in steps]
    edges = [Edge(source=a, to=b, condition="success") for a, b in zip(ids, ids[1:], strict=False)]
    return Graph(start_node_id=ids[0] if ids else "", nodes=steps, edges=edges)


def _bind_by_title(gap: Gap, pool: dict[str, str]) -> None:
    def key(title: str) -> str:
        return " ".join(title[: 2 * TITLE_CHARS_MAX].split()).lower()

    same = [id for id, title in pool.items() if key(title) == key(gap.title)]
    if gap.reason.strip() and not gap.source_node_ids and len(same) == 1:
        gap.source_node_ids = same


def read_plan(raw: Record, pool: dict[str, str]) -> tuple[Plan, list[PlanFault]]:
    """`pool` has the title of each pooled node."""
    faults: list[PlanFault] = []
    if (version := raw.get("version", 2)) not in (1, 2) or type(version) is bool:
        faults.append(PlanFault("bad_version", "finalPlan", "Its version must be 1 or 2."))
    gaps = items_of(raw.get("uncovered") or [], Gap, "uncovered", GAPS_MAX, faults)
    if is_version_1(raw):
        graph = _chain(raw["items"])
        for gap in gaps[:GAPS_MAX]:
            _bind_by_title(gap, pool)
    else:
        given = obj(raw.get("graph"))
        graph = Graph(
            start_node_id=string(given.get("startNodeId")),
            nodes=items_of(given.get("nodes"), Step, "graph.nodes", STEPS_MAX, faults),
            edges=items_of(given.get("edges"), Edge, "graph.edges", EDGES_MAX, faults),
        )
    plan = tidy(Plan(graph=graph, uncovered=gaps))
    return plan, faults + plan_faults(plan, list(pool))
