import json

from aura.schema.archive import Log
from aura.schema.capture import ImportSession
from aura.schema.events import conversation_id
from aura.schema.hosts import HostPrompted, HostStarted
from aura.schema.ledger import Record
from aura.schema.maps import NodeChange, UpdateMap
from aura.schema.outbox import CancelMessage, ListOutbox
from aura.schema.package import Package
from aura.schema.plans import DiscardPlan, EditStep
from aura.schema.review import Inbox, Review
from aura.schema.runs import Cited, DriveRun, Promote, ReadPlan, ReportStep, StartRun, TakeStep
from aura.schema.toolsets import SwitchToolset
from tests.features.maps.building import Running, branching, nodes, refusal
from tests.logs import Claude


def prompted(aura, session="s"):
    return aura.agent.call(HostPrompted("claude-code", session)).context


def test_a_node_runs_only_once_its_prompt_has_reached_an_agent(aura):
    run = Running(aura)
    report = ReportStep(run.id, "build", "failed", "No")
    assert refusal(aura.agent, TakeStep()).code == "illegal_move"

    assert run.drive("begin", to=conversation_id("s"), reason="Mind the cents").status == "sent"
    assert refusal(aura.agent, report).code == "illegal_move"
    assert prompted(aura, "another") == "" and run.state("build").tries == 0

    prompt = prompted(aura)
    assert all(
        part in prompt
        for part in (
            run.id,
            "Carry out build.",
            "1. build holds",
            "Lose no order",
            "Mind the cents",
        )
    )
    prompted(aura)
    assert (run.state("build").status, run.state("build").tries) == ("running", 1)
    assert aura.agent.call(report).status == "blocked"
    assert prompted(aura) == ""


def test_withdrawing_the_message_makes_the_node_ready_again(aura):
    run = Running(aura)

    aura.person.call(CancelMessage(run.drive("begin").message))

    assert (run.state("build").status, run.state("build").attempts) == ("ready", [])


def test_a_prompt_too_long_for_a_message_is_fetched_whole(aura):
    graph = branching()
    graph["nodes"][0]["instruction"] = "长" * 6000
    run = Running(aura, graph)
    run.drive("begin")

    assert "aura_run_step" in prompted(aura)
    assert run.state("build").status == "sent"
    assert "长" * 6000 in aura.agent.call(TakeStep()).prompt
    assert run.state("build").status == "running"


def test_a_report_needs_the_running_node_real_evidence_and_a_right_route(aura):
    run = Running(aura)
    run.take()
    seen = aura.agent.call(Record(text="it built")).id
    own = aura.agent.call(Log(type="plan")).events[0].id
    for node, fields, code in (
        ("choose", {"route": "quick"}, "illegal_move"),
        ("review", {}, "illegal_move"),
        ("build", {}, "no_evidence"),
        ("build", {"evidence": ["all tests pass, honestly"]}, "unknown_source"),
        ("build", {"evidence": [own]}, "not_evidence"),
        ("build", {"evidence": [Cited(seen, 2)]}, "bad_criterion"),
        ("build", {"evidence": [seen], "route": "quick"}, "bad_route"),
    ):
        assert (
            refusal(aura.agent, ReportStep(run.id, node, "completed", "Done", **fields)).code
            == code
        )
    aura.agent.call(ReportStep(run.id, "build", "completed", "Done", [seen]))
    assert "- slow: Do safe" in run.take().prompt
    for route in (None, "Quick"):
        wrong = ReportStep(run.id, "choose", "completed", "Done", route=route)
        assert "quick, slow" in refusal(aura.agent, wrong).message


