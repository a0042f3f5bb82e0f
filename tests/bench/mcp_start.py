"""From starting an MCP server to its list of tools, beside the reference memory server."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from tests.bench.connected import connected
from tests.bench.measuring import report

RUNS = 15
PEER = "@modelcontextprotocol/server-memory@2026.8.31"

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


def _peer():
    """Return the command that runs it without a network, where that can be done."""
    if not all(map(shutil.which, ("npm", "unshare"))):
        return None
    prefix = Path(".cache/peers/server-memory").resolve()
    script = prefix / "node_modules" / PEER.rpartition("@")[0] / "dist" / "index.js"
    if not script.exists():
        subprocess.run(
            ["npm", "i", "--silent", "--ignore-scripts", "--prefix", prefix, PEER], check=True
        )
    return ["unshare", "-rn", shutil.which("node"), script]


def _milliseconds(command, aura, call=None):
    """Time the start, or else one call after it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    env = {"HOME": str(aura.user_home), "PATH": os.defpath}
    started = time.perf_counter()
    with subprocess.Popen(
        command, cwd=aura.workspace, env=env, bufsize=1, text=True, **pipes
    ) as server:

        def send(method, params, **id):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
            print(json.dumps(message), file=server.stdin)
            return json.loads(server.stdout.readline())["result"] if id else None

        send("initialize", _HELLO, id=1)
        send("notifications/initialized", {})
        assert send("tools/list", {}, id=2)["tools"]
        if call:
            started = time.perf_counter()
            assert not send("tools/call", call, id=3)["isError"]
        return (time.perf_counter() - started) * 1000


def run(folder):
    peer = _peer()
    with connected(folder) as (aura, setup):
        commands = [command for command in (setup.installed_server(), peer) if command]
        rounds = [[_milliseconds(command, aura) for command in commands] for _ in range(RUNS)]
        search = {"name": "aura_search", "arguments": {"query": "anything"}}
        first, *later = (_milliseconds(commands[0], aura, search) for _ in range(RUNS))
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    beside = f"server-memory: {theirs[0]:.0f} ms" if theirs else "the peer needs npm and unshare"
    report(
        "`aura mcp` start to tool list, daemon warm",
        f"{ours:.0f} ms ({beside})",
        "half of the peer",
        ours <= theirs[0] / 2 if theirs else None,
    )
    report(
        "A search through `aura mcp`",
        f"{statistics.median(later):.1f} ms (the first: {first:.0f} ms)",
    )
