"""The rules of maps, plans and runs, given a state and a request and without a ledger."""

from copy import deepcopy

import pytest

from aura.daemon.features.maps.plans import rules as plans
from aura.daemon.features.maps.rules import Editor, MapState
from aura.daemon.features.maps.runs import rules as runs
from aura.daemon.features.maps.runs.state import PlanState, RunState
from aura.daemon.features.maps.tree import FRAME, Locks, Row
from aura.schema import map_events as events
from aura.schema import runs as moves
from aura.schema.errors import Refused
from aura.schema.maps import EXPLORATION_CHILDREN_MAX, Exploration, NodeChange
from aura.schema.outbox import Message, MessageChange
from aura.schema.plan_rules import shape_of
from aura.schema.plans import EditStep, PlanConfirmed, PlanDiscarded, PlanWritten, StepEdited
from aura.schema.review import Citation
from aura.schema.run_rules import advance, started
from tests.features.maps.building import branching, plan_request

# The person added and pooled n1, and an agent added n2 under it.
MAP = MapState(
    "m",
    {
        FRAME: Row(FRAME, 0, 1, removed=0),
        "n1": Row("n1", 2, 2, by_person=1, kept=1, pooled=4, removed=0),
        "n2": Row("n2", 3, 3, "n1", removed=0),
    },
    events.FrameText("Storage"),
    texts=lambda _: {2: events.NodeText("Database"), 3: events.NodeText("SQLite")},
)
PLANNED = MAP._replace(locks=Locks(planned=True))
EXPLORING = MAP._replace(explorations=[Exploration("n2", "asked", 1)])
PLAN = plans.plan_in(plan_request(branching()))
SHAPE = shape_of(PLAN.graph)
DRAFT = PlanState("m", "p", "v1", 0, SHAPE, False)
CONFIRMED = PlanState("m", "p", "v1", 0, SHAPE, False, confirmation="signed")
SENT, BEGAN = moves.StepSent(0, run="r"), moves.StepBegan(0, run="r")
FAILED = moves.StepReported(0, "failed", run="r")
PROOF = (moves.Proof(Citation("e")),)


def refusal(decide, *arguments, **options):
    with pytest.raises(Refused) as refused:
        decide(*arguments, **options)
    return refused.value.code


def decided(state, actor, edit):
    editor = Editor(state, actor, lambda body, earlier=None: body)
    edit(editor)
    editor.finish()
    return [change.facts for change in editor.changes]


def changing(*changes):
    return lambda editor: [editor.change(NodeChange(**each)) for each in changes]


def children(parent, count):
    return changing(*({"title": f"Idea {n}", "parent": parent} for n in range(count)))


def test_a_new_node_can_be_the_parent_of_the_next_one():
    edit = changing({"title": "Files", "ref": "f"}, {"title": "CSV", "parent": "f"})
    assert decided(MAP, "agent", edit) == [
        events.NodeAdded("m", "n3", None, "unexplored", False),
        events.NodeAdded("m", "n4", "n3", "unexplored", False),
    ]


def test_a_title_that_a_sibling_has_adds_nothing():
    assert decided(MAP, "agent", changing({"title": "DATABASE"})) == []
    assert len(decided(MAP, "agent", changing({"title": "Files"}, {"title": "files"}))) == 1


def test_removing_a_node_moves_its_children_up():
    expected = [events.NodeMoved("m", "n2", None), events.NodeRemoved("m", "n1")]
    assert decided(MAP, "person", lambda map: map.remove(["n1"])) == expected


def test_ending_an_exploration_ends_its_request():
    assert decided(EXPLORING, "person", Editor.end_explorations) == [events.AskEnded("m", "asked")]


