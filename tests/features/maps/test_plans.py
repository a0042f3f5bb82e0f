import json
import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec import convert

from aura.daemon.features.maps.plans.drawing import HEIGHT, WIDTH, draw
from aura.daemon.hosts.dsh.ariadne.execution import check_execution
from aura.schema.ledger import Forget, Verify
from aura.schema.maps import (
    AskAgent,
    ExportMap,
    NodeChange,
    PoolNodes,
    ReadMap,
    UndoChange,
    UpdateMap,
)
from aura.schema.markdown import escaped
from aura.schema.plan_rules import plan_faults, tidy
from aura.schema.plans import ConfirmPlan, DiscardPlan, EditStep, Plan
from aura.schema.runs import ExportPlan, ReadPlan, StartRun
from tests.features.maps.building import (
    Running,
    add,
    begin_map,
    branching,
    edge,
    make_plan,
    nodes,
    plan_request,
    refusal,
    step,
)

NASTY = 'a"]; click n1 <script>x</script> | `b` # ![i](http://example.invalid/i) %%'


def codes(graph, pool=("n1",), **more):
    return sorted(f.code for f in plan_faults(tidy(convert({"graph": graph, **more}, Plan)), pool))


def changed(nodes=(), edges=(), **fields):
    graph = branching()
    return {
        **graph,
        "nodes": [*graph["nodes"], *nodes],
        "edges": [*graph["edges"], *edges],
        **fields,
    }


def after_review(node):
    return changed([node], [edge("review", node["id"])])


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (branching(), []),
        (changed(startNodeId="nowhere"), ["unknown_start"]),
        (changed([step("island")]), ["unreachable"]),
        (changed([step("safe")]), ["duplicate_id"]),
        (after_review(step("no spaces")), ["bad_id"]),
        (after_review(step("x\n")), ["bad_id"]),
        (after_review(step("x", "chore")), ["bad_kind"]),
        (after_review(step("x", "decision")), ["bad_edges"]),
        (after_review(step("x", "task", "n2")), ["unknown_source"]),
        (
            after_review(step("x", title=" ", instruction="", completionCriteria=[" "])),
            ["missing_criteria", "missing_instruction", "missing_title"],
        ),
        (after_review(step("x", title="t" * 201, requiredInputs=["i"] * 21)), ["too_long"] * 2),
        (changed(edges=[edge("review", "nowhere")]), ["unknown_endpoint"]),
        (changed(edges=[edge("review", "review")]), ["self_loop"]),
        (changed(edges=[edge("safe", "build", "failure")]), ["cycle"]),
        (changed(edges=[edge("build", "safe")]), ["bad_edges"]),
        (changed(edges=[edge("build", "safe", "shortcut")]), ["bad_edges"]),
        (changed(edges=[edge("choose", "review")]), ["bad_edges"]),
        (changed([step("x")], [edge("review", "x", "failure")]), ["bad_edges"]),
        (changed(edges=[edge("choose", "review", " quick ")]), ["duplicate_route"]),
        (changed(edges=[edge("choose", "review", " ")]), ["bad_route_key"]),
        (changed(edges=[{**edge("build", "safe", "failure"), "routeKey": "k"}]), ["bad_route_key"]),
        (changed(edges=[{**edge("build", "safe"), "condition": "maybe"}]), ["bad_condition"]),
        (
            changed(
                nodes=[step(f"x{n}") for n in range(26)],
                edges=[edge("choose", f"x{n}", f"k{n}") for n in range(26)],
            ),
            ["bad_size"],
        ),
        (changed(nodes=[step("x")] * 2000), ["bad_size"]),
    ],
)
def test_each_rule_of_a_plan(graph, expected):
    assert codes(graph) == expected


def test_a_pooled_direction_is_covered_by_a_node_or_by_a_gap_with_a_reason():
    def with_gap(reason):
        return codes(
            branching(),
            ["n1", "n2"],
            uncovered=[{"title": "Later", "reason": reason, "sourceNodeIds": ["n2"]}],
        )

    assert (with_gap("No budget"), with_gap(" ")) == ([], ["uncovered"])


def test_missing_ids_come_from_the_position_and_avoid_those_that_are_taken():
    steps = [{}, {"id": "exec-node-1"}, {}, {}]

    plan = tidy(convert({"graph": {"nodes": steps}}, Plan))

    assert [s.id for s in plan.graph.nodes] == [
        "exec-node-2",
        "exec-node-1",
        "exec-node-3",
        "exec-node-4",
    ]


def test_every_fault_is_reported_at_once_and_nothing_is_saved(aura):
    begin_map(aura)
    assert refusal(aura.agent, plan_request(branching())).code == "empty_pool"
    aura.person.call(PoolNodes(["n1", "n2"]))
    graph = changed([step("island", instruction="x" * 6001)], [edge("review", "build")])

    message = refusal(aura.agent, plan_request(graph)).message

    assert all(part in message for part in ("6,001 characters", "No path", "go round", "'n2'"))
    assert refusal(aura.agent, ReadPlan()).code == "no_plan"


def test_a_signature_covers_the_version_that_was_read_and_an_edit_needs_another(aura):
    seen = make_plan(aura).version
    assert refusal(aura.agent, ConfirmPlan()).code == "person_only"
    assert refusal(aura.person, StartRun()).code == "not_confirmed"
    aura.person.call(ConfirmPlan(version=seen))

    aura.person.call(EditStep("fast", criteria=["Under a second", ""]))

    assert aura.agent.call(ReadPlan()).step("fast").completion_criteria == ["Under a second"]
    assert refusal(aura.person, StartRun()).code == "not_confirmed"
    assert refusal(aura.person, ConfirmPlan(version=seen)).code == "stale_review"
    assert refusal(aura.person, EditStep("fast", criteria=[])).code == "bad_plan"


