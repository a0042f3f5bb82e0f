"""Read one `brainstorm/map` snapshot. What Ariadne repairs silently is repaired and reported."""

import re
from typing import Any, cast, get_args

from msgspec import Struct

from aura.daemon.hosts.dsh.ariadne.plan import is_version_1, read_plan
from aura.daemon.hosts.dsh.ariadne.run import StoredRun, legacy_run, read_run
from aura.daemon.hosts.records import Record, Report, array, obj, objects, string
from aura.schema.map_events import FrameText, NodeText
from aura.schema.maps import NODES_MAX, OFFSET_PIXELS_MAX, TITLE_CHARS_MAX, Mark
from aura.schema.plan_rules import named
from aura.schema.plans import Plan, PlanFault

ARIADNE_NODES_MAX = 200
ID_CHARS_MAX = 80

_HEADINGS = ("## 当前理解", "## 待解决", "## 下一步")
_HEADING = re.compile(rf"^[ \t]*({'|'.join(_HEADINGS)})[ \t\r]*$", re.MULTILINE)


class Idea(Struct):
    text: NodeText
    mark: Mark
    by_person: bool
    note: str  # Personal.
    is_selected: bool
    parent: str | None = None
    place: tuple[int, int, int, int] = (0, 0, 0, 0)


class Snapshot(Struct):
    frame: FrameText
    project: str = ""
    ideas: dict[str, Idea] = {}  # Each parent before its children.
    pool: list[str] = []
    plan: Plan | None = None
    is_version_1: bool = False  # Of the plan.
    run: StoredRun | None = None
    is_sound: bool = True  # False if it has a plan or a run that cannot be used.


def _sections(note: str) -> list[str]:
    """Return understanding, open questions and next step. A repeated heading adds to its part."""
    first, *rest = _HEADING.split(note)
    parts = dict(zip(_HEADINGS, ([first.strip()], [], []), strict=True))
    for heading, text in zip(rest[::2], rest[1::2], strict=True):
        parts[heading].append(text.strip())
    return ["\n\n".join(filter(None, texts)) for texts in parts.values()]


def _ideas(raw: Record, report: Report) -> dict[str, Idea]:
    nodes, ideas = array(raw.get("nodes")), dict[str, Idea]()
    if len(nodes) > ARIADNE_NODES_MAX:
        message = f"The map has {len(nodes):,} nodes, and Ariadne allows {ARIADNE_NODES_MAX}."
        report("error", "map_too_large", message)
    for node in map(obj, nodes[:NODES_MAX]):
        id, title = string(node.get("id")), " ".join(string(node.get("title")).split())
        status, note = node.get("status"), string(node.get("userNote"))
        if id in ideas:
            report("error", "map_duplicate_node", f"The map has {named('node', id)} twice.")
        elif not (0 < len(id) <= ID_CHARS_MAX and 0 < len(title) <= TITLE_CHARS_MAX):
            report("warning", "map_bad_node", f"The {named('node', id)} has a bad id or title.")
        else:
            mark = "expanded" if status == "selected" else status
            if mark not in get_args(Mark):
                report("warning", "map_bad_status", f"The {named('node', id)} has a bad status.")
                mark = "unexplored"
            ideas[id] = Idea(
                NodeText(title, *_sections(string(node.get("note")))),
                cast(Mark, mark),
                node.get("source") == "user",
                note if note.strip() else "",
                status == "selected",
            )
        if "depth" in node and raw.get("version") == 2:
            report("error", "map_stored_depth", "A version 2 map must not store `depth`.")
    return ideas


def _link(ideas: dict[str, Idea], link: Record, is_old: bool, report: Report) -> None:
    parent, child = string(link.get("from")), string(link.get("to"))
    what = f"The link from {parent[:80]!r} to {child[:80]!r}"
    above: str | None = parent
    while above in ideas and above != child:
        above = ideas[above].parent
    if link.get("kind") != "parent":
        message = f"{what} is not a parent link, and a map has no others."
        report("warning" if is_old else "error", "map_related_link", message)
    elif parent not in ideas or child not in ideas:
        report("error", "map_dangling_link", f"{what} names a node that the map does not have.")
    elif ideas[child].parent not in (None, parent):
        report("error", "map_second_parent", f"{what} gives that node a second parent.")
    elif above == child:
        report("error", "map_cycle", f"{what} closes a cycle.")
    else:
        ideas[child].parent, ideas[child].text.label = parent, string(link.get("label")).strip()


