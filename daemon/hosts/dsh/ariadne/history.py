"""Turn a log's snapshots into one event for each change, and check each change on the way."""

from collections.abc import Iterator
from hashlib import blake2b

from msgspec.structs import replace

from aura.daemon.hosts.dsh.ariadne.run import LEGACY, StoredRun, doubts
from aura.daemon.hosts.dsh.ariadne.snapshot import Idea, Snapshot, read_snapshot
from aura.daemon.hosts.dsh.ariadne.transitions import adoption, moves_between, violations
from aura.daemon.hosts.reader import Derived
from aura.daemon.hosts.records import Record, Report, obj, string
from aura.schema.capture import Severity
from aura.schema.events import Body, Facts
from aura.schema.map_events import (
    FrameText,
    MapCreated,
    MapFiled,
    MapFramed,
    NodeAdded,
    NodeMarked,
    NodeMoved,
    NodePlaced,
    NodePooled,
    NodeRemoved,
    NodeWritten,
    NoteSaved,
    PersonalText,
    ProjectWritten,
)
from aura.schema.plan_rules import shape_of
from aura.schema.plans import Plan, PlanDiscarded, PlanText, PlanWritten
from aura.schema.review import Signature
from aura.schema.run_rules import started
from aura.schema.runs import RunCancelled, RunStarted

_Changes = Iterator[tuple[Facts, Body]]


def _opaque(*parts: str) -> str:
    """Return an id that is longer than Aura's own, so that a log cannot collide with those."""
    return blake2b("\0".join(parts).encode(), digest_size=6).hexdigest()


