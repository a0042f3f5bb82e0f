"""The hosts' interactive modes. Every wait is for a condition on the screen or in the ledger."""

from contextlib import closing

import psutil

from aura.schema.events import conversation_id
from aura.schema.outbox import SendMessage
from aura.schema.sessions import PACKAGE_HEADING
from tests.driver import AURA
from tests.real_hosts.model import Step
from tests.real_hosts.terminal import Interactive
from tests.real_hosts.test_real_hosts import events, results, states
from tests.waiting import eventually

MEMORY = "The migration must run before the tests"


def prompts(aura):
    return [each for each in events(aura, "session.entry") if each.facts["kind"] == "prompt"]


def test_a_person_at_claude_code_or_codex_is_served_and_captured(host):
    aura = host.aura
    proposal = {"layer": "high", "key": "migrate-first", "text": MEMORY, "reason": "It failed"}
    said = []

    def say(prompt):
        said.append(prompt)
        return prompt

    with closing(Interactive(host)) as screen:
        requests = screen.converse(
            say("Run the tests, 请运行测试"),
            host.shell("echo no such table $((40 + 2)) >&2; exit 3"),
            host.tool("aura_remember", source="no such table 42", **proposal),
        )
        assert PACKAGE_HEADING in requests[0]
        aura.person.call(SendMessage(text="Mind the cache"))
        for _ in range(5):  # On a busy machine a hook gives up, and the next prompt takes it.
            (second,) = screen.converse(say(f"Go on, {len(said)}"))
            if "Mind the cache" in second:
                break
        eventually(lambda: states(aura) == ["confirmed"])
        (third,) = screen.converse(say("And finish"))
        eventually(lambda: len(prompts(aura)) >= len(said))

    assert second.count("Mind the cache") == third.count("Mind the cache") == 1
    typed = prompts(aura)
    assert [each.excerpt for each in typed] == said
    (failure,) = [each for each in results(aura) if each.facts["outcome"] == "failed"]
    assert failure.facts["exit_code"] == 3 and "no such table 42" in failure.excerpt
    (proposed,) = events(aura, "memory.proposed")
    assert proposed.actor == "agent"
    assert {each.conversation for each in (*typed, failure)} == {proposed.conversation}


def test_tool_calls_follow_a_new_conversation_in_claude_code_or_codex(host):
    aura, words = host.aura, ["First", "Second", "Third"]
    commands = ["/clear", "/new" if host.name == "codex" else "/clear"]

    with closing(Interactive(host)) as screen:
        for word in words:
            requests = screen.converse(word, host.tool("aura_record", text=word))
            assert requests[0].count(PACKAGE_HEADING) == 1
            eventually(lambda word=word: word in [each.excerpt for each in prompts(aura)])
            if commands:
                screen.begin_anew(commands.pop(0))

    asked = {each.excerpt: each.conversation for each in prompts(aura)}
    assert {each.excerpt: each.conversation for each in events(aura, "note")} == asked
    assert len(set(asked.values())) == len(words)


def test_tool_calls_return_to_a_conversation_resumed_in_claude_code_or_codex(host):
    aura = host.aura
    session, _ = host.converse("Earlier", Step(text="We stopped here."))

    with closing(Interactive(host)) as screen:
        screen.converse("Aside", host.tool("aura_record", text="Aside"))
        screen.enter(f"/resume {session}")
        screen.until(lambda: "We stopped here." in screen.text)
        screen.converse("Back", host.tool("aura_record", text="Back"))

    noted = {each.excerpt: each.conversation for each in events(aura, "note")}
    assert noted["Back"] == conversation_id(session) != noted["Aside"]


def test_the_sandbox_of_codex_sends_the_agent_to_the_tool(host):
    command = f"AURA_HOME={host.aura.home.root} {AURA} search migration"

    _, requests = host.converse("Look it up", host.shell(command))

    assert "Call the tool `aura_search`" in requests[-1]


def test_a_daemon_that_claude_code_or_codex_starts_has_the_persons_variables_only(host):

    host.aura.stop()
    persons = {"SSH_AUTH_SOCK": str(host.folder / "no-agent"), "AURA_SUMMARY_KEY": "made-up"}
    host.env |= persons

    host.converse("Hello")

    found = psutil.Process(host.aura.status().pid).environ()
    assert persons.items() <= found.items()
    assert [name for name in found if name.startswith(("CLAUDE", "CODEX"))] == []
