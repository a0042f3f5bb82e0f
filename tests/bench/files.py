"""Reads and edits of 1 KB to 10 MB beside the reference filesystem server, both over MCP."""

import json
import os
import random
import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from aura.schema.files import EditFiles, Hunk, ReadFiles
from aura.schema.toolsets import SwitchToolset
from tests.bench.measuring import prose, report, seconds
from tests.driver import AURA, Driver

PEER, PEER_VERSION = "@modelcontextprotocol/server-filesystem", "2026.8.31"
RUNS_BY_SIZE = {"1 KB": (1e3, 41), "100 KB": (1e5, 41), "1 MB": (1e6, 15), "10 MB": (1e7, 5)}
TARGET_RATIO = 0.5


class Server:
    """An MCP server on standard streams, spoken to with as little overhead as can be."""

    def __init__(self, stack, command, env, cwd):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = stack.enter_context(subprocess.Popen(command, env=env, cwd=cwd, **pipes))
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        started = time.perf_counter()
        self.send(id=1, method=method, params=params)
        line = self.process.stdout.readline()
        return time.perf_counter() - started, json.loads(line)["result"]

    def call(self, tool, **arguments):
        """Return the seconds taken, and the bytes of text that a model would be given."""
        taken, result = self.ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return taken, sum(len(part["text"].encode()) for part in result["content"])


def _peer_script():
    folder = Path(".cache/peers", f"server-filesystem-{PEER_VERSION}").resolve()
    script = folder / "node_modules" / PEER / "dist/index.js"
    if not script.exists():
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--silent", "--prefix", folder]
        subprocess.run(
            [shutil.which("npm"), "install", *options, f"{PEER}@{PEER_VERSION}"], check=True
        )
    return script


def _module(size):
    rng = random.Random(3)
    functions = [
        f'def step_{n}(value):\n    """{prose(rng, 40)}"""\n    return value + {n}\n\n\n'
        for n in range(int(size) // 100)
    ]
    functions.insert(len(functions) // 2, "def wanted():\n    return 'state 0'\n\n\n")
    return "".join(functions).encode()


def _medians(pairs):
    """Take (ours, theirs) pairs of (seconds, bytes), and leave out the one that warmed up."""
    return [
        (statistics.median(taken for taken, _ in side) * 1000, side[-1][1])
        for side in zip(*pairs[1:], strict=True)
    ]


def _compared(ours, theirs):
    return (
        f"{ours[0]:.1f} ms, {ours[1]:,} B returned; peer {theirs[0]:.1f} ms, {theirs[1]:,} B; "
        f"ratio {ours[0] / theirs[0]:.2f}"
    )


def _synced_write(path, raw):
    with path.open("wb") as file:
        file.write(raw)
        file.flush()
        os.fsync(file.fileno())


def _measure(driver, aura, peer, name):
    size, runs = RUNS_BY_SIZE[name]
    ours, theirs, raw = driver.workspace / "ours.py", driver.workspace / "theirs.py", _module(size)
    floor = statistics.median(seconds(lambda: _synced_write(ours, raw)) for _ in range(5))
    _synced_write(theirs, raw)
    changes = [(f"'state {n}'", f"'state {n + 1}'") for n in range(2 * runs)]
    # Not in turns, or each of Aura's syncs would also wait for what the peer had left unsynced.
    our_edits = [
        aura.call("aura_file_edit", edits=[{"path": ours.name, "old": old, "new": new}])
        for old, new in changes[:runs]
    ]
    their_edits = [
        peer.call("edit_file", path=str(theirs), edits=[{"oldText": old, "newText": new}])
        for old, new in changes[:runs]
    ]
    assert ours.read_bytes() == theirs.read_bytes() != raw
    mine, other = _medians(list(zip(our_edits, their_edits, strict=True)))
    met = mine[0] <= TARGET_RATIO * other[0]
    report(f"Edit {name} over MCP", _compared(mine, other), f"ratio {TARGET_RATIO}", met)
    requests = [EditFiles(edits=[Hunk(path=ours.name, old=a, new=b)]) for a, b in changes[runs:]]
    direct = statistics.median(seconds(lambda r=each: driver.agent.call(r)) for each in requests)
    report(
        f"Edit {name} over HTTP", f"{direct * 1000:.1f} ms; one synced write {floor * 1000:.1f} ms"
    )
    reads = [
        (
            aura.call("aura_file_read", paths=[ours.name], mode="around", phrase="def wanted"),
            peer.call("read_text_file", path=str(theirs)),
        )
        for _ in range(runs)
    ]
    report(f"Read one function of {name} (the peer reads it all)", _compared(*_medians(reads)))
    request = ReadFiles(paths=[ours.name], mode="map")
    first, again = (seconds(lambda: driver.agent.call(request)) * 1000 for _ in range(2))
    report(f"Map {name} of Python", f"{first:.0f} ms, again {again:.0f} ms")


def run(folder):
    if not (shutil.which("node") and shutil.which("npm")):
        return report("File tools", "not measured: the peer needs node and npm")
    driver, script = Driver(folder), _peer_script()
    with ExitStack() as stack:
        stack.callback(driver.stop)
        driver.person.call(SwitchToolset(name="files", enabled=True))
        aura, peer = (
            Server(stack, command, driver.env, driver.workspace)
            for command in ([AURA, "mcp"], [shutil.which("node"), script, driver.workspace])
        )
        for name in RUNS_BY_SIZE:
            _measure(driver, aura, peer, name)