class History:
    """The map of one session. `scope` tells that session from any other."""

    def __init__(self, scope: str, report: Report) -> None:
        self._scope, self._report, self._map = scope, report, _opaque(scope)
        self._last: Snapshot | None = None
        self._rows = 0
        self._ids: dict[str, str] = {}
        self._run = ""
        self._is_baseline = True  # Nothing is known of what came before this snapshot.
        self._said: set[tuple[str, str]] = set()
        self._said_before: set[tuple[str, str]] = set()

    def take(self, kind: str, data: Record) -> list[Derived]:
        if kind == "brainstorm/project":
            return self._project(obj(obj(data.get("project")).get("project")))
        self._rows += 1
        self._said_before, self._said = self._said, set()
        if (new := read_snapshot(obj(data.get("map")), self._once)) is None:
            return []
        old = self._last or Snapshot(FrameText())
        changes = [*self._tree(old, new), *self._execution(old, new)]
        self._last, self._is_baseline = new, False
        return [
            Derived(
                f"{self._scope}:map:{self._rows}:{n}",
                facts,
                body,
                "personal" if isinstance(facts, NoteSaved) else "shared",
            )
            for n, (facts, body) in enumerate(changes)
        ]

    def _once(self, severity: Severity, code: str, message: str) -> None:
        """Each snapshot repeats the faults of the last, which are reported where they begin."""
        if (code, message) not in self._said and (code, message) not in self._said_before:
            self._report(severity, code, message)
        self._said.add((code, message))

    def _project(self, record: Record) -> list[Derived]:
        """The overview's copies of maps, with their personal notes, are left where they are."""
        id, title = string(record.get("id")), string(record.get("title")).strip()
        if not (id and title):
            self._report("warning", "map_bad_project", "The overview names no project.")
            return []
        text = FrameText(title, string(record.get("goal")).strip())
        key = f"project:{id}:{string(record.get('updatedAt'))}"
        return [Derived(key, ProjectWritten(_opaque(id)), text, "shared")]

    def _id(self, ariadnes: str) -> str:
        """Nodes that are added here later are n1, n2 and so on, so the two never collide."""
        return self._ids.setdefault(ariadnes, f"a{len(self._ids) + 1}")

    def _tree(self, old: Snapshot, new: Snapshot) -> _Changes:
        if new.frame != old.frame:
            yield (MapFramed if self._last else MapCreated)(self._map), new.frame
        if new.project and new.project != old.project:
            yield MapFiled(self._map, _opaque(new.project)), Body()
        for id, idea in new.ideas.items():
            if idea != old.ideas.get(id):
                yield from self._idea(self._id(id), old.ideas.get(id), idea)
        for pooled, ids, others in ((False, old.pool, new.pool), (True, new.pool, old.pool)):
            for id in (id for id in ids if id not in others):
                yield NodePooled(self._map, self._id(id), pooled), Body()
        for id in (id for id in old.ideas if id not in new.ideas):
            yield NodeRemoved(self._map, self._id(id)), Body()

    def _idea(self, id: str, old: Idea | None, new: Idea) -> _Changes:
        map, parent = self._map, new.parent and self._id(new.parent)
        if old is None:
            yield NodeAdded(map, id, parent, new.mark, new.by_person), new.text
            old = replace(new, note="", place=(0, 0, 0, 0))
        if new.text != old.text:
            yield NodeWritten(map, id), new.text
        if new.parent != old.parent:
            yield NodeMoved(map, id, parent), Body()
        if new.mark != old.mark:
            yield NodeMarked(map, id, new.mark), Body()
        if new.place != old.place:
            yield NodePlaced(map, id, *new.place), Body()
        if new.note != old.note:
            yield NoteSaved(map, id, not new.note), PersonalText(new.note)

    def _with_our_ids(self, plan: Plan) -> Plan:
        steps = [
            replace(s, source_node_ids=[*map(self._id, s.source_node_ids)])
            for s in plan.graph.nodes
        ]
        gaps = [
            replace(g, source_node_ids=[*map(self._id, g.source_node_ids)]) for g in plan.uncovered
        ]
        return Plan(graph=replace(plan.graph, nodes=steps), uncovered=gaps)

    def _execution(self, old: Snapshot, new: Snapshot) -> _Changes:
        if not new.is_sound and old.plan:  # Its faults are reported. The last sound state stands.
            new.plan, new.run, new.is_version_1 = old.plan, old.run, old.is_version_1
            return
        is_same_run = bool(old.run and new.run and old.run.id == new.run.id)
        is_same_plan = new.plan == old.plan or _is_converted(old, new)
        if old.run and not (is_same_run and is_same_plan):
            yield from self._end_run(old, new, is_same_run)
        if new.plan and not is_same_plan:
            facts = PlanWritten(self._map, shape_of(new.plan.graph), imported=True)
            yield facts, PlanText(self._with_our_ids(new.plan))
        elif old.plan and not new.plan:
            yield PlanDiscarded(self._map, imported=True), Body()
        if new.plan and new.run:
            is_judged = not (
                self._is_baseline or new.is_version_1 or (is_same_run and not is_same_plan)
            )
            before = old.run if is_same_run and is_same_plan else None
            yield from self._go_on(before, new.run, new.plan, is_judged)

    def _end_run(self, old: Snapshot, new: Snapshot, is_same_run: bool) -> _Changes:
        assert old.run
        is_active = old.run.progress.is_active
        if is_same_run and not new.is_version_1:
            self._once("error", "plan_changed", "The plan was changed under its run.")
        elif is_active and new.plan and not old.is_version_1:
            self._once("error", "run_replaced", "An active run went without being cancelled.")
        if is_active:
            yield RunCancelled(run=self._run, imported=True), Signature()

    def _go_on(
        self, before: StoredRun | None, run: StoredRun, plan: Plan, is_judged: bool
    ) -> _Changes:
        if before is None:
            self._run = _opaque(self._scope, str(self._rows))
            yield RunStarted(self._map, run=self._run, imported=True), Body()
        progress = before.progress if before else started(run.progress.shape)
        moves, reached = moves_between(progress, run, self._run)
        if not (found := violations(reached, run.progress, plan)):
            yield from moves
            return
        for code, message in found if is_judged and (before or run.id != LEGACY) else ():
            self._once("error", code, message)
        for doubt in doubts(run, plan) if self._is_baseline else ():
            self._once("error", doubt.code, f"In the map's run, {doubt}")
        yield from adoption(progress, run, self._run)


def _is_converted(old: Snapshot, new: Snapshot) -> bool:
    """Ariadne stores a version 1 plan as version 2 at its next change, in words of its own."""
    if not (old.plan and new.plan and old.is_version_1) or new.is_version_1:
        return False
    titles = [[(step.id, step.title) for step in plan.graph.nodes] for plan in (old.plan, new.plan)]
    return titles[0] == titles[1] and shape_of(old.plan.graph) == shape_of(new.plan.graph)
