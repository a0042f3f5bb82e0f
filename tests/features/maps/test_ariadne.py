"""Ariadne's data, written here as its documented formats have it."""

import json
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.sessions.replay import replay
from aura.daemon.hosts.dsh.ariadne.execution import check_execution
from aura.schema.capture import ImportSession
from aura.schema.ledger import Record, Verify
from aura.schema.maps import ReadMap
from aura.schema.package import Package
from aura.schema.plans import ConfirmPlan
from aura.schema.projects import ReadProject
from aura.schema.review import Inbox
from aura.schema.runs import DriveRun, ListRuns, ReadPlan, ReportStep, TakeStep
from aura.schema.toolsets import SwitchToolset
from tests.features.maps.building import add, branching, nodes, plan_request, refusal, step
from tests.features.maps.test_personal_notes import (
    NOTE,
    SECRET,
    everything_an_agent_can_get,
    personal_ids,
)
from tests.logs import Dsh, Reading

WHEN = "2026-08-30T10:00:00.000Z"
PLAN = {"version": 2, "graph": branching("db"), "uncovered": [], "generatedAt": WHEN}


def node(id, title, status="unexplored", **fields):
    return {"id": id, "title": title, "status": status, "source": "agent", **fields}


def link(parent, child, kind="parent"):
    return {"from": parent, "to": child, "kind": kind}


def exploring(**fields):
    summary = "Intro\n## 待解决\nCost?\n## 下一步\nMeasure"
    ideas = [
        node("pg", "PostgreSQL", note=summary, userNote=NOTE),
        node("db", "Database", source="user"),
    ]
    head = {"version": 2, "topic": "Storage", "projectId": "project-1", "phase": "exploring"}
    return {**head, "nodes": ideas, "links": [link("db", "pg")], "selectedIds": ["db"], **fields}


def run(status, current=None, id="run-1", **states):
    """A state is its status, its attempts, and perhaps its route."""
    stored = {
        name: {"status": state, "attempts": tries, "summary": f"{name} {state}"}
        | ({"routeKey": route[0]} if route else {})
        for name, (state, tries, *route) in states.items()
    }
    head = {"version": 1, "id": id, "planGeneratedAt": WHEN, "status": status, "nodeStates": stored}
    return head | ({"currentNodeId": current} if current else {})


def executing(stored=None, plan=PLAN, **fields):
    map = exploring(phase="executing", finalPlan=plan, **fields)
    map["nodes"][1]["status"] = "selected"
    return map | ({"executionRun": stored} if stored else {})


BUILT = {"build": ("completed", 2)}
CHOSEN = {**BUILT, "choose": ("completed", 1, "slow")}
DONE = {**CHOSEN, "safe": ("completed", 1)}
RUNS = [
    run("ready", "build", build=("ready", 0)),
    run("running", "build", build=("running", 1)),
    run("blocked", "build", build=("failed", 1)),
    run("running", "build", build=("running", 2)),
    run("ready", "choose", **BUILT, choose=("ready", 0)),
    run("running", "choose", **BUILT, choose=("running", 1)),
    run("ready", "safe", **CHOSEN, safe=("ready", 0)),
    run("running", "safe", **CHOSEN, safe=("running", 1)),
    run("waiting", "review", **DONE, review=("waiting", 0)),
    run("completed", **DONE, review=("completed", 0)),
]
HISTORY = [exploring(), executing(), *map(executing, RUNS)]


def log_of(*maps, **envelope):
    log = Dsh().prompt("Map it")
    for each in maps:
        log.add("brainstorm/map", {"map": each}, **envelope)
    return log


def errors(*maps):
    report = Reading(log_of(*maps)).report
    return [found.code for found in report.findings if found.severity == "error"]


def imported(aura, log):
    path = aura.user_home / f"{aura.workspace.parent.name}.jsonl.zstd"
    path.write_bytes(log.compressed())
    aura.person.call(SwitchToolset("maps", True))
    return aura.agent.call(ImportSession(str(path))).events