def _parents_first(ideas: dict[str, Idea]) -> dict[str, Idea]:
    children: dict[str | None, list[str]] = {}
    for id, idea in ideas.items():
        children.setdefault(idea.parent, []).append(id)
    order = children.get(None, [])
    for id in order:
        order += children.get(id, ())
    return {id: ideas[id] for id in order}


def _pixels(value: Any, low: int, high: int) -> int:
    return max(low, min(high, round(value))) if type(value) in (int, float) else 0


def _place(ideas: dict[str, Idea], layout: Record) -> None:
    offsets, sizes = obj(layout.get("offsets")), obj(layout.get("sizes"))
    for id in ideas.keys() & {*offsets, *sizes}:
        offset, size, far = obj(offsets.get(id)), obj(sizes.get(id)), OFFSET_PIXELS_MAX
        ideas[id].place = (
            _pixels(offset.get("dx"), -far, far),
            _pixels(offset.get("dy"), -far, far),
            _pixels(size.get("w"), 160, 360),
            _pixels(size.get("h"), 64, 240),
        )


def _holds(faults: list[PlanFault], report: Report, subject: str, is_error: bool = True) -> bool:
    """Ariadne cuts long text when it reads it, and Aura keeps it, so its length is no fault."""
    faults = [fault for fault in faults if fault.code != "too_long"]
    for fault in faults:
        code = fault.code if fault.code.startswith("skipped_") else f"{subject}_{fault.code}"
        report("error" if is_error else "warning", code, f"In the map's {subject}, {fault}")
    return not faults


def _execution(snapshot: Snapshot, raw: Record, report: Report) -> None:
    stored, run = obj(raw.get("finalPlan")), raw.get("executionRun")
    if raw.get("phase") != "executing" or raw.get("finalPlan") is None:
        if raw.get("phase") == "executing" or stored or run is not None:
            report("warning", "map_bad_phase", "The map's phase does not fit its plan and run.")
        return
    snapshot.is_version_1 = is_version_1(stored)
    plan, faults = read_plan(stored, {id: snapshot.ideas[id].text.title for id in snapshot.pool})
    if not _holds(faults, report, "plan", not snapshot.is_version_1):
        snapshot.is_sound = snapshot.is_version_1
        return
    snapshot.plan = plan
    if run is not None:
        found, faults = read_run(obj(run), plan, stored.get("generatedAt"))
        snapshot.is_sound = _holds(faults, report, "run")
        snapshot.run = found if snapshot.is_sound else None
    elif snapshot.is_version_1:
        snapshot.run = legacy_run(stored["items"], plan)


def read_snapshot(raw: Record, report: Report) -> Snapshot | None:
    topic, frame = " ".join(string(raw.get("topic")).split()), obj(raw.get("frame"))
    if not 0 < len(topic) <= TITLE_CHARS_MAX:
        message = f"The map needs a topic of 1 to {TITLE_CHARS_MAX} characters."
        report("error", "map_bad_topic", message)
        return None
    ideas = _ideas(raw, report)
    for link in objects(raw.get("links"))[: 4 * NODES_MAX]:
        _link(ideas, link, raw.get("version") != 2, report)
    _place(ideas, obj(raw.get("layout")))
    chosen = dict.fromkeys(map(string, array(raw.get("selectedIds"))))
    if chosen.keys() - ideas.keys():
        report("warning", "map_unknown_pooled", "The pool names a node that the map does not have.")
    aims = (string(frame.get(name)).strip() for name in ("goal", "organizingPrinciple"))
    pool = [id for id in chosen if id in ideas]
    snapshot = Snapshot(
        FrameText(topic, *aims), string(raw.get("projectId")), _parents_first(ideas), pool
    )
    _execution(snapshot, raw, report)
    selected = {id for id, idea in ideas.items() if idea.is_selected}
    if snapshot.is_sound and selected != set(pool if snapshot.plan else ()):
        report("warning", "map_bad_status", "Only the pool of a plan is `selected`, and all of it.")
    return snapshot
