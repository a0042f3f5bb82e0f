"""Whatever is tried, in any order, runs and maps do only what a separately written model does."""

from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from aura.daemon.sessions.ariadne.execution import check_execution
from aura.schema.errors import Refused
from aura.schema.hosts import HostPrompted
from aura.schema.ledger import Record, Verify
from aura.schema.maps import NodeChange, PoolNodes, ReadMap, UndoChange, UpdateMap
from aura.schema.outbox import CancelMessage
from aura.schema.runs import DriveRun, ExportPlan, ReportStep, StartRun, TakeStep
from tests.maps.building import Running, begin_map, edge, nodes, step

OUTCOMES = st.sampled_from(["completed", "completed", "failed", "blocked"])
SOME = st.integers(0, 7)


@st.composite
def graphs(draw):
    size = draw(st.integers(2, 6))
    steps, edges = [], []
    for n in range(size):
        later = [f"s{to}" for to in range(n + 1, size)]
        kind = draw(st.sampled_from(["task", "checkpoint", *["decision"] * bool(later)]))
        steps.append(step(f"s{n}", kind, "n1"))
        if later:
            edges.append(edge(f"s{n}", f"s{n + 1}", "left" if kind == "decision" else "success"))
        if kind == "decision":
            edges.append(edge(f"s{n}", draw(st.sampled_from(later)), "right"))
        if later and kind != "checkpoint" and draw(st.booleans()):
            edges.append(edge(f"s{n}", draw(st.sampled_from(later)), "failure"))
    return {"startNodeId": "s0", "nodes": steps, "edges": edges}


def is_accepted(client, request):
    try:
        return bool(client.call(request))
    except Refused:
        return False


class InWorkspace(RuleBasedStateMachine):
    def __init__(self, aura, folder):
        super().__init__()
        folder.mkdir()
        self.aura, self.agent, self.person = aura, aura.agent, aura.person
        self.agent.workspace = self.person.workspace = str(folder)

    def teardown(self):
        assert self.agent.call(Verify()).faults == []


class Driven(InWorkspace):
    @initialize(graph=graphs())
    def start(self, graph):
        self.run = Running(self.aura, graph)
        self.kinds = {node["id"]: node["kind"] for node in graph["nodes"]}
        self.edges = {
            (e["from"], e.get("routeKey", e["condition"])): e["to"] for e in graph["edges"]
        }
        self.evidence = [self.agent.call(Record(text="seen")).id]
        self.afresh()

    def afresh(self):
        self.states, self.tries = dict.fromkeys(self.kinds, "pending"), dict.fromkeys(self.kinds, 0)
        self.path = []
        self.enter("s0")

    def enter(self, node):
        self.status = "completed"
        if node:
            self.path.append(node)
            self.become("waiting" if self.kinds[node] == "checkpoint" else "ready")

    def become(self, status):
        self.status = self.states[self.path[-1]] = status
        self.tries[self.path[-1]] += status == "running"

    def end(self, outcome, condition):
        self.states[self.path[-1]] = outcome
        onward = self.edges.get((self.path[-1], condition))
        if onward or outcome == "completed":
            self.enter(onward)
        else:
            self.status = "blocked"

    def expect(self, is_legal, request, client=None):
        assert is_accepted(client or self.person, request) == is_legal
        return is_legal

    def node(self, pick):
        return self.path[-1] if pick is None else f"s{pick % len(self.kinds)}"

    @rule(action=st.sampled_from(["begin", "retry"]), pick=st.none() | SOME)
    def begin_or_retry(self, action, pick):
        node = self.node(pick)
        goes_back = self.status == "blocked" and node in self.path
        begins = (self.status, action, node) == ("ready", "begin", self.path[-1])
        if self.expect(goes_back or begins, DriveRun(action, self.run.id, node)):
            if goes_back:
                at = self.path.index(node)
                self.states.update(dict.fromkeys(self.path[at:], "pending"))
                del self.path[at:]
                self.enter(node)
            if action == "begin" and self.status == "ready":
                self.become("sent")

    @rule(way=st.sampled_from(["asked", "outbox", "withdrawn"]))
    def deliver(self, way):
        if way == "asked":
            self.expect(self.status in ("sent", "running"), TakeStep(self.run.id), self.agent)
        elif way == "outbox":
            self.agent.call(HostPrompted("codex", "s"))
        elif self.status == "sent":
            self.person.call(CancelMessage(self.run.board().run.message))
        if self.status == "sent":
            self.become("ready" if way == "withdrawn" else "running")

    @rule(
        outcome=OUTCOMES,
        route=st.sampled_from([None, "left", "right"]),
        pick=st.none() | SOME,
        cites=st.booleans(),
    )
    def report(self, outcome, route, pick=None, cites=True):
        node = self.node(pick)
        done = self.kinds[node] if outcome == "completed" else None
        is_legal = (self.status, node) == ("running", self.path[-1]) and (
            bool(route) == (done == "decision") and (cites or done != "task")
        )
        report = ReportStep(self.run.id, node, outcome, "So", self.evidence * cites, route=route)
        if self.expect(is_legal, report, self.agent):
            self.end(outcome, route or {"completed": "success", "failed": "failure"}.get(outcome))

    @rule(outcome=OUTCOMES, route=st.sampled_from(["left", "right"]))
    def work(self, outcome, route):
        """Random moves alone would seldom get past the first node."""
        self.begin_or_retry("begin", None)
        self.deliver("outbox")
        self.report(
            outcome,
            route if (self.kinds[self.path[-1]], outcome) == ("decision", "completed") else None,
        )

    @rule(approves=st.booleans(), pick=st.none() | SOME)
    def judge(self, approves, pick):
        request = DriveRun("approve" if approves else "reject", self.run.id, self.node(pick))
        self.expect(False, request, self.agent)
        if self.expect((self.status, request.node) == ("waiting", self.path[-1]), request):
            self.end(*(("completed", "success") if approves else ("failed", None)))

    @rule(action=st.sampled_from(["reset", "reset", "cancel", "start", "start"]))
    def reset_cancel_or_start(self, action):
        is_over = self.status in ("completed", "cancelled")
        if action == "start" and self.expect(is_over, StartRun()):
            self.run.id = self.run.board().runs[0].id
            self.afresh()
        elif action == "cancel" and self.expect(not is_over, DriveRun(action, self.run.id)):
            self.status = "cancelled"
        elif action == "reset" and self.expect(
            self.status in ("sent", "running"), DriveRun(action, self.run.id)
        ):
            self.become("ready")

    @invariant()
    def agrees_with_the_model(self):
        run = self.run.board().run
        assert (run.status, run.path) == (self.status, self.path)
        assert {each.id: each.status for each in run.steps} == self.states
        for each in run.steps:
            assert each.tries == self.tries[each.id]
            assert self.kinds[each.id] == "checkpoint" or len(each.attempts) == each.tries
        checked = check_execution(self.agent.call(ExportPlan(format="json")).text.encode())
        assert checked.faults + checked.warnings == []


