import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from aura.schema.archive import Log
from aura.schema.events import conversation_id
from aura.schema.hosts import HostPrompted, HostStarted
from aura.schema.ledger import Forget
from aura.schema.outbox import ListOutbox
from aura.schema.package import Package
from aura.schema.settings import SetConfig
from aura.schema.todos import ListMarkers, ListTodos, SwitchMarker
from tests.features.workbench.setting import Followed, imported
from tests.logs import BUILDERS, Claude, Codex, Dsh, some_uuid
from tests.waiting import eventually

PLAN = (
    "[[todo:new:Read a[0], then b]] [[todo:new:写测试]] `[[todo:new:no]]` [[todo:dep:2,blocks=1]]"
)


def listed(aura, log):
    todos = aura.person.call(ListTodos(session=log.session)).todos
    return [(todo.id, todo.subject, todo.status, todo.blocked_by) for todo in todos]


@pytest.mark.parametrize("host", BUILDERS)
def test_imported_markers_make_todos_once_and_send_no_feedback(aura, host):
    log = BUILDERS[host]().prompt("Plan. [[todo:new:not an agent's]]").reply(PLAN)
    imported(aura, log)
    log.prompt("Go").bash("cat notes", "[[todo:new:tool output]]")
    imported(aura, log.reply("[[todo:set:1,completed]] [[todo:dep:1,2]]"))

    assert imported(aura, log) == 0
    todos = aura.ok("todo", "list", "--session", log.session)["todos"]
    assert [(t["id"], t["subject"], t["status"], t["blocked_by"]) for t in todos] == [
        (1, "Read a[0], then b", "completed", []),
        (2, "写测试", "pending", [1]),
    ]
    assert aura.person.call(ListOutbox()).messages == []


@pytest.mark.parametrize("host", ["claude-code", "codex", "dsh"])
def test_a_followed_conversation_is_told_its_new_ids_and_errors(fresh, host):
    followed = Followed(fresh, host, log := BUILDERS[host](cwd=fresh.workspace))
    log.prompt("Plan").reply(f"{PLAN} [[todo:dep:1,2]]")
    followed.flush()

    assert len(eventually(lambda: listed(fresh, log))) == 2
    told = fresh.agent.call(HostPrompted(host=host, session=log.session)).context
    assert "Added todo #2: 写测试" in told
    assert "Refused [[todo:dep:1,2]]: #2 already waits for #1" in told


@pytest.mark.parametrize("session", ["plain-name", "0123456789abcdef"])
def test_a_conversation_goes_by_the_hosts_id_or_auras_everywhere(aura, browse, session):
    imported(aura, Claude(session).prompt("Plan the shop").reply("[[todo:new:a]]"))

    for name in (session, conversation_id(session), conversation_id(session).upper()):
        assert len(aura.person.call(ListTodos(session=name)).todos) == 1
        assert aura.agent.call(Log(session=name)).events
    expect(browse(aura, f"session?id={session}").locator("#content")).to_contain_text("the shop")


@pytest.mark.parametrize(("builder", "tool"), [(Claude, "TodoWrite"), (Dsh, "todo_write")])
def test_a_hosts_list_tool_feeds_the_same_list_unless_it_failed(aura, builder, tool):
    log = builder().prompt("Plan").reply("[[todo:new:a]]").prompt("More")
    both = [{"content": "a", "status": "completed"}, {"content": "b", "status": "in_progress"}]
    log.tool(tool, {"todos": both}, "Updated")
    imported(aura, log.tool(tool, {"todos": []}, "No", error="DENIED" if builder is Dsh else True))

    assert listed(aura, log) == [(1, "a", "completed", []), (2, "b", "in_progress", [])]


def test_a_plan_takes_effect_when_its_result_arrives_in_a_later_batch(aura):
    log = Codex().prompt("Plan")
    call = log.call("update_plan", {"plan": [{"step": "a", "status": "in_progress"}]})
    imported(aura, log)
    assert listed(aura, log) == []

    imported(aura, log.output(call, "Plan updated"))
    assert listed(aura, log) == [(1, "a", "in_progress", [])]


def test_claudes_task_numbers_are_told_apart_from_ours(aura):
    log = Claude().prompt("Plan").reply("[[todo:new:mine]]")
    for number, subject in enumerate("abc", 1):
        log.tool(
            "TaskCreate", {"subject": subject}, f"Task #{number} created successfully: {subject}"
        )
    log.tool("TaskUpdate", {"taskId": "1", "status": "completed", "addBlocks": ["2"]}, "Updated")
    imported(aura, log.tool("TaskUpdate", {"taskId": "3", "status": "deleted"}, "Updated"))

    assert listed(aura, log)[1:] == [(2, "a", "completed", []), (3, "b", "pending", [2])]


def test_a_fork_starts_with_the_list_as_it_was(aura):
    parent = Codex("parent").prompt("Plan").reply("[[todo:new:a]]")
    fork = Codex("fork", forked_from_id="parent")
    fork.records[0]["timestamp"], fork.now_ms = parent.records[-1]["timestamp"], parent.now_ms
    imported(aura, parent.prompt("More").reply("[[todo:new:later]]"))
    imported(aura, fork.prompt("Go").reply("[[todo:set:1,completed]]"))

    assert listed(aura, fork) == [(1, "a", "completed", [])]
    assert listed(aura, parent)[0] == (1, "a", "pending", [])


