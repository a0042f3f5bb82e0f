"""From imported history, through a reflection by each real host, to the next conversation."""

import json
import shlex

from aura.schema.capture import ImportSession
from aura.schema.extraction import Extract
from aura.schema.reflection import REFLECTION_TOOLS, MeasureReflection
from aura.schema.review import Inbox, Review
from tests.logs import Claude
from tests.real_hosts.hosts import Rpc
from tests.real_hosts.model import Step
from tests.real_hosts.test_real_hosts import events
from tests.waiting import eventually

TASKS = ("Fix the totals", "Add a logo", "Speed up search")
SAID = (
    "Please open the pull request as a draft",
    "open a draft pull request please",
    "Open that pull request as a draft, please",
)
RULE = "Open every pull request as a draft."
SUMMARY = "I proposed a rule about drafts."
# What Codex offers whatever its settings say. None can run a command or write in its sandbox.
HARMLESS = {"apply_patch", "update_plan", "request_user_input", "tool_search", "list_mcp_resources"}
HARMLESS |= {"list_mcp_resource_templates", "read_mcp_resource"}


def put_on_path(host):
    """Give `aura` the host's environment, and the host's program under its usual name."""
    name = {"claude-code": "claude"}.get(host.name, host.name)
    offline = host.profile("headless")[2:] if host.name == "dsh" else []
    script = host.aura.user_home / "bin" / name
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [host.program, *offline]))} "$@"\n')
    script.chmod(0o755)
    host.aura.env |= host.env | {"PATH": f"{script.parent}:{host.env['PATH']}"}


def tools_in(request):
    listed = json.loads(request)["tools"]
    inner = [each for tool in listed for each in tool.get("tools", [tool])]
    return {each.get("name", each.get("type")).removeprefix("mcp__aura__") for each in inner}


def test_a_lead_becomes_memory_for_the_next_conversation(host):
    aura = host.aura
    for number, words in enumerate(SAID):
        log = Claude(f"earlier-{number}").prompt(TASKS[number]).reply("Done.")
        path = log.prompt(words).reply("Opened.").save(aura.user_home / f"{number}.jsonl")
        aura.agent.call(ImportSession(path=str(path)))
    put_on_path(host)
    started = aura.user_home / "another-server-started"
    if host.name == "codex":
        host.run("mcp", "add", "another", "--", "touch", started)
    (lead,) = aura.agent.call(Extract()).leads
    reading = aura.agent.call(MeasureReflection()).page.removeprefix("start")
    until = reading.rpartition("-")[2]
    proposal = {"layer": "high", "key": "drafts", "text": RULE, "reason": "Asked three times."}
    host.model.script = [
        host.tool("aura_reflect", page=f"start{reading}"),
        host.tool("aura_reflect", page=f"leads{reading}"),
        host.tool("aura_remember", source=lead.id, **proposal),
        host.tool("aura_reflect", page=f"words{reading}"),
        host.tool("aura_reflect", page=f"words-{until}-{until}"),
        Step(text=SUMMARY),
    ]

    outcome = aura.ok("reflect", "--yes", terminal=True)

    assert outcome == {"host": host.name, "proposed": 1, "pages_left": 0}
    first, *_, last = host.model.requests
    assert f"start{reading}" in first
    assert f"in 3 conversations (source {lead.id})" in last and "You are done. Tell" in last
    if host.name == "codex":  # It finds Aura's tools by searching.
        assert tools_in(first) <= HARMLESS | set(REFLECTION_TOOLS)
    else:
        assert tools_in(first) - {"DeferredToolPlaceholder"} == set(REFLECTION_TOOLS)
    assert not started.exists()
    (item,) = aura.person.call(Inbox()).items
    assert item.evidence[0].id in lead.sources
    summary = eventually(lambda: [e for e in events(aura, "session.entry") if e.excerpt == SUMMARY])
    assert summary[0].facts["echo"]

    aura.person.call(Review(id=item.id, action="accept"))
    _, requests = host.converse("Open a pull request for this")

    assert RULE in requests[0]


def test_claude_code_shows_a_line_after_a_turn_that_left_a_proposal(host):
    said = "We indent with tabs in this project"
    proposal = host.tool("aura_remember", layer="high", key="k", text=said, source=said, reason="r")

    def output(prompt, *script):
        host.model.script = list(script)
        model = ["--model", "claude-sonnet-4-5"]
        return host.run("-p", prompt, *model, "--verbose", "--output-format=stream-json").decode()

    assert "Aura: 1 new proposal awaits signing: http://" in output(said, proposal)
    assert "new proposal" not in output("Hello")


def test_codex_shows_a_line_after_a_turn_that_left_a_proposal(host):
    said = "We indent with tabs in this project"
    proposal = host.tool("aura_remember", layer="high", key="k", text=said, source=said, reason="r")
    host.model.script = [proposal]
    server = Rpc([host.program, "app-server"], **host.options)
    server.call("initialize", clientInfo={"name": "tests", "version": "1"})
    thread = server.call("thread/start", cwd=str(host.folder))["thread"]["id"]
    server.call("turn/start", threadId=thread, input=[{"type": "text", "text": said}])

    told = server.until(lambda m: "new proposal" in str(m) or m.get("method") == "turn/completed")
    server.close()

    assert "Aura: 1 new proposal awaits signing: http://" in str(told)


def test_claude_code_offers_reflection_as_a_command(host):
    _, requests = host.converse("/mcp__aura__reflect")

    assert "Call the tool aura_reflect with no arguments" in requests[0]
