import json
import os
import subprocess
from urllib.parse import urlencode

import httpx2
import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from aura.cli import mcp as relay
from aura.daemon.core.tools import RESULT_BYTES_MAX
from aura.schema.archive import Log
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import CallTool, HostStarted
from aura.schema.ledger import Record
from aura.schema.operations import REQUEST_BYTES_MAX
from aura.schema.toolsets import SwitchToolset
from tests.driver import AURA, run_async
from tests.features.capture.transcripts import follow

CORE = """blame record reflect remember package search show state inbox taste_add taste_propose
taste_review card_queue ledger verify extract handoff session_list session_show"""


class Stdio:
    def __init__(self, aura, *options, **env):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [AURA, "mcp", *options], cwd=aura.workspace, env=aura.env | env, **pipes
        )
        self.greeting = self.ask("initialize", protocolVersion="2025-06-18")
        self.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        )
        return self.read()["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.ask("tools/list")["tools"]}

    def call(self, name, _meta=None, **arguments):
        result = self.ask("tools/call", name=name, arguments=arguments, _meta=_meta or {})
        return result["content"][0]["text"]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.communicate(timeout=30)
        assert self.process.returncode == 0


async def use(server):
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        await client.call_tool("aura_record", {"text": "用SQLite存储"})
        found = await client.call_tool("aura_search", {"query": "存储"})
        return {tool.name for tool in tools}, found.content[0].text


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_official_client_lists_and_calls_the_tools(aura, transport):
    status = aura.status()

    async def over_http():
        url = f"http://127.0.0.1:{status.port}/mcp?{urlencode({'workspace': aura.workspace})}"
        headers = {"Authorization": f"Bearer {status.token}"}
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.post(url, json={})).status_code == 401
            http.headers.update(headers)
            return await use(streamable_http_client(url, http_client=http))

    stdio = StdioServerParameters(command=AURA, args=["mcp"], env=aura.env, cwd=aura.workspace)
    names, found = run_async(over_http() if transport == "http" else use(stdio))

    assert names == {f"aura_{name}" for name in CORE.split()}
    assert "用SQLite存储" in found


def test_the_core_tools_are_annotated_and_fit_8_kb_with_the_instructions(aura):
    with Stdio(aura) as server:
        tools = server.tools()

    as_sent = json.dumps([server.greeting, list(tools.values())], separators=(",", ":"))
    assert len(as_sent.encode()) <= 8000
    for tool in tools.values():
        hints = tool["annotations"]
        assert hints["readOnlyHint"] or not (hints["destructiveHint"] or hints["openWorldHint"])
        assert "workspace" not in tool["inputSchema"]["properties"]


def test_the_relays_limits_are_the_servers():
    assert set(relay.HANDSHAKE_VERSIONS) == set(HANDSHAKE_PROTOCOL_VERSIONS)
    assert relay.MESSAGE_BYTES_MAX == REQUEST_BYTES_MAX


def test_a_call_belongs_to_the_conversation_that_made_it(fresh):
    with Stdio(fresh, "--host", "claude-code", CLAUDE_CODE_SESSION_ID="first") as server:
        assert server.tools() == {} and "instructions" not in server.greeting
        assert "not connected" in server.call("aura_record", text="nowhere")
        follow(fresh)
        server.call("aura_record", text="first", session="made up")
        fresh.agent.call(HostStarted(host="claude-code", session="cleared", pid=os.getpid()))
        server.call("aura_record", text="cleared")
        fresh.ok("daemon", "restart")
        server.call("aura_record", {"threadId": "thread"}, text="thread")

    notes = fresh.agent.call(Log(type="note")).events
    assert [each.excerpt for each in notes] == ["thread", "cleared", "first"]
    assert all(each.conversation == conversation_id(each.excerpt) for each in notes)


@pytest.mark.skipif(psutil.MACOS, reason="psutil cannot list a process's libraries there")
def test_a_conversation_does_not_make_the_daemon_load_the_sdk(fresh):
    def is_loaded():  # The SDK's types are pydantic's.
        mapped = psutil.Process(fresh.status().pid).memory_maps()
        return any("pydantic_core" in each.path for each in mapped)

    with Stdio(fresh) as server:
        assert server.tools() and server.ask("prompts/list") and server.ask("ping") == {}
        server.call("aura_record", text="Use pnpm.")
        assert "pnpm" in server.call("aura_search", query="pnpm")
        assert not is_loaded()

        assert server.ask("prompts/get", name="reflect")["messages"]
        assert is_loaded()


def test_a_toolset_appears_when_the_person_enables_it(aura):
    (aura.workspace / "a.txt").write_bytes(b"hello")
    with Stdio(aura) as server:
        before = server.tools().keys()
        assert "aura toolset enable files" in server.call("aura_file_read", paths=["a.txt"])
        with pytest.raises(Refused, match="Only a person"):
            aura.agent.call(SwitchToolset(name="files", enabled=True))

        aura.ok("toolset", "enable", "files", terminal=True)

        assert server.read()["method"] == "notifications/tools/list_changed"
        assert server.tools().keys() > before
        assert "hello" in server.call("aura_file_read", paths=["a.txt"])


def test_bad_lines_are_answered_and_the_relay_carries_on(aura):
    with Stdio(aura) as server:
        for line, code in ((b"\xff{", -32700), (b"[]", -32600), (b"1" * (9 << 20), -32600)):
            server.write(line)
            assert server.read()["error"]["code"] == code
        server.write(b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": "a", "method": "ping"}\r\n')
        assert server.read() == {"jsonrpc": "2.0", "id": "a", "result": {}}


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("aura_review", {}, "Use one of: aura_"),
        ("aura_search", {"q": "x"}, "aura_search takes: query"),
        ("aura_state", {"workspace": "/"}, "sees only its own"),
        ("aura_state", [1], "Expected `object`"),
    ],
)
def test_an_error_tells_the_model_what_to_do_whoever_carried_the_call(
    aura, name, arguments, advice
):
    result = aura.person.call(CallTool(name=name, arguments=arguments))
    assert result.failed and advice in result.text


def test_a_long_result_keeps_its_ends(aura):
    id = aura.agent.call(Record(text="start " + "字" * 50_000 + " end")).id
    text = aura.agent.call(CallTool(name="aura_show", arguments={"id": id})).text
    assert len(text.encode()) <= RESULT_BYTES_MAX and "start" in text and " end" in text


def test_the_ledger_tool_gives_the_sign_in_link_only_to_the_browser(fresh, tmp_path):
    assert "ssh -N -L" in fresh.agent.call(CallTool(name="aura_ledger")).text
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n', encoding="utf-8")
    browser.chmod(0o700)
    fresh.ok("daemon", "restart", env={"BROWSER": str(browser)})

    text = fresh.agent.call(CallTool(name="aura_ledger")).text

    assert "aura_signin_" in (tmp_path / "opened").read_text(encoding="utf-8")
    assert "Opened" in text and "aura_" not in text
