import re

import pytest

from aura.daemon.features.sessions.queries import SESSIONS_AT_FIRST
from aura.schema.archive import Show
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import CallTool, HostStatus
from aura.schema.ledger import Forget
from aura.schema.reading import ListSessions, ShowSession
from aura.schema.search import Search
from aura.schema.times import iso
from tests.features.reading.test_handoff import MINUTE_MS, begun, imported, unfinished
from tests.logs import BUILDERS, START_MS, Claude, Codex, conversation


def found(aura, words):
    return aura.agent.call(Search(query=words)).hits[0].id


def mended(aura):
    log = begun(aura).prompt("Fix the totals").bash("pytest -q", "FAILED test_walrus", 1)
    log.tool("Edit", {"file_path": f"{aura.workspace}/cart.py"}, "ok").bash("ls", "cart.py")
    return log.bash("pytest -q", "3 passed").reply("Mended.")


@pytest.mark.parametrize("host", BUILDERS)
def test_an_entry_is_shown_with_those_around_it_in_its_own_conversation(aura, host):
    other = begun(aura, session="other").prompt("Unrelated")
    imported(aura, conversation(BUILDERS[host](cwd=aura.workspace)), other)
    id = found(aura, "test_total")

    shown = aura.agent.call(Show(id=id))

    assert shown.command == "pytest -q" and "checkout" in shown.title and shown.passed is None
    assert [each.text[:4] for each in shown.before] == ["prom", "call", "resu", "call"]
    assert [each.text for each in shown.after] == ["reply: The total is rounded **twice**."]
    assert len(aura.ok("show", id, "--around", 1)["before"]) == 1


def test_a_failure_leads_to_what_made_it_pass(aura):
    imported(aura, mended(aura))
    id = found(aura, "test_walrus")

    passed = aura.agent.call(Show(id=id)).passed

    assert [each.text for each in passed.changes] == ["Edit cart.py"]
    assert aura.agent.call(Show(id=passed.run.id)).text == "3 passed"
    assert aura.agent.call(Show(id=passed.run.id)).passed is None
    assert passed.run.id in aura.run("show", id).out
    assert passed.run.id in aura.agent.call(CallTool(name="aura_show", arguments={"id": id})).text


def test_the_list_is_filtered_and_paged(aura):
    first = begun(aura, session="a", gitBranch="main").prompt("Add Refunds now")
    first.common["gitBranch"] = "refunds"
    first.tool("Write", {"file_path": f"{aura.workspace}/src/pay/cart.py"}, "ok")
    second = begun(aura, Codex, 60, session="b", git={"branch": "main"}).prompt("Read the cart")
    third = begun(aura, minutes=120, session="c").prompt("Other")
    third.tool("Write", {"file_path": f"{aura.workspace}/src/my_cart.py"}, "ok")
    imported(aura, first, second.bash("cat src/pay/cart.py", "x"), third)

    def listed(*arguments):
        return "".join(s["session"] for s in aura.ok("session", "list", *arguments)["sessions"])

    assert listed() == "cba" and listed("--limit", 1, "--offset", 1) == "b"
    assert listed("--host", "codex") == "b" and listed("--title", "refunds ADD") == "a"
    assert listed("--branch", "main") == "ba" and listed("--branch", "refunds") == "a"
    assert listed("--since", iso(START_MS + 30 * MINUTE_MS)) == "cb"
    assert listed("--until", iso(START_MS + 30 * MINUTE_MS)) == "a"
    for name in ("cart.py", "./src/pay/", aura.workspace / "src/pay/cart.py"):
        assert listed("--file", name) == "a"
    assert aura.agent.call(ListSessions(limit=2)).next_offset == 2
    assert aura.agent.call(ListSessions(limit=3)).next_offset is None


