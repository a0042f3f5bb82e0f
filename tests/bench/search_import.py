"""Search over HTTP in the 20 MB Claude Code import, with agentsview beside it.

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

import psutil

from aura.schema.capture import ImportSession
from tests.bench.long_session import long_session
from tests.bench.measuring import VOCABULARY, peer, report
from tests.bench.session_peers import can_isolate, isolated
from tests.driver import Driver

PEER_PORT = 18080  # Free, in a namespace of our own.
START_SECONDS_MAX = 40
REST_SECONDS = 10
# Words of middling frequency, each asked for once.
WORDS = VOCABULARY[200:320]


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
            if _timed(connection, "GET", f"/api/v1/search?q={WORDS[0]}")[1]["results"]:
                return
        except (OSError, AssertionError):
            connection.close()
        time.sleep(0.2)
    raise TimeoutError("agentsview did not start")


def _take_turns(driver, theirs):
    state = driver.ok("daemon", "status")
    headers = {"Authorization": f"Bearer {state['token']}", "Content-Type": "application/json"}
    times = {"aura": [], "peer": [], "peer_with_tools": []}
    with closing(HTTPConnection("127.0.0.1", state["port"])) as ours:
        for word in WORDS:
            body = json.dumps({"query": word, "workspace": str(driver.workspace)}).encode()
            ms, found = _timed(ours, "POST", "/api/search", body, headers)
            assert found["hits"]
            times["aura"].append(ms)
            times["peer"].append(_timed(theirs, "GET", f"/api/v1/search?q={word}")[0])
    for word in WORDS[:30]:
        path = f"/api/v1/search/content?pattern={word}"
        times["peer_with_tools"].append(_timed(theirs, "GET", path)[0])
    return {name: median(each) for name, each in times.items()}


def inside(agentsview, log):
    """Measure from inside the namespace, where the current folder is the scratch home."""
    _raise_loopback()
    subprocess.run([agentsview, "sync"], check=True, capture_output=True)
    serve = [agentsview, "serve", "--no-browser", "--no-update-check", "--port", str(PEER_PORT)]
    driver = Driver(Path.cwd())
    (driver.workspace / ".git").mkdir()
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL) as server:
        try:
            driver.agent.call(ImportSession(path=log))
            with closing(HTTPConnection("127.0.0.1", PEER_PORT)) as theirs:
                _wait_for_peer(theirs)
                time.sleep(2)  # Its first scan of the logs.
                medians = _take_turns(driver, theirs)
                time.sleep(REST_SECONDS)
                for pid in (driver.status().pid, server.pid):
                    medians[pid] = psutil.Process(pid).memory_info().rss / 1e6
        finally:
            server.terminate()
            driver.stop()
    Path("medians.json").write_text(json.dumps(medians), encoding="utf-8")


def run(folder):
    work = "Search the 20 MB import over HTTP, median"
    if not can_isolate():
        return report(work, "not run: agentsview needs a network namespace (Linux, `unshare -rn`)")
    agentsview = peer("agentsview", "agentsview==0.46.1") / "agentsview"
    log = long_session(folder / ".claude/projects/-srv-shop")
    start = (
        f"import sys; sys.path.insert(0, {str(Path.cwd())!r});"
        "from tests.bench.search_import import inside; inside(*sys.argv[1:])"
    )
    isolated([sys.executable, "-c", start, agentsview, log], folder)
    ours, theirs, with_tools, *idle = json.loads((folder / "medians.json").read_bytes()).values()
    measured = (
        f"{ours:.2f} ms, {ours / theirs:.2f} of agentsview's {theirs:.2f} ms "
        f"({with_tools:.0f} ms with tool output)"
    )
    report(work, measured, "0.5 of agentsview", ours <= theirs / 2)
    measured = f"{idle[0]:.0f} MB, {idle[0] / idle[1]:.2f} of agentsview's {idle[1]:.0f} MB"
    report("Idle after that import and those searches", measured, "0.5", idle[0] <= idle[1] / 2)