def version_1(*done):
    items = [
        {
            "id": "one",
            "title": "First",
            "nextStep": "Start",
            "note": "验收条件：快\n- 稳\n别的",
            "sourceNodeIds": ["db"],
        },
        {"id": "第二", "title": "Second", "nextStep": "Go on"},
        {"id": "three", "title": "Third", "nextStep": "End"},
    ]
    items = [{**item, "done": n in done} for n, item in enumerate(items)]
    plan = {
        "generatedAt": WHEN,
        "items": items,
        "uncovered": [{"title": "postgresql", "reason": "Later"}],
    }
    map = executing(plan=plan, version=1, selectedIds=["db", "pg"])
    map["nodes"][0] |= {"depth": 2, "status": "selected"}
    map["links"].append(link("pg", "db", "related"))
    return map


def test_an_honest_history_is_valid_and_so_is_one_that_begins_midway():
    ended = [executing(run("ready", "build", "run-2", build=("ready", 0)))]
    ended += [executing(run("cancelled", "build", "run-2", build=("ready", 0))), exploring()]

    assert Reading(log_of(*HISTORY, *ended, ignorable=True)).findings == []
    assert [errors(*HISTORY[start:]) for start in range(len(HISTORY))] == [[]] * len(HISTORY)
    assert Reading(log_of(*HISTORY)).report.host_loads is False


@pytest.mark.parametrize(
    ("left_out", "code"),
    [
        ([10], "skipped_checkpoint"),
        ([9], "skipped_node"),
        ([7], "skipped_node"),
        ([6, 7], "skipped_node"),
        ([4], None),
    ],
)
def test_a_step_that_no_snapshot_shows_is_found_once_at_its_line(left_out, code):
    kept = [each for n, each in enumerate(HISTORY) if n not in left_out]

    found = Reading(log_of(*kept, ignorable=True)).findings

    assert found[:1] == ([(left_out[0] + 4, code)] if code else [])
    assert len({line for line, _ in found}) <= 1


def without_checkpoint():
    graph = deepcopy(PLAN["graph"])
    graph["nodes"][-1]["kind"] = "task"
    return executing(RUNS[7], {**PLAN, "graph": graph})


@pytest.mark.parametrize(
    ("later", "code"),
    [
        (executing(run("running", "safe", **CHOSEN, safe=("running", 5))), "run_illegal_step"),
        (executing(RUNS[1]), "run_illegal_step"),
        (executing(run("completed", **DONE)), "skipped_checkpoint"),
        (executing({**RUNS[0], "id": "run-2"}), "run_replaced"),
        (executing({**RUNS[7], "planGeneratedAt": "other"}), "run_other_plan"),
        (without_checkpoint(), "plan_changed"),
        (executing(RUNS[7], selectedIds=["db", "pg"]), "plan_uncovered"),
        (exploring(topic=" "), "map_bad_topic"),
        (exploring(nodes=[node("db", "A"), node("db", "B")], links=[]), "map_duplicate_node"),
        (exploring(nodes=[node("db", "A", depth=1)], links=[]), "map_stored_depth"),
        (exploring(nodes=[node(f"n{n}", "A") for n in range(201)], links=[]), "map_too_large"),
        (exploring(links=[link("db", "gone")]), "map_dangling_link"),
        (exploring(links=[link("db", "pg"), link("pg", "db")]), "map_cycle"),
        (exploring(links=[link("db", "pg", "related")]), "map_related_link"),
        (
            exploring(
                nodes=[node(id, id) for id in ("a", "b", "db")],
                links=[link("a", "db"), link("b", "db")],
            ),
            "map_second_parent",
        ),
    ],
)
def test_a_fault_is_found_in_any_snapshot_and_not_only_the_last(later, code):
    assert errors(*HISTORY[:10], later, later, exploring())[0] == code