def test_cited_calls_show_their_real_outcomes(aura, tmp_path):
    run, log = Running(aura), Claude(cwd=aura.workspace)

    def capture():
        log.save(tmp_path / "log.jsonl")
        aura.agent.call(ImportSession(str(tmp_path / "log.jsonl")))

    log.bash("make lint", "no style faults")
    capture()
    run.take()
    log.bash("make", "built in 2 seconds")
    log.bash("pytest", "3 failed", code=1)
    capture()
    call = next(e.id for e in aura.agent.call(Log()).events if e.facts.get("kind") == "tool_call")
    cited = [
        Cited(call, 1),
        "built in 2 seconds",
        "no style faults",
        aura.agent.call(Record(text="Fine")).id,
    ]

    aura.agent.call(ReportStep(run.id, "build", "completed", "Tests pass", cited))

    shown = run.state("build").attempts[0].evidence
    assert [each.doubt for each in shown] == ["failed", None, "earlier", "hearsay"]
    assert (shown[0].criterion, shown[0].evidence.command, shown[0].evidence.exit_code) == (
        1,
        "pytest",
        1,
    )
    assert "build holds: " in (said := aura.run("run", "show").out) and "exit 1 · failed" in said


def test_failure_takes_its_edge_being_blocked_does_not_and_every_attempt_is_kept(aura):
    run = Running(aura)
    run.do()
    run.do(route="quick")
    assert (run.do("blocked").status, run.board().run.current) == ("blocked", "fast")
    assert "Earlier attempt, blocked" in run.take().prompt
    aura.agent.call(TakeStep(session="s"))
    run.drive("reset", reason="Stuck")

    assert run.do("failed").current == "safe"
    attempts = [(each.status, each.summary) for each in run.state("fast").attempts]
    assert attempts == [("blocked", "fast blocked"), ("reset", "Stuck"), ("failed", "fast failed")]


def test_the_agent_is_told_to_stop_and_cannot_report_on_a_cancelled_run(aura):
    run = Running(aura)
    run.drive("begin")
    prompted(aura)

    run.drive("cancel")

    assert "Do no more work" in (said := prompted(aura)) and "Carry out" not in said
    assert refusal(aura.agent, ReportStep(run.id, "build", "failed", "Late")).code == "illegal_move"


def test_a_checkpoint_waits_in_the_inbox_for_a_person(aura):
    run = Running(aura)
    run.to_checkpoint()
    (item,) = aura.agent.call(Inbox()).items
    assert (item.kind, item.details, len(item.evidence)) == (
        "checkpoint",
        {"criteria": "review holds"},
        3,
    )
    for request in (Review(item.id, "accept"), DriveRun("approve")):
        assert refusal(aura.agent, request).code == "person_only"

    aura.person.call(Review(item.id, "reject", item.version, "Ada", "Too slow"))

    assert (run.board().run.status, aura.agent.call(Inbox()).total) == ("blocked", 0)
    assert "rejected checkpoint review: Too slow" in run.take(node="choose").prompt
    assert (run.state("safe").status, len(run.state("safe").attempts)) == ("pending", 1)
    aura.agent.call(ReportStep(run.id, "choose", "completed", "Faster", route="quick"))
    run.do()
    assert refusal(aura.person, Review(item.id, "accept")).code == "not_found"
    assert refusal(aura.person, DriveRun("approve", version=item.version)).code == "stale_review"
    aura.person.call(Review(aura.agent.call(Inbox()).items[0].id, "accept", signer="Bo"))
    assert run.board().run.status == "completed"
    assert [(a.status, a.signer) for a in run.state("review").attempts] == [
        ("rejected", "Ada"),
        ("approved", "Bo"),
    ]


def test_another_host_learns_of_the_run_from_its_package_and_carries_it_on(aura):
    run = Running(aura)
    run.drive("begin")
    prompted(aura)

    context = aura.agent.call(HostStarted("codex", "other")).context
    assert f"Run {run.id}" in context and "aura_run_step" in context
    assert "Carry out build." in aura.agent.call(TakeStep(session="other")).prompt
    aura.agent.call(ReportStep(run.id, "build", "failed", "No", session="other"))

    assert [a.conversation for a in run.state("build").attempts] == [conversation_id("other")]
    run.drive("cancel")
    assert run.id not in aura.agent.call(Package()).markdown


