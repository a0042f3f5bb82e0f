"""What only OpenCode does, mostly through the server that its TUI talks to."""

import json
from contextlib import closing

from aura.schema.events import conversation_id
from aura.schema.outbox import ListOutbox, SendMessage
from aura.schema.sessions import PACKAGE_HEADING
from tests.real_hosts.model import Step
from tests.real_hosts.terminal import Terminal
from tests.real_hosts.test_real_hosts import events, states
from tests.waiting import eventually


def typed(aura):
    return [each.excerpt for each in events(aura, "session.entry") if each.facts.get("typed")]


def test_a_person_at_opencode_is_served_and_can_undo_a_turn(host):
    aura, prompt = host.aura, "Never use semicolons, 不要分号"
    host.model.script = [host.tool("aura_record", text="A note"), Step(text="That ends the turn.")]

    with closing(Terminal([host.program], host.env, host.folder)) as screen:

        def enter(line, shown):
            screen.type(line)
            screen.until(lambda: shown in screen.text)
            screen.type("\r")

        screen.until(lambda: "Ask anything" in screen.text)
        enter(prompt, "semicolons")
        screen.until(
            lambda: "That ends the turn." in screen.text and "interrupt" not in screen.text
        )
        (said,) = [each for each in events(aura, "session.entry") if each.facts.get("typed")]
        enter("/undo", "Undo previous")
        screen.until(lambda: events(aura, "session.entry")[-1].facts.get("withdrawn"))

    assert PACKAGE_HEADING in host.model.requests[0]
    assert said.excerpt == prompt and "scripted" not in said.facts
    assert [each.conversation for each in events(aura, "note")] == [said.conversation]


def test_opencode_is_woken_by_a_message(host):
    host.serve()
    session, _ = host.converse("First")
    aura, conversation = host.aura, conversation_id(session)
    eventually(lambda: aura.person.call(ListOutbox()).delivery(conversation, True) == "at_once")

    aura.person.call(SendMessage(text="Start the next step", conversation=conversation))

    eventually(lambda: "Start the next step" in host.model.requests[-1])
    eventually(lambda: states(aura) == ["confirmed"])
    assert typed(aura) == ["First"]


def test_an_opencode_subagent_gets_the_tools_and_its_prompt_is_not_the_persons(host):
    task = {"description": "Note", "prompt": "Take a note", "subagent_type": "general"}

    session, (_, child, *_) = host.converse(
        "Delegate", Step("task", task), host.tool("aura_record", text="From the child")
    )

    tools = {tool["name"]: tool["input_schema"] for tool in json.loads(child)["tools"]}
    assert tools["aura_record"]["required"] == ["text"]
    (note,) = events(host.aura, "note")
    described = {e.conversation: e.facts for e in events(host.aura, "session.described")[::-1]}
    assert described[note.conversation]["parent"] == conversation_id(session)
    assert typed(host.aura) == ["Delegate"]


def test_opencode_gets_new_memory_with_a_prompt_and_pinned_memory_in_a_subagent(host):
    aura, text = host.aura, "Run the migration before the tests"
    host.serve()
    session, _ = host.converse("First")
    source = aura.ok("record", "The tests failed")["id"]
    proposal = ["--layer", "high", "--key", "migrate", "--text", text, "--reason", "It failed"]
    proposed = aura.ok("remember", *proposal, "--source", source, "--pin")
    aura.ok("review", proposed["id"], "accept", "--yes", terminal=True)
    task = {"description": "Look", "prompt": "Look around", "subagent_type": "general"}

    _, (own, child, *_) = host.converse("Delegate", Step("task", task), resume=session)

    assert text in json.dumps(json.loads(own)["messages"]) and text in child
    assert PACKAGE_HEADING not in child and typed(aura) == ["First", "Delegate"]
    host.post("/instance/dispose")
    host.converse("After the plugin has started again", resume=session)
    assert len({each.conversation for each in events(aura, "package")}) == 2


def test_in_opencode_a_command_a_fork_and_an_undo_leave_only_what_the_person_said(host):
    host.serve()
    session, _ = host.converse("First")
    host.post(f"/session/{session}/command", command="check", arguments="the cache")
    host.converse("Forked", resume=host.post(f"/session/{session}/fork")["id"])
    host.converse("Never use semicolons in this project", resume=session)
    assert typed(host.aura)[:3] == ["First", "/check the cache", "Forked"]

    host.post(f"/session/{session}/revert", messageID=host.last_reply["parentID"])
    _, (request,) = host.converse("Go on", resume=session)

    assert PACKAGE_HEADING in request and "Never use semicolons" not in request
    assert typed(host.aura)[3:] == ["Never use semicolons in this project", "Go on"]
    assert host.aura.ok("session", "import", "--yes", terminal=True)["events"] == 0


def test_opencode_loses_its_own_todo_tool_once_markers_are_taught(host):
    assert '"name": "todowrite"' in host.converse("Before")[1][0]
    host.aura.ok("connect", "opencode", "--yes", "--with", "teach-todos", terminal=True)

    _, (request,) = host.converse("After")

    assert "[[todo:" in request and '"name": "todowrite"' not in request