@pytest.mark.parametrize(
    ("state", "actor", "edit", "code"),
    [
        (MAP, "agent", lambda map: map.remove(["n1"]), "person_only"),
        (MAP._replace(notes={"n2": 5}), "agent", lambda map: map.remove(["n2"]), "person_only"),
        (MAP, "agent", changing({"id": "n1", "title": "Other"}), "person_only"),
        (MAP, "person", changing({"id": "n1", "parent": "n2"}), "cycle"),
        (MAP, "person", changing({"id": "n2", "title": "New", "version": 1}), "stale_version"),
        (MAP, "person", lambda map: map.note("n2", "Mine", 7), "stale_version"),
        (MAP, "person", lambda map: map.place("n9"), "unknown_node"),
        (MAP, "person", lambda map: map.undo(False, None, None, []), "nothing_to_undo"),
        (MAP, "agent", children("n2", EXPLORATION_CHILDREN_MAX + 1), "exploration_limit"),
        (EXPLORING, "agent", children("n1", 1), "exploration_limit"),
        (PLANNED, "person", lambda map: map.pool(["n2"], True), "map_planned"),
        (MAP._replace(locks=Locks(True, "r")), "agent", children("n2", 1), "run_active"),
        (MAP._replace(locks=Locks(True, "r")), "person", lambda map: map.ask("tidy"), "run_active"),
        (MapState("m"), "person", lambda map: map.ask("plan"), "empty_pool"),
    ],
)
def test_a_change_to_a_map_is_refused(state, actor, edit, code):
    assert refusal(decided, state, actor, edit) == code


def test_only_the_person_replaces_a_plan_unasked():
    def write(is_person, pool=("n1",)):
        return plans.write("m", DRAFT, None, list(pool), PLAN, seen=None, is_person=is_person)

    assert write(True) == PlanWritten("m", SHAPE)
    assert refusal(write, False) == "plan_exists"
    assert refusal(write, True, ["n1", "n2"]) == "bad_plan"


def test_a_plan_is_confirmed_once_and_only_as_it_was_seen():
    assert plans.confirm(DRAFT, "v1") == PlanConfirmed("m", "v1")
    assert plans.confirm(CONFIRMED, "v1") is None
    assert refusal(plans.confirm, DRAFT, "v0") == "stale_review"


def test_a_plan_changes_only_while_no_run_is_active():
    request = EditStep("choose", title=" Pick  one ")
    facts, text = plans.edit(CONFIRMED, None, PLAN, request)
    assert (facts, text.step.title) == (StepEdited("m", 1), "Pick one")
    assert plans.discard(CONFIRMED, None, None) == PlanDiscarded("m")
    assert refusal(plans.edit, CONFIRMED, "r", PLAN, request) == "run_active"
    assert refusal(plans.discard, CONFIRMED, "r", None) == "run_active"


def run_after(*history, imported=False, **fields):
    run = RunState("r", CONFIRMED, started(SHAPE), "v", 0, 0, imported, **fields)
    for move in history:
        advance(run.progress, move)
    return run


def test_only_a_confirmed_plan_is_run():
    assert runs.start(CONFIRMED, None, None, "r") == moves.RunStarted("m", run="r")
    assert refusal(runs.start, DRAFT, None, None, "r") == "not_confirmed"


def test_beginning_a_blocked_node_reopens_it_first_and_leaves_the_state_alone():
    run = run_after(SENT, BEGAN, FAILED)
    before = deepcopy(run)
    assert runs.drive(run, PLAN, moves.DriveRun("begin")) == [moves.StepReopened(0, run="r"), SENT]
    assert run == before


@pytest.mark.parametrize(
    ("run", "drive", "code"),
    [
        (run_after(), moves.DriveRun("approve"), "illegal_move"),
        (run_after(), moves.DriveRun("begin", node="choose"), "illegal_move"),
        (run_after(), moves.DriveRun("begin", version="old"), "stale_review"),
        (run_after(imported=True), moves.DriveRun("begin"), "not_confirmed"),
    ],
)
def test_a_move_is_refused(run, drive, code):
    assert refusal(runs.drive, run, PLAN, drive) == code


def test_a_node_is_taken_once():
    assert runs.take(run_after(SENT), PLAN) == BEGAN
    assert runs.take(run_after(SENT, BEGAN), PLAN) is None


def test_a_completed_task_needs_evidence():
    run, done = run_after(SENT, BEGAN), moves.ReportStep("r", "build", "completed", "Built")
    expected = moves.StepReported(0, "completed", None, PROOF, run="r")
    assert runs.report(run, PLAN, done, PROOF) == expected
    assert refusal(runs.report, run, PLAN, done, ()) == "no_evidence"
    assert refusal(runs.report, run_after(), PLAN, done, ()) == "illegal_move"


def test_a_run_follows_only_the_message_with_its_prompt():
    def follow(id, state):
        change = MessageChange(Message(id, None, "run", "r", True, "queued", 0, ""), state, None)
        return runs.follow_message(run_after(SENT, message="prompt"), change)

    assert follow("prompt", "handed_over") == BEGAN
    assert follow("prompt", "cancelled") == moves.StepReset(0, run="r")
    assert follow("other", "handed_over") is None
