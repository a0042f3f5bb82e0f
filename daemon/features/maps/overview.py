"""Projects, which group the maps of many conversations, and the summary of one."""

from collections import Counter, defaultdict

from aura.daemon.features.maps.queries import (
    NO_FRAME,
    NO_TEXT,
    Head,
    frame_of,
    frames,
    head_of,
    heads,
    texts,
)
from aura.daemon.features.maps.runs.queries import stages
from aura.daemon.features.maps.tree import Row, in_order, pool_of
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.map_events import FrameText, NodeText
from aura.schema.maps import MAIN_PROJECT, Named
from aura.schema.projects import Branch, MapSummary, Overview, Project
from aura.schema.times import iso

UNEXPLORED_LISTED_MAX = 3


def projects(view: View, main_title: str) -> dict[str, Project]:
    """Return every project. The main one always exists, and is named after the workspace."""
    seqs = dict(view.db.execute("SELECT id, seq FROM map_projects ORDER BY seq"))
    found = {MAIN_PROJECT: Project(MAIN_PROJECT, main_title, "")}
    written = texts(view, seqs.values(), FrameText)
    for id, seq in seqs.items():
        text = written.get(seq, NO_FRAME)
        found[id] = Project(id, text.topic, text.goal)
    # An imported map may name a project that its log says nothing more about.
    for id, map in view.db.execute("SELECT project, min(id) FROM maps GROUP BY project").fetchall():
        if id not in found:
            found[id] = Project(id, frame_of(view, map).topic, "")
    return found


def project_of(known: dict[str, Project], id: str) -> Project:
    if id not in known:
        raise Refused("not_found", f"No project has the id {id!r}. Use one of: {', '.join(known)}.")
    return known[id]


def _rows(view: View, project: str) -> defaultdict[str, list[Row]]:
    found: defaultdict[str, list[Row]] = defaultdict(list)
    for map, node, added, text, parent, mark, pooled in view.db.execute(
        """SELECT map, node, added, text, parent, mark, pooled FROM maps
        CROSS JOIN map_nodes ON map = id WHERE project = ? AND NOT archived AND NOT removed""",
        [project],
    ).fetchall():
        found[map].append(Row(node, added, text, parent, mark, pooled=pooled, removed=0))
    return found


def _summary(
    view: View, head: Head, frame: FrameText, rows: list[Row], planned: bool
) -> MapSummary:
    placed = in_order(rows)
    by_id = {row.node: row for row, _ in placed}
    starts = [n for n, (_, depth) in enumerate(placed) if depth == 1]
    roots = [placed[n][0] for n in starts]
    pool = [by_id[id] for id in pool_of(rows)]
    marks = {id: "selected" if planned and row.pooled else row.mark for id, row in by_id.items()}
    fresh = [by_id[id] for id, mark in marks.items() if mark == "unexplored"]
    del fresh[UNEXPLORED_LISTED_MAX:]
    found = texts(view, (row.text for row in (*roots, *pool, *fresh)), NodeText) if placed else {}

    def title(row: Row) -> str:
        return found.get(row.text, NO_TEXT).title

    return MapSummary(
        head.id,
        frame.topic,
        frame.goal,
        head.project,
        head.archived,
        head.conversation,
        iso(head.changed_ms),
        len(placed),
        max((depth for _, depth in placed), default=0),
        dict(Counter(marks.values())),
        [
            Branch(row.node, title(row), end - start)
            for row, start, end in zip(roots, starts, [*starts[1:], len(placed)], strict=False)
        ],
        [Named(row.node, title(row)) for row in pool],
        [Named(row.node, title(row)) for row in fresh],
    )


def overview_of(
    view: View, project: str | None, main_title: str, conversation: str | None
) -> Overview:
    """Summarise a project. The default is that of the conversation's map, or of the latest."""
    if project is None:
        project = head_of(view, None, conversation).project if heads(view) else MAIN_PROJECT
    planned = stages(view)
    known, framed, rows = projects(view, main_title), frames(view), _rows(view, project)
    every = [
        _summary(view, head, framed[head.id], rows[head.id], head.id in planned)
        for head in heads(view)
    ]
    for each in every:
        each.plan, each.run = planned.get(each.id, (None, None))
    own = [each for each in every if each.project == project and not each.archived]
    return Overview(
        project=project_of(known, project),
        projects=list(known.values()),
        maps=own,
        related=[each for each in every if each.project != project or each.archived],
        totals={
            "maps": len(own),
            "nodes": sum(each.nodes for each in own),
            "roots": sum(len(each.roots) for each in own),
            "unexplored": sum(each.statuses.get("unexplored", 0) for each in own),
            "pooled": sum(len(each.pool) for each in own),
        },
    )