def test_an_agent_replaces_a_plan_only_when_asked_and_only_once(aura):
    make_plan(aura)
    assert refusal(aura.agent, plan_request(branching())).code == "plan_exists"

    aura.person.call(AskAgent("plan", text="Shorter"))

    assert aura.agent.call(plan_request(after_review(step("more", "Task")))).steps[-1] == "more"
    assert refusal(aura.agent, plan_request(branching())).code == "plan_exists"


def test_a_plan_fixes_the_pool_and_going_back_to_exploring_keeps_each_mark(aura):
    begin_map(aura)
    aura.person.call(UpdateMap(nodes=[NodeChange("n1", status="parked")]))
    aura.person.call(PoolNodes(["n1"]))
    aura.agent.call(plan_request(branching()))
    assert nodes(aura.agent)["n1"].status == "selected"
    for request in (PoolNodes(["n2"]), UpdateMap(remove=["n1"]), UndoChange()):
        assert refusal(aura.person, request).code == "map_planned"
    assert (
        refusal(aura.agent, UpdateMap(nodes=[NodeChange("n1", next_step="x")])).code
        == "map_planned"
    )

    aura.person.call(DiscardPlan())

    map = aura.agent.call(ReadMap())
    assert (map.phase, map.pool, map.nodes[0].status) == ("exploring", ["n1"], "parked")


def test_a_run_goes_on_after_its_plans_words_are_forgotten(aura):
    run = Running(aura)
    run.do()

    aura.person.call(Forget(matching="Carry out build"))

    assert run.do(route="e2").current == "s3"
    assert aura.agent.call(Verify()).ok


@pytest.mark.parametrize(
    "stage", ["ready", "sent", "running", "rejected", "reworked", "completed", "cancelled"]
)
def test_the_execution_json_of_any_run_passes_the_check(aura, stage):
    run = Running(aura)
    run.do("failed")
    if stage in ("rejected", "reworked", "completed"):
        run.to_checkpoint()
        run.drive("approve" if stage == "completed" else "reject")
    moves = {"ready": "retry", "sent": "begin", "cancelled": "cancel"}
    if stage in moves:
        run.drive(moves[stage])
    elif stage in ("running", "reworked"):
        run.take(node="build")

    text = aura.agent.call(ExportPlan(format="json")).text

    checked = check_execution(text.encode())
    assert (checked.faults, checked.warnings) == ([], [])
    assert (
        json.loads(text)["executionRun"]["nodeStates"]["build"]["history"][0]["status"] == "failed"
    )


def test_text_stays_text_in_markdown_and_mermaid(aura):
    graph = after_review(step("x", title=NASTY, instruction=f"```\n# {NASTY}\n---\n1. a"))
    make_plan(aura, graph)
    add(aura.person, NASTY, parent="n3", understanding=f"# {NASTY}\n- b")

    for request in (ExportPlan(), ExportMap()):
        text = aura.person.call(request).text
        html = MarkdownIt().render(text)
        assert not re.search("<(script|img|hr|ol)", html.replace("<ol>\n<li>Database", ""))
        assert html.count("<h1>") == html.count("<pre>") == 1
        diagram = text.partition("```mermaid\n")[2].partition("\n```")[0].splitlines()
        assert diagram[0] == "flowchart LR" and '  n2 -->|"route: quick"| n3' in diagram
        assert re.fullmatch(r'  n6\["Task: a#34;#93;; click[^"<>\[\]|`%]*"\]', diagram[6])


@given(st.text("ab1 _*`#-+=.)[]()<>&;!\\|~", min_size=1).filter(str.strip))
def test_escaped_markdown_renders_as_the_text_itself(text):
    (_, inline, _) = MarkdownIt().enable("strikethrough").parse(escaped(text))

    assert [(each.type, each.content) for each in inline.children] == [("text", text.strip())]


def test_the_canvas_follows_json_canvas_and_no_cards_overlap(aura):
    begin_map(aura)
    add(aura.person, "a", "b", "c", parent="n3", understanding="long " * 100, label="because")
    add(aura.person, "d", "e", parent="n2")

    canvas = json.loads(aura.person.call(ExportMap(format="canvas")).text)

    cards, ids = canvas["nodes"], [each["id"] for each in (*canvas["nodes"], *canvas["edges"])]
    assert len(cards) == 9 and len(set(ids)) == 17
    assert all(
        c["type"] == "text" and type(c[k]) is int
        for c in cards
        for k in ("x", "y", "width", "height")
    )
    assert all({e["fromNode"], e["toNode"]} <= {c["id"] for c in cards} for e in canvas["edges"])
    for a, b in combinations(cards, 2):
        assert a["x"] != b["x"] or a["y"] + a["height"] < b["y"]


@given(st.data())
def test_any_plan_is_drawn_downwards_without_overlap(data):
    size = data.draw(st.integers(1, 30))
    sources = [
        data.draw(st.sets(st.integers(0, to - 1), min_size=1, max_size=3)) for to in range(1, size)
    ]
    edges = [edge(f"s{a}", f"s{b}") for b, each in enumerate(sources, 1) for a in each]
    graph = {"startNodeId": "s0", "nodes": [step(f"s{n}") for n in range(size)], "edges": edges}

    drawing = draw(convert({"graph": graph}, Plan).graph)

    boxes = drawing.boxes
    assert len(boxes) == size and len(drawing.lines) == len(edges)
    assert all(boxes[e["from"]][1] + HEIGHT < boxes[e["to"]][1] for e in edges)
    assert all(
        a[1] != b[1] or abs(a[0] - b[0]) >= WIDTH for a, b in combinations(boxes.values(), 2)
    )
    assert all(0 <= x <= drawing.width - WIDTH for x, _ in boxes.values())