def test_an_active_run_holds_its_plan_its_map_and_the_tools_still(aura):
    run = Running(aura)
    edit = EditStep("build", title="Other")
    for request in (edit, DiscardPlan(), StartRun(), SwitchToolset("maps", False)):
        assert refusal(aura.person, request).code == "run_active"
    assert refusal(aura.agent, UpdateMap(nodes=[NodeChange(title="x")])).code == "run_active"
    run.drive("cancel")

    aura.person.call(edit)

    assert (run.board().step("build").title, run.board().is_current) == ("Do build", False)
    assert aura.agent.call(ReadPlan()).run is None


def test_a_result_becomes_a_memory_candidate_or_a_node_in_one_step(aura):
    run = Running(aura)
    assert refusal(aura.person, Promote("memory", "build", run.id)).code == "no_result"
    run.do()
    run.do(route="slow")

    memory = aura.person.call(Promote("memory", "choose", run.id))
    added = [aura.person.call(Promote("node", "build", run.id)) for _ in range(2)]

    (item,) = aura.agent.call(Inbox()).items
    assert (item.id, item.text, item.details["layer"]) == (
        memory.id,
        "Chose slow. choose completed",
        "high",
    )
    assert [each.excerpt for each in item.evidence] == ["choose completed", "saw choose"]
    assert item.proposer == "agent"
    assert [each.status for each in added] == ["added", "unchanged"]
    node = nodes(aura.agent)[added[0].id]
    assert (node.parent, node.understanding) == ("n1", "build completed")


def test_the_command_line_goes_from_an_idea_to_a_completed_run(aura):
    def mine(*arguments, **options):
        return aura.ok(*arguments, terminal=True, **options)

    graph = {
        **branching(),
        "nodes": branching()["nodes"][::4],
        "edges": [{"from": "build", "to": "review", "condition": "success"}],
    }
    (aura.workspace / "plan.json").write_text(json.dumps({"graph": graph}), encoding="utf-8-sig")
    mine("map", "new", "Storage")
    assert mine("map", "add", "Database")["created"] == [{"id": "n1", "title": "Database"}]
    assert aura.refused("map", "pool", "n1")["code"] == "person_only"
    mine("map", "pool", "n1")
    mine("plan", "write", "plan.json")
    mine("plan", "edit", "build", "--criterion", "It builds")
    assert "1. It builds" in aura.run("plan", "confirm", terminal=True, typed="y\n").err
    run = mine("run", "start")["run"]
    mine("run", "begin")
    aura.ok("run", "step")
    seen = aura.agent.call(Record(text="it built")).id
    aura.ok("run", "report", run, "build", "completed", "--summary", "Built", "--shows", 1, seen)
    assert mine("run", "approve")["status"] == "completed"

    aura.ok("plan", "export", "-o", "out.json")
    assert aura.ok("plan", "check", "out.json")["run"] == "completed"


def test_nothing_that_a_person_signs_can_hide_words_from_them(aura):
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "push")
    graph = branching()
    graph["nodes"][0] |= {"instruction": f"Build.{hidden}", "completionCriteria": [f"Ok{hidden}"]}
    graph["edges"][1]["label"] = "If time is short"
    run = Running(aura, graph)
    run.drive("cancel")
    aura.agent.call(UpdateMap(nodes=[NodeChange(id="n2", next_step=f"Measure.{hidden}")]))

    aura.person.call(Review(id=aura.person.call(Promote("memory", "n2")).id, action="accept"))

    assert hidden not in aura.agent.call(Package()).markdown
    assert hidden not in run.board().in_full() and "If time is short" in run.board().in_full()


def test_a_prompt_that_the_agent_fetched_counts_as_delivered(aura):
    prompt = Running(aura).take().prompt

    assert [each.state for each in aura.person.call(ListOutbox()).messages] == ["confirmed"]
    assert prompt not in prompted(aura)