def test_an_old_conversation_is_listed_by_a_file_that_its_subagent_changed(aura):
    child = Claude("old", aura.workspace, isSidechain=True, agentId="a1").prompt("Edit")
    child.tool("Write", {"file_path": f"{aura.workspace}/docs/购物车 v2.md"}, "ok")
    child.bash("touch +", "")
    parent = Claude("old", aura.workspace).prompt("Delegate")
    parent.tool("Agent", {"prompt": "Edit"}, "Done", details={"agentId": "a1"})
    newer = [Claude(f"new{number}", aura.workspace) for number in range(SESSIONS_AT_FIRST + 2)]
    for number, log in enumerate(newer, 1):
        log.now_ms += number * MINUTE_MS
        log.prompt("Look").bash("cat 'docs/购物车 v2.md'", "x")
    aura.agent.call(ImportSession(path=str(child.save(aura.user_home / "agent-a1.jsonl"))))
    imported(aura, parent, *newer)

    def listed(**filters):
        return [each.session for each in aura.agent.call(ListSessions(**filters)).sessions]

    assert listed(limit=100) == [*(log.session for log in reversed(newer)), "old"]
    assert listed(file="购物车 v2.md") == listed(file="+") == ["old"]
    assert listed(file="购物 v2.md") == []


def test_only_a_person_lists_every_workspace(aura):
    (other := aura.user_home / "other").mkdir()
    log = conversation(Claude("far", cwd=other)).save(aura.user_home / "far.jsonl")
    aura.person.call(ImportSession(path=str(log), workspace=str(other)))
    imported(aura, unfinished(aura))

    every = aura.ok("session", "list", "--all", "--limit", 1000, terminal=True)["sessions"]
    by_tool = aura.person.call(CallTool(name="aura_session_list", arguments={"all": True}))

    assert {each["workspace"] for each in every} >= {str(other), str(aura.workspace)}
    assert [each["session"] for each in aura.ok("session", "list")["sessions"]] == ["claude-1"]
    assert aura.refused("session", "list", "--all")["code"] == "person_only"
    assert by_tool.text.startswith("person_only")
    assert aura.refused("session", "show", "far")["code"] == "not_found"


def test_a_digest_has_every_turn_once_in_pages_and_nothing_forgotten(aura):
    log = unfinished(aura)
    for number in range(60):
        log.prompt(f"Step {number}. " + "很长 `` " * 90).reply("ok " * 500)
    imported(aura, log)
    aura.person.call(Forget(id=found(aura, "floats")))

    first = aura.ok("session", "show", "claude-1")
    id, count = conversation_id("claude-1"), first["pages"]
    pages = [aura.agent.call(ShowSession(id, page + 1)).markdown for page in range(count)]

    assert pages[0] == first["markdown"] and "Ask for page 2" in pages[0]
    assert all(len(page.encode()) <= 8000 for page in pages) and "floats" not in pages[0]
    assert re.findall(r"Step (\d+)\.", "".join(pages)) == list(map(str, range(60)))
    assert "last changed src/refund.py" in pages[0] and "FAILED test_refund" in pages[0]
    with pytest.raises(Refused, match=f"ends with page {count}"):
        aura.agent.call(ShowSession(id, count + 1))


def test_a_conversation_of_notes_alone_is_listed_shown_and_handed_over(aura):
    imported(aura, begun(aura, session="logged").prompt("Fix the totals"))
    aura.ok("record", "Seen in the log too", "--session", "logged")
    aura.ok("record", "In no conversation")
    ids = [aura.ok("record", text, "--session", "S")["id"] for text in ("Build is slow", "Cached")]

    listed = aura.ok("session", "list")["sessions"]

    assert [(each["session"], each["host"], each["title"]) for each in listed] == [
        ("S", "", "Build is slow"),
        ("logged", "claude-code", "Fix the totals"),
    ]
    for command in (
        ("session", "show", "S"),
        ("session", "show", listed[0]["id"]),
        ("handoff", "S"),
    ):
        assert f"[{ids[0]}] Build is slow\n[{ids[1]}] Cached" in aura.ok(*command)["markdown"]
    assert "Seen in the log too" in aura.ok("session", "show", "logged")["markdown"]
    for narrower in ({"host": "codex"}, {"until": "2001-01-01"}, {"file": "a"}, {"branch": "a"}):
        assert aura.agent.call(ListSessions(**narrower)).sessions == []
    for id in ids:
        aura.person.call(Forget(id=id))
    assert len(aura.agent.call(ListSessions()).sessions) == 1
    assert aura.refused("session", "show", "S")["code"] == "not_found"


def test_an_import_counts_as_the_hosts_last_capture(aura):
    imported(aura, mended(aura))

    states = aura.agent.call(HostStatus()).hosts

    assert [each.host for each in states if each.last_capture] == ["claude-code"]