class Edited(InWorkspace):
    """The model is the list of the states that undo and redo walk along."""

    @initialize()
    def start(self):
        begin_map(self.aura)
        self.past, self.future, self.numbers = [self.state()], [], count()

    def state(self):
        return nodes(self.person), self.person.call(ReadMap()).pool

    @rule(
        a=SOME,
        b=SOME,
        is_person=st.booleans(),
        kind=st.sampled_from(["add", "add", "move", "write", "remove", "pool"]),
    )
    def change(self, a, b, is_person, kind):
        a, b, title = f"n{a + 1}", f"n{b}" if b else "root", f"t{next(self.numbers)}"
        request = {
            "add": UpdateMap(nodes=[NodeChange(parent=b, title=title)]),
            "move": UpdateMap(nodes=[NodeChange(a, b)]),
            "write": UpdateMap(nodes=[NodeChange(a, title=title, status="parked")]),
            "remove": UpdateMap(remove=[a]),
            "pool": PoolNodes([a], b != "root"),
        }[kind]
        with suppress(Refused):
            if (self.person if is_person else self.agent).call(request).events:
                (before, pool), (after, pool_after) = self.past[-1], self.state()
                kept = {id for id, node in before.items() if node.source == "person"}
                assert is_person or (pool == pool_after and kept <= after.keys())
                self.past, self.future = [*self.past, (after, pool_after)], []

    @rule(redo=st.booleans())
    def undo(self, redo):
        if redo and is_accepted(self.person, UndoChange(redo=True)):
            self.past.append(self.future.pop())
        elif not redo and len(self.past) > 1:
            self.person.call(UndoChange())
            self.future.append(self.past.pop())

    @invariant()
    def is_the_expected_forest(self):
        found, _ = state = self.state()
        assert state == self.past[-1]
        assert all(
            n.depth == (found[n.parent].depth + 1 if n.parent else 1) for n in found.values()
        )


def test_a_run_makes_no_illegal_transition_and_refuses_no_legal_one(fresh, tmp_path):
    folders = (tmp_path / f"run{number}" for number in count())

    run_state_machine_as_test(
        lambda: Driven(fresh, next(folders)),
        settings=settings(max_examples=25, stateful_step_count=40),
    )


def test_a_map_stays_a_forest_and_undo_restores_it_exactly(fresh, tmp_path):
    folders = (tmp_path / f"map{number}" for number in count())

    run_state_machine_as_test(
        lambda: Edited(fresh, next(folders)),
        settings=settings(max_examples=8, stateful_step_count=40),
    )