def test_open_todos_are_in_the_package(aura):
    imported(aura, log := Claude().prompt("Plan").reply(f"{PLAN} [[todo:set:1,completed]]"))

    own = aura.agent.call(Package(session=log.session)).markdown
    later = aura.agent.call(Package(session="another")).markdown
    assert "- [pending] #2: 写测试 (waits for #1)" in own and "Read a[0]" not in own
    assert "aura_handoff" in later and "写测试" not in later


def test_forgetting_a_reply_erases_its_todos_and_the_ledger_still_verifies(aura):
    imported(aura, log := Claude().prompt("Plan").reply("[[todo:new:Call zebrafish]]"))

    aura.person.call(Forget(id=aura.person.call(ListTodos()).todos[0].source))

    assert listed(aura, log) == [(1, "(erased)", "pending", [])]
    assert aura.ok("search", "zebrafish")["hits"] == []
    assert aura.ok("verify")["ok"]


def test_the_switches_stop_markers_and_teaching(fresh):
    def started():
        found = fresh.agent.call(HostStarted(host="dsh", session="s"))
        is_taught = "[[todo:new:" in found.context
        assert any(tool.name.endswith("markers_list") for tool in found.tools) == is_taught
        return is_taught, found.hidden_tools

    assert started() == (False, [])
    fresh.person.call(SetConfig(key="markers.teach", value="true"))
    assert started() == (True, ["todo_write"])
    for name in ("todo", None):
        fresh.person.call(SwitchMarker(name=name, enabled=False))
        imported(fresh, log := Claude(f"off-{name}").prompt("Plan").reply(PLAN))
        assert (listed(fresh, log), started()) == ([], (False, []))
        fresh.person.call(SwitchMarker(name=name, enabled=True))
    assert fresh.refused("todo", "markers", "off")["code"] == "person_only"


_FAULTY = """
import sys, time
def crash(marker, state):
    state["half"] = "done"
    sys.exit(1)
def hang(marker, state):
    time.sleep(60)
runs = []
def count(marker, state):
    runs.append(marker)
    return f"ran {len(runs)}"
"""


def test_the_documented_marker_works_and_faulty_ones_harm_no_other(fresh, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "todos.md").read_text(encoding="utf-8")
    (site := tmp_path / "site" / "tally-1.dist-info").mkdir(parents=True)
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (site.parent / "tally_marker.py").write_text(example, encoding="utf-8")
    (site.parent / "faulty.py").write_text(_FAULTY, encoding="utf-8")
    (site / "METADATA").write_text("Name: tally\nVersion: 1\n", encoding="utf-8")
    points = [re.search(r'\ntally = ".*"', page)[0].replace('"', ""), "absent = absent:nothing"]
    points += [f"{name} = faulty:{name}" for name in ("crash", "hang", "count")]
    (site / "entry_points.txt").write_text("\n".join(["[aura.markers]", *points]), encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(site.parent))
    followed = Followed(fresh, "claude-code", log := Claude(cwd=fresh.workspace))

    log.prompt("Go").reply(
        "[[tally:add:flaky]] [[crash:a:b]] [[hang:a:b]] [[absent:a:b]] [[tally:add:flaky]] "
        "[[tally:drop:flaky]] [[count:a:b]] [[todo:new:still here]]"
    )
    followed.flush()
    eventually(lambda: listed(fresh, log))
    fresh.ok("rebuild", terminal=True)
    log.reply("[[count:a:b]]")
    followed.flush()

    assert fresh.person.call(ListTodos()).states == {"tally": {"flaky": 2}}
    told = fresh.agent.call(HostPrompted(host="claude-code", session=log.session)).context
    assert told.count("Refused") == 4 and "tally: flaky is at 2" in told
    assert re.findall(r"count: ran (\d)", told) == ["1", "2"]
    troubled = [kind.name for kind in fresh.agent.call(ListMarkers()).markers if kind.problem]
    assert troubled == ["absent", "hang"]


_PAUSED = """
import os, signal, subprocess, time
from aura.daemon.features.todos.extensions import CALL_SECONDS_MAX, Extension
def paused(marker, state):
    subprocess.Popen(["sh", "-c", f"sleep {CALL_SECONDS_MAX + 1}; kill -CONT {os.getpid()}"])
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(0.1)
    return "done"
print(Extension("paused", lambda: paused).apply(None, {})[1])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It pauses a process with a signal")
def test_a_marker_is_not_blamed_for_a_pause_of_the_whole_daemon():
    assert subprocess.check_output([sys.executable, "-c", _PAUSED], timeout=120) == b"done\n"


def test_the_page_keeps_the_agents_order_and_reaches_every_list_by_its_title(fresh, browse):
    for number in range(22):
        log = Claude(session=some_uuid(number)).prompt(f"Job {number}.")
        for subjects in ("ac", "abc", "cdab"):
            todos = [{"content": each, "status": "pending"} for each in subjects]
            log.tool("TodoWrite", {"todos": todos}, "Updated")
        imported(fresh, log)
    page = browse(fresh, "todos")

    expect(page.locator(".todos").first.locator(".todo-subject")).to_have_text(list("cdab"))
    page.get_by_role("link", name="Show older lists").click()
    expect(page.locator(".todos h2", has_text="Job")).to_have_count(22)
    assert [todo[:2] for todo in listed(fresh, log)] == [(2, "c"), (4, "d"), (1, "a"), (3, "b")]
