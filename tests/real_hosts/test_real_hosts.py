"""A test runs with the hosts that its name mentions, or else with all of them."""

import subprocess

from aura.schema.archive import Log, Show
from aura.schema.events import conversation_id
from aura.schema.host_variables import HOST_VARIABLES
from aura.schema.hosts import HostStatus
from aura.schema.outbox import ListOutbox, SendMessage
from aura.schema.sessions import PACKAGE_HEADING
from aura.schema.summaries import SummariseStep
from tests.real_hosts.model import Step
from tests.waiting import eventually

MEMORY = "The migration must run before the tests, 先迁移再测试"


def events(aura, type):
    aura.agent.call(HostStatus(look=True))
    return aura.agent.call(Log(type=type, limit=500)).events[::-1]


def results(aura):
    return [each for each in events(aura, "session.entry") if each.facts["kind"] == "tool_result"]


def states(aura):
    return [message.state for message in aura.person.call(ListOutbox()).messages]


def test_a_failure_becomes_a_signed_memory_that_the_next_conversation_starts_with(host):
    aura = host.aura
    aura.stop()  # The host has to start it.
    proposal = {"layer": "high", "key": "migrate-first", "text": MEMORY, "reason": "It failed"}

    session, requests = host.converse(
        "Run the tests",
        host.shell("echo 测试失败 no such table $((40 + 2)) >&2; exit 3"),
        host.tool("aura_remember", source="no such table 42", **proposal),
    )

    assert PACKAGE_HEADING in requests[0]
    assert events(aura, "memory"), [each.excerpt for each in results(aura)]
    (proposed,) = events(aura, "memory.proposed")
    assert (proposed.actor, proposed.conversation) == ("agent", conversation_id(session))
    assert MEMORY not in host.converse("Before signing")[1][0]
    aura.ok("review", proposed.id, "accept", "--yes", terminal=True)
    aura.ok("daemon", "restart")
    assert MEMORY in host.converse("After signing")[1][0]
    (failure,) = [each for each in results(aura) if each.facts["outcome"] == "failed"]
    assert (failure.facts["exit_code"], failure.channel) == (3, "follow")
    assert "测试失败 no such table 42" in aura.agent.call(Show(id=failure.id)).text
    assert aura.ok("doctor")["ok"] and aura.ok("verify")["ok"]
    status = ["git", "status", "--porcelain", "--ignored"]
    assert subprocess.check_output(status, cwd=aura.workspace) == b""


def test_a_message_goes_with_a_prompt_until_the_log_confirms_it(host):
    aura = host.aura
    session, _ = host.converse("First", host.shell("env | cut -d= -f1"))
    assert {*aura.agent.call(Show(id=results(aura)[0].id)).text.split()} & {*HOST_VARIABLES}

    aura.person.call(SendMessage(text="Mind the cache"))
    _, (second,) = host.converse("Second", resume=session)
    eventually(lambda: states(aura) == ["confirmed"])
    _, (third,) = host.converse("Third", resume=session)

    assert second.count("Mind the cache") == third.count("Mind the cache") == 1


def test_another_project_gets_nothing_and_is_not_captured(host):
    host.folder = host.aura.workspace.with_name("other")
    subprocess.run(["git", "init", "-q", host.folder], check=True)

    _, requests = host.converse("A private matter", host.shell("true"))

    assert PACKAGE_HEADING not in requests[0] and "aura_remember" not in requests[0]
    assert events(host.aura, "session") == []
    folders = [each["folder"] for each in host.aura.ok("workspace", "list")["workspaces"]]
    assert str(host.folder) not in folders


def test_the_package_is_handed_over_again_after_compaction(host):
    if host.name == "dsh":
        model = {"id": "deepseek-flash", "contextWindow": 20_000}
        limits = {"thresholdRatio": 0.6, "retainTokens": 500, "maxTokens": 500}
        host.rows += [
            {"id": "llm-deepseek", "config": {"maxTokens": 1000, "models": [model]}},
            {"id": "compaction-basic", "config": {**limits, "headroomTokens": 1000}},
        ]
    filling = Step(
        text="lorem ipsum " * 4000, tokens_in=900_000 if host.name == "codex" else 15_000
    )
    session, _ = host.converse("Fill the window", filling)
    if host.name == "claude-code":
        host.converse("/compact", resume=session)

    _, requests = host.converse("Go on", resume=session)

    assert PACKAGE_HEADING in requests[-1]
    assert any(each.facts["kind"] == "compaction" for each in events(host.aura, "session.entry"))
    starts = {"dsh": 1, "codex": 2, "claude-code": 3, "opencode": 2}[host.name]
    assert len(events(host.aura, "package")) == starts + 1


def test_dsh_is_woken_by_a_message(host):
    session, _ = host.converse("First")
    aura, conversation = host.aura, conversation_id(session)
    eventually(lambda: aura.person.call(ListOutbox()).delivery(conversation, True) == "at_once")

    aura.person.call(SendMessage(text="Start the next step", conversation=conversation))
    host.end_of_turn()

    assert "Start the next step" in host.model.requests[-1]
    eventually(lambda: states(aura) == ["confirmed"])


def test_a_dsh_subagent_gets_the_tools_and_not_the_package(host):
    task = Step("subagent", {"description": "Note", "prompt": "Take a note"})

    session, _ = host.converse("Hand it on, please", task)

    (child,) = eventually(lambda: [r for r in host.model.requests if "Hand it on" not in r])[:1]
    assert "aura_record" in child and PACKAGE_HEADING not in child
    assert [each.conversation for each in events(host.aura, "package")] == [
        conversation_id(session)
    ]


def test_dsh_without_a_terminal_exits_when_its_task_is_done(host):
    (host.aura.user_home / ".dsh" / "cordis.patch.yml").write_bytes(b"# In flow style\n[]\n")
    host.connect()
    host.model.script = [
        host.tool("aura_record", text="From a headless run"),
        host.tool("aura_show"),
    ]

    host.run(*host.profile("headless"), "Take a note")

    assert [each.excerpt for each in events(host.aura, "note")] == ["From a headless run"]
    assert "missing required field `id`" in host.model.requests[-1]


def test_dsh_forwards_reasoning_in_progress_before_any_of_it_is_recorded(host):
    aura, asking = host.aura, SummariseStep(conversation=conversation_id("thinking"))
    host.model.script = [Step(reasoning="I need to check why the migration fails on SQLite.")]
    host.model.may_go_on.clear()

    host.prompt("thinking", "Think")

    assert "migration" in eventually(lambda: aura.person.call(asking).summary)
    assert "reasoning" not in [each.facts["kind"] for each in events(aura, "session.entry")]
    host.model.may_go_on.set()
    host.end_of_turn()
    eventually(lambda: not aura.person.call(asking).summary)


def test_dsh_loses_its_own_todo_tool_once_markers_are_taught(host):
    assert '"name": "todo_write"' in host.converse("Before")[1][0]
    host.aura.ok("connect", "dsh", "--yes", "--with", "teach-todos", terminal=True)

    _, (request,) = host.converse("After")

    assert "[[todo:" in request and '"name": "todo_write"' not in request
