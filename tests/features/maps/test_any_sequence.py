"""Whatever is tried, in any order, runs and maps do only what a separately written model does."""

from contextlib import suppress
from itertools import count
from random import Random

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)

from aura.daemon.hosts.dsh.ariadne.execution import check_execution
from aura.schema.errors import Refused
from aura.schema.hosts import HostPrompted
from aura.schema.ledger import Record, Verify
from aura.schema.maps import NodeChange, PoolNodes, ReadMap, UndoChange, UpdateMap
from aura.schema.outbox import CancelMessage
from aura.schema.runs import DriveRun, ExportPlan, ReportStep, StartRun, TakeStep
from tests.features.maps.building import Running, begin_map, edge, nodes, step

# Each status of a run, and those that one legal move can lead to.
LEGAL = {
    "ready": "sent cancelled",
    "sent": "ready running cancelled",
    "running": "ready waiting blocked completed cancelled",
    "waiting": "ready blocked completed cancelled",
    "blocked": "ready sent waiting cancelled",
    "completed": "ready waiting",
    "cancelled": "ready waiting",
}
BY_THE_RULES = (
    "illegal_move",
    "run_active",
    "person_only",
    "bad_route",
    "no_evidence",
    "nothing_to_redo",
)
OVER = ("completed", "cancelled")
SOME = st.integers(0, 7)


def some_graph(random):
    size, steps, edges = random.randint(4, 7), [], []
    for n in range(size):
        later = [f"s{to}" for to in range(n + 1, size)]
        kind = random.choice(["task", "checkpoint", *["decision"] * bool(later)])
        steps.append(step(f"s{n}", kind, "n1"))
        if later:
            edges.append(edge(f"s{n}", later[0], "left" if kind == "decision" else "success"))
        if kind == "decision":
            edges.append(edge(f"s{n}", random.choice(later), "right"))
        if later and kind != "checkpoint" and random.random() < 0.5:
            edges.append(edge(f"s{n}", random.choice(later), "failure"))
    return {"startNodeId": "s0", "nodes": steps, "edges": edges}


def is_accepted(client, request):
    try:
        return bool(client.call(request))
    except Refused as refusal:
        if refusal.code not in BY_THE_RULES:
            raise
        return False


def move_to(aura, folder):
    folder.mkdir()
    aura.agent.workspace = aura.person.workspace = str(folder)
    return aura.agent, aura.person


class Driven:
    """A seeded walk. Hypothesis favours simple choices, which seldom get past the first node."""

    def __init__(self, aura, folder, random):
        self.agent, self.person = move_to(aura, folder)
        self.random, graph = random, some_graph(random)
        self.run = Running(aura, graph)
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

    def some_node(self):
        among = self.random.choice([*[self.path[-1:]] * 3, self.path, list(self.kinds)])
        return self.random.choice(among)

    def begin_or_retry(self):
        action, node = self.random.choice(["begin", "begin", "retry"]), self.some_node()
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

    def deliver(self):
        way = self.random.choice(["asked", "asked", "outbox", "outbox", "withdrawn"])
        if way == "asked":
            self.expect(self.status in ("sent", "running"), TakeStep(self.run.id), self.agent)
        elif way == "outbox":
            self.agent.call(HostPrompted("codex", "s"))
        elif self.status == "sent":
            self.person.call(CancelMessage(self.run.board().run.message))
        if self.status == "sent":
            self.become("ready" if way == "withdrawn" else "running")

    def report(self):
        choose, node = self.random.choice, self.some_node()
        outcome = choose(["completed", "completed", "failed", "blocked"])
        done = self.kinds[node] if outcome == "completed" else None
        route = choose([None, "left", "right", *[None] * 6 * (done != "decision")])
        cited = self.evidence * choose([0, 1, 1, 1])
        is_whole = bool(route) == (done == "decision") and (bool(cited) or done != "task")
        report = ReportStep(self.run.id, node, outcome, "So", cited, route=route)
        is_due = (self.status, node) == ("running", self.path[-1])
        if self.expect(is_due and is_whole, report, self.agent):
            self.end(outcome, route or {"completed": "success", "failed": "failure"}.get(outcome))

    def judge(self):
        request = DriveRun(
            self.random.choice(["approve", "approve", "reject"]), self.run.id, self.some_node()
        )
        self.expect(False, request, self.agent)
        if self.expect((self.status, request.node) == ("waiting", self.path[-1]), request):
            self.end(
                *(("completed", "success") if request.action == "approve" else ("failed", None))
            )

    def reset(self):
        if self.expect(self.status in ("sent", "running"), DriveRun("reset", self.run.id)):
            self.become("ready")

    def cancel(self):
        if self.expect(self.status not in OVER, DriveRun("cancel", self.run.id)):
            self.status = "cancelled"

    def restart(self):
        if self.expect(self.status in OVER, StartRun()):
            self.run.id = self.run.board().runs[0].id
            self.afresh()

    def try_something(self):
        """Half of the time it is the kind of move that is due, though not always a legal one."""
        due = dict.fromkeys(OVER, self.restart)
        due |= {"sent": self.deliver, "running": self.report, "waiting": self.judge}
        moves = [
            self.begin_or_retry,
            self.deliver,
            self.report,
            self.judge,
            self.reset,
            self.restart,
        ]
        before, likely = self.status, due.get(self.status, self.begin_or_retry)
        self.random.choice([*moves * 2, self.cancel, *[likely] * 13])()
        return before, self.status

    def check_against_the_model(self):
        run = self.run.board().run
        assert (run.status, run.path) == (self.status, self.path)
        assert {each.id: each.status for each in run.steps} == self.states
        for each in run.steps:
            assert each.tries == self.tries[each.id]
            assert self.kinds[each.id] == "checkpoint" or len(each.attempts) == each.tries
        checked = check_execution(self.agent.call(ExportPlan(format="json")).text.encode())
        assert checked.faults + checked.warnings == []


class Edited(RuleBasedStateMachine):
    """The model is the list of the states that undo and redo walk along."""

    def __init__(self, aura, folder):
        super().__init__()
        self.agent, self.person = move_to(aura, folder)
        begin_map(aura)
        self.past, self.future, self.numbers = [self.state()], [], count()

    def teardown(self):
        assert self.agent.call(Verify()).faults == []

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
    seen = set()

    for seed in range(14):
        walk = Driven(fresh, tmp_path / f"run{seed}", Random(seed))
        for _ in range(120):
            seen.add(walk.try_something())
            walk.check_against_the_model()
        assert fresh.agent.call(Verify()).faults == []

    assert {(was, now) for was in LEGAL for now in LEGAL[was].split()} <= seen


def test_a_map_stays_a_forest_and_undo_restores_it_exactly(fresh, tmp_path):
    folders = (tmp_path / f"map{number}" for number in count())

    run_state_machine_as_test(
        lambda: Edited(fresh, next(folders)),
        settings=settings(max_examples=8, stateful_step_count=40),
    )