def test_a_history_becomes_changes_with_every_attempt_and_importing_again_adds_nothing(aura):
    swapped = exploring(links=[link("pg", "db")], layout={"offsets": {"db": {"dx": 12.4, "dy": 0}}})
    swapped["nodes"].append(node("tmp", "Soon gone"))
    log = log_of(swapped, *HISTORY)
    log.add("brainstorm/project", {"project": {"project": {"id": "project-1", "title": "Shop"}}})

    assert imported(aura, log) and not imported(aura, log)

    database, postgres = nodes(aura.person).values()
    assert (database.status, database.source, postgres.parent) == (
        "selected",
        "person",
        database.id,
    )
    assert (postgres.understanding, postgres.open_questions, postgres.next_step, postgres.note) == (
        "Intro",
        "Cost?",
        "Measure",
        NOTE,
    )
    board = aura.agent.call(ReadPlan())
    assert (board.run.status, board.run.unproven, board.sources[0].title) == (
        "completed",
        False,
        "Database",
    )
    assert [each.summary for each in board.run.steps[0].attempts] == [
        "build failed",
        "build completed",
    ]
    assert aura.agent.call(ReadProject()).project.title == "Shop"
    assert aura.agent.call(Verify()).ok


def test_imported_personal_notes_stay_personal_and_out_of_replays(aura):
    log = log_of(*HISTORY)
    overview = {"project": {"id": "project-1", "title": "Shop"}, "sessions": [{"map": exploring()}]}
    log.add("brainstorm/project", {"project": overview}).add(
        "brainstorm/project", {"project": [NOTE]}
    )
    log.save(aura.workspace / "log.jsonl")

    imported(aura, log)

    assert len(ids := personal_ids(aura)) == 1
    assert SECRET not in everything_an_agent_can_get(aura, ids)
    for name in ("replay.html", "replay.md"):
        aura.ok("session", "replay", "log.jsonl", "-o", name)
        assert SECRET not in (aura.workspace / name).read_text(encoding="utf-8")
    assert len(replay(aura.workspace / "log.jsonl").sessions[0][1][0].items) == 1


def test_a_version_1_plan_becomes_a_chain_whose_ticks_are_skipped(aura):
    history = (version_1(), version_1(0), version_1(1))
    assert errors(*history) == []

    imported(aura, log_of(*history))

    board = aura.agent.call(ReadPlan())
    assert [(s.id, s.status, s.tries) for s in board.run.steps] == [
        ("one", "ready", 0),
        ("exec-node-2", "completed", 0),
        ("three", "pending", 0),
    ]
    assert board.step("one").completion_criteria == ["快", "稳"]
    assert board.plan.uncovered[0].source_node_ids == [aura.agent.call(ReadMap()).pool[1]]
    aura.person.call(ConfirmPlan())
    aura.person.call(DriveRun("begin"))
    aura.agent.call(TakeStep())
    seen = aura.agent.call(Record(text="done")).id
    assert (
        aura.agent.call(ReportStep(board.run.id, "one", "completed", "Done", [seen])).current
        == "three"
    )


def test_a_log_can_neither_plant_a_live_run_nor_move_one_that_the_person_took_over(aura):
    imported(aura, log_of(*HISTORY[:-1]))
    assert "Active run" not in aura.agent.call(Package()).markdown
    assert aura.agent.call(Inbox()).total == 0
    assert refusal(aura.person, DriveRun("approve")).code == "not_confirmed"
    aura.person.call(ConfirmPlan())
    add(aura.person, "Added here")

    imported(aura, log_of(*HISTORY, exploring(), executing(), executing(RUNS[0])))

    assert [each.status for each in aura.agent.call(ListRuns()).runs] == ["waiting"]
    assert aura.agent.call(Inbox()).counts["checkpoint"] == 1
    assert len(nodes(aura.agent)) == 3 and aura.agent.call(Verify()).ok


