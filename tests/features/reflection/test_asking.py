"""The ways to start a reflection, and the line at the end of a turn."""

import json
import os
import sys

import psutil
import pytest
from playwright.sync_api import expect

from aura.daemon.hosts.opencode.setup import OpenCodeSetup
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.memory import Remember
from aura.schema.outbox import ListOutbox
from aura.schema.reflection import MeasureReflection, request_to_reflect
from aura.schema.review import Review
from tests.features.capture.test_mcp import Stdio
from tests.features.reflection.test_reflect import bring
from tests.logs import Claude

SAID = "We use pnpm here, never npm"


@pytest.fixture
def claude(fresh):
    """Put a `claude` on the PATH that fails at once, and return the file for what it was asked."""
    if os.name == "nt":
        pytest.skip("The stand-in for the host is a script")
    program, asked = fresh.user_home / "claude", fresh.user_home / "asked"
    code = f"import sys; open({str(asked)!r}, 'w').write(input()); sys.exit('Please log in.')"
    program.write_text(f"#!{sys.executable}\n{code}\n", encoding="utf-8")
    program.chmod(0o755)
    fresh.env["PATH"] = str(fresh.user_home) + os.pathsep + os.defpath
    return asked


def test_no_model_runs_until_a_person_has_seen_the_size_and_agreed(fresh, claude):
    bring(fresh, Claude().prompt(SAID))
    assert fresh.refused("reflect", "--yes", terminal=True)["code"] == "not_connected"
    fresh.ok("connect", "claude-code", "--yes", terminal=True)
    size = fresh.agent.call(MeasureReflection())

    assert f"{size} to Claude Code" in fresh.run("reflect", "--dry-run").out
    assert fresh.refused("reflect", "--yes")["code"] == "person_only"
    assert f"{size} to Claude Code" in fresh.run("reflect", terminal=True, typed="\n").err
    assert not claude.exists()

    failure = fresh.refused("reflect", terminal=True, typed="y\n")

    assert claude.read_text() == size.request
    assert "Please log in." in failure["message"] and "Still to read" in failure["message"]


def test_ctrl_c_ends_the_host_and_says_what_is_left(fresh, claude):
    script = f"#!/bin/sh\necho $$ > '{claude}'\nsleep 1\nkill -INT $PPID\nexec sleep 100\n"
    claude.with_name("claude").write_text(script, encoding="utf-8")
    bring(fresh, Claude().prompt(SAID))
    fresh.ok("connect", "claude-code", "--yes", terminal=True)

    assert fresh.ok("reflect", "--yes", terminal=True)["pages_left"] == 2
    assert not psutil.pid_exists(int(claude.read_text()))


@pytest.mark.parametrize("answer", ["", "y"])
def test_connecting_offers_it_after_importing_history(fresh, claude, answer):
    log = Claude(cwd=str(fresh.workspace)).prompt("Please tidy the changelog").reply("Done.")
    log.save(fresh.user_home / ".claude" / "projects" / "shop" / "claude-1.jsonl")
    offers = ("--with", "history", "--with", "allow-tools", "--with", "teach-todos")

    ran = fresh.run("connect", "claude-code", *offers, terminal=True, typed=f"y\n{answer}\n")

    assert ran.code == 0 and "to Claude Code and its model" in ran.err
    assert claude.exists() == bool(answer)


def test_the_request_can_go_through_the_outbox(aura):
    bring(aura, Claude().prompt(SAID))
    request = aura.agent.call(MeasureReflection()).request

    aura.ok("reflect", "--outbox", "--yes", terminal=True)

    assert [each.text for each in aura.person.call(ListOutbox()).messages] == [request]


def test_the_page_gives_the_size_and_queues_the_request(aura, browse):
    bring(aura, Claude().prompt(SAID))
    size, page = aura.agent.call(MeasureReflection()), browse(aura, "inbox")

    page.get_by_role("link", name="Have your agent reflect").click()
    expect(page.locator("#size")).to_contain_text(f"about {size.kilobytes} KB")
    page.get_by_role("button", name="Ask the agent to reflect").click()

    expect(page.locator(".message")).to_contain_text("Queued")
    (message,) = aura.person.call(ListOutbox()).messages
    # An imported conversation may never be prompted again, so it is not the default.
    assert (message.text, message.conversation) == (size.request, None)


def test_it_is_an_mcp_prompt(aura):
    with Stdio(aura) as server:
        (listed,) = server.ask("prompts/list")["prompts"]
        (message,) = server.ask("prompts/get", name=listed["name"])["messages"]

    assert "prompts" in server.greeting["capabilities"]
    assert message["content"]["text"] == request_to_reflect()


def test_only_the_turn_that_left_a_waiting_proposal_ends_with_a_line(aura):
    def propose(key):
        fields = {"text": key, "source": SAID, "reason": "Said.", "session": "talk"}
        return aura.agent.call(Remember(layer="high", key=key, **fields)).id

    def stop(session="talk"):
        payload = {"hook_event_name": "Stop", "session_id": session, "cwd": str(aura.workspace)}
        return aura.run("hook", stdin=json.dumps(payload).encode()).out

    bring(aura, Claude().prompt(SAID))
    assert stop() == ""
    _, _, signed = map(propose, ("one", "two", "three"))
    aura.person.call(Review(id=signed, action="accept"))

    assert stop("another") == ""
    ((field, line),) = json.loads(stop()).items()
    assert field == "systemMessage"
    assert line.startswith("Aura: 2 new proposals await signing: http://")
    assert line.endswith("#/inbox") and "token" not in line
    assert stop() == ""


def test_opencode_is_never_run_without_the_settings_in_its_environment(tmp_path, monkeypatch):
    setup, variable = OpenCodeSetup(Home(tmp_path), str(tmp_path)), "OPENCODE_CONFIG_CONTENT"

    monkeypatch.setenv(variable, '{"model": "local/big"}')
    how = setup.headless("opencode", [], tmp_path, tmp_path)
    assert json.loads(how.environment[variable])["model"] == "local/big"

    monkeypatch.setenv(variable, '{"model": "local/big",}')
    with pytest.raises(Refused, match="trailing commas"):
        setup.headless("opencode", [], tmp_path, tmp_path)
