"""Search a real team's logs over HTTP with agentsview beside it, and then let both rest.

Both servers run in one network namespace that has only loopback, and take turns under one client.
"""

import json
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import quote

import psutil

from tests.bench.measuring import report
from tests.bench.session_peers import (
    agentsview,
    copy_real_logs,
    isolated,
    real_logs,
    why_not_real,
)
from tests.driver import SHARED, Driver
from tests.features.capture.test_mcp import Stdio

PEER_PORT = 18080  # Free, in a namespace of our own.
START_SECONDS_MAX = 40
REST_SECONDS = 15
QUESTIONS = SHARED / "real/questions.jsonl"
# The first covers tool output, as Aura does. The second covers only prompts and replies.
PEER_SEARCHES = {"with tools": "/api/v1/search/content?pattern=", "talk": "/api/v1/search?q="}


def _raise_loopback():
    import fcntl

    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def _timed(connection, *request):
    started = time.perf_counter()
    connection.request(*request)
    reply = connection.getresponse()
    body = reply.read()
    assert reply.status == 200, body
    return (time.perf_counter() - started) * 1000, json.loads(body)


def _wait_for_peer(connection):
    deadline = time.monotonic() + START_SECONDS_MAX
    while time.monotonic() < deadline:
        try:
            if _timed(connection, "GET", "/api/v1/search?q=test")[1]["results"]:
                return
        except (OSError, AssertionError):
            connection.close()
        time.sleep(0.2)
    raise TimeoutError("agentsview did not start")


def _take_turns(driver, theirs):
    state = driver.ok("daemon", "status")
    headers = {"Authorization": f"Bearer {state['token']}", "Content-Type": "application/json"}
    times = {name: [] for name in ("aura", *PEER_SEARCHES)}
    with closing(HTTPConnection("127.0.0.1", state["port"])) as ours:
        for line in filter(None, QUESTIONS.read_bytes().splitlines()):
            question = json.loads(line)["question"]
            body = json.dumps({"query": question, "workspace": str(driver.workspace)}).encode()
            ms, found = _timed(ours, "POST", "/api/search", body, headers)
            assert found["hits"]
            times["aura"].append(ms)
            for name, path in PEER_SEARCHES.items():
                times[name].append(_timed(theirs, "GET", path + quote(question, safe=""))[0])
    return {name: median(each) for name, each in times.items()}


def _resting_mb(*pids):
    time.sleep(REST_SECONDS)
    families = ([each, *each.children()] for each in map(psutil.Process, pids))
    return [sum(each.memory_info().rss for each in family) / 1e6 for family in families]


def inside(program, logs):
    """Measure from inside the namespace, where the current folder is the scratch home."""
    _raise_loopback()
    subprocess.run([program, "sync"], check=True, capture_output=True)
    serve = [program, "serve", "--no-browser", "--no-update-check", "--port", str(PEER_PORT)]
    driver = Driver(Path.cwd())
    (driver.workspace / ".git").mkdir()
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL) as server:
        try:
            driver.ok("session", "import", logs, "--workspace", ".")
            with closing(HTTPConnection("127.0.0.1", PEER_PORT)) as theirs:
                _wait_for_peer(theirs)
                time.sleep(2)  # Its first scan of the logs.
                figures = _take_turns(driver, theirs)
            pid = driver.status().pid
            figures["that import and those searches"] = _resting_mb(pid, server.pid)
            with Stdio(driver) as mcp:
                assert not mcp.ask("tools/call", name="aura_state")["isError"]
            figures["an MCP tool call as well"] = _resting_mb(pid, server.pid)
        finally:
            server.terminate()
            driver.stop()
    Path("figures.json").write_text(json.dumps(figures), encoding="utf-8")


def run(folder):
    work = "Search the real logs over HTTP, median"
    if reason := why_not_real() or ("" if QUESTIONS.exists() else f"not run: no {QUESTIONS}"):
        return report(work, reason)
    start = (
        f"import os, sys; sys.path.insert(0, {str(Path.cwd())!r});"
        f"os.environ['AURA_SHARED'] = {str(SHARED.resolve())!r};"
        "from tests.bench.search_import import inside; inside(*sys.argv[1:])"
    )
    logs = copy_real_logs(real_logs(), folder)
    isolated([sys.executable, "-c", start, agentsview(), logs], folder)
    figures = json.loads((folder / "figures.json").read_bytes())
    ours, theirs, talk = map(figures.pop, ("aura", *PEER_SEARCHES))
    measured = (
        f"{ours:.1f} ms, {ours / theirs:.2f} of agentsview's {theirs:.1f} ms "
        f"({talk:.1f} ms without tool output)"
    )
    report(work, measured, "0.5 of agentsview", ours <= theirs / 2)
    for use, (ours, theirs) in figures.items():
        measured = f"{ours:.0f} MB, {ours / theirs:.2f} of agentsview's {theirs:.0f} MB"
        report(f"Idle after {use}", measured, "0.5", ours <= theirs / 2)