def test_a_growing_log_leaves_alone_the_plan_that_the_person_wrote_in_its_place(aura):
    imported(aura, log_of(*HISTORY[:2]))
    only = step("only", "task", *aura.agent.call(ReadMap()).pool)
    aura.person.call(plan_request({"startNodeId": "only", "nodes": [only]}))

    imported(aura, log_of(*HISTORY[:2], HISTORY[-1]))

    board = aura.agent.call(ReadPlan())
    assert (len(board.plan.graph.nodes), board.runs) == (1, [])


def execution(stored=None, **fields):
    head = {"schema": "dsh.brainstorm.execution", "version": 1, "topic": "Storage"}
    return {
        **head,
        "sources": [{"id": "db", "title": "Database"}],
        "finalPlan": PLAN,
        "executionRun": stored,
        **fields,
    }


def faults(document):
    return [fault.code for fault in check_execution(json.dumps(document).encode()).faults]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        *((execution(stored), []) for stored in (None, *RUNS)),
        (
            execution(schema="other", version=2, sources=[]),
            ["bad_schema", "bad_version", "unknown_source"],
        ),
        (execution(finalPlan=None), ["no_plan"]),
        (execution(run("ready", "safe", safe=("ready", 0))), ["skipped_node"]),
        (execution(run("completed", **DONE)), ["skipped_checkpoint"]),
        (execution(run("running", "build", build=("ready", 0))), ["bad_state"]),
        (execution(run("ready", "review", **DONE, review=("ready", 0))), ["bad_state"]),
        (
            execution(run("ready", "build", build=("ready", -1), safe=("running", 1))),
            ["bad_attempts", "bad_state"],
        ),
        (
            execution(run("ready", "build", build=("ready", 0, "quick"), other=("pending", 0))),
            ["unknown_node", "bad_route_key"],
        ),
        (execution(run("cancelled", **BUILT, choose=("completed", 1, "no"))), ["bad_route_key"]),
        (execution({**RUNS[0], "completedAt": WHEN}), ["bad_state"]),
        (execution({**RUNS[-1], "currentNodeId": "review"}), ["bad_state"]),
    ],
)
def test_each_rule_of_an_execution_json(document, expected):
    assert faults(document) == expected


def test_plan_check_needs_no_daemon_and_reads_a_file_as_people_save_it(fresh):
    text = json.dumps(execution(RUNS[4]), indent=2).replace("\n", "\r\n").replace(": 2,", ": 2.0,")
    (fresh.workspace / "good.json").write_bytes(text.encode("utf-8-sig"))

    assert fresh.ok("plan", "check", "good.json")["faults"] == []
    for data in (b"", b"[" * 100_000, text[:-9].encode()):
        ran = fresh.run("plan", "check", "-", "--json", stdin=data)
        assert (ran.code, ran.json["ok"], ran.json["faults"][0]["code"]) == (
            1,
            False,
            "invalid_json",
        )
    assert fresh.refused("plan", "check", "absent.json")["code"] == "unreadable"
    assert not fresh.home.root.exists()


def places(value):
    for key, each in value.items() if type(value) is dict else enumerate(value):
        yield value, key
        if type(each) in (dict, list):
            yield from places(each)


ODD = st.sampled_from(
    [None, True, -1, 1e300, 2**63, "", "build", "completed", [], [[]], {}, {"id": {}}]
)


@given(st.randoms(use_true_random=False), st.lists(ODD, min_size=1, max_size=3))
def test_no_damage_makes_the_readers_fail(random, values):
    for original in (execution(RUNS[6]), HISTORY[7], HISTORY[10], version_1(1)) * 2:
        document = json.loads(json.dumps(original))
        for value in values:
            holder, key = random.choice(list(places(document)))
            holder[key] = deepcopy(value)

        checked = check_execution(json.dumps(document).encode())
        reading = Reading(log_of(HISTORY[6], document, HISTORY[8]))

        assert checked.ok == (not checked.faults)
        assert not any(SECRET in entry.body.content() for entry in reading.all)
