import json

import psutil
import pytest
from playwright.sync_api import expect

from aura.schema.archive import Log
from aura.schema.events import conversation_id
from tests.features.capture.transcripts import Transcript, follow


def hook(aura, event="SessionStart", *options, session="s1", **payload):
    payload |= {"hook_event_name": event, "session_id": session, "cwd": str(aura.workspace)}
    ran = aura.run("hook", *options, stdin=json.dumps(payload).encode())
    assert (ran.code, ran.err) == (0, "")
    return json.loads(ran.out or "{}")


def test_a_start_hands_over_the_package_and_tells_the_person_one_line(aura):
    source = aura.ok("record", "The suite needs a database")["id"]
    memory = ["--layer", "high", "--key", "db", "--text", "Start it first", "--reason", "Seen"]
    aura.ok("remember", *memory, "--source", source)

    started, compacted = hook(aura), hook(aura, source="compact")

    line, context = started["systemMessage"], started["hookSpecificOutput"]["additionalContext"]
    assert "1 item awaits" in line and line.endswith(conversation_id("s1")) and "\n" not in line
    assert "aura_agent" not in line and "Start it first" not in context
    assert compacted == {"hookSpecificOutput": started["hookSpecificOutput"]}
    assert len(aura.agent.call(Log(type="package", session="s1")).events) == 2
    assert hook(aura, "UserPromptSubmit") == hook(aura, "Stop") == {}


def test_the_installed_hook_is_silent_where_its_host_is_not_connected(fresh):
    assert hook(fresh, "SessionStart", "--host", "codex") == {}
    follow(fresh, "codex")
    assert hook(fresh, "SessionStart", "--host", "codex")


def test_with_the_daemon_hung_each_conversation_is_told_once(fresh):
    daemon = psutil.Process(fresh.status().pid)
    daemon.suspend()
    try:
        said = [hook(fresh, "UserPromptSubmit", session=session) for session in ("a", "a", "b")]
    finally:
        daemon.resume()

    assert ["aura doctor" in each.get("systemMessage", "") for each in said] == [True, False, True]


def test_a_running_conversation_is_told_once_that_capture_has_stopped(fresh):
    follow(fresh)
    hook(fresh)
    fresh.ok("pause", terminal=True)

    first, second = (hook(fresh, "UserPromptSubmit") for _ in range(2))

    assert "aura resume" in first["systemMessage"] and second == {}


def test_with_nowhere_to_write_only_the_start_tells_the_person(fresh, tmp_path):
    (tmp_path / "file").touch()
    nowhere = ["--home", tmp_path / "file" / "aura"]

    assert "cannot keep its data" in hook(fresh, "SessionStart", *nowhere)["systemMessage"]
    assert hook(fresh, "UserPromptSubmit", *nowhere) == {}


@pytest.mark.parametrize(
    "stdin", [b"", b"\xff{", b"[1]", b"[" * 99_999, b'{"hook_event_name": []}'], ids=len
)
def test_no_input_and_no_option_makes_it_fail(aura, stdin):
    for options in ([], ["--unknown"]):
        ran = aura.run("hook", *options, stdin=stdin)
        assert (ran.code, ran.out, ran.err) == (0, "", "")


def test_the_address_in_the_line_becomes_the_conversations_live_page(fresh, browse):
    follow(fresh)
    log, page = Transcript(fresh), browse(fresh)
    page.wait_for_selector("#content")

    page.goto(hook(fresh, session=log.session)["systemMessage"].rpartition(" ")[2])
    page.wait_for_selector("#page-session")
    log.write(log.prompt("Fix the build"))

    expect(page.locator("#content")).to_contain_text("Fix the build")
