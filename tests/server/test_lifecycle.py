import json
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from aura.cli.launch import process_of
from aura.schema.ledger import Record
from tests.driver import AURA


def state_of(aura):
    return json.loads(aura.home.state.read_bytes())


def kill(aura):
    state = state_of(aura)
    psutil.Process(state["pid"]).kill()
    while process_of(state):
        pass
    return state


def test_start_status_restart_and_stop(fresh):
    assert fresh.ok("daemon", "status")["running"] is False
    started = fresh.ok("daemon", "start")
    assert fresh.ok("daemon", "start") == fresh.ok("daemon", "status") == started
    listening = psutil.Process(started["pid"]).net_connections()
    assert {c.laddr.ip for c in listening if c.status == "LISTEN"} == {"127.0.0.1"}

    again = fresh.ok("daemon", "restart")
    assert again["pid"] != started["pid"]
    assert (again["port"], again["token"]) == (started["port"], started["token"])

    assert fresh.ok("daemon", "stop")["running"] is False
    assert fresh.ok("daemon", "stop")["running"] is False
    assert fresh.ok("daemon", "logs")["lines"][-1].endswith("Stopped")


def test_twenty_starts_at_once_leave_one_daemon(fresh):
    command = [AURA, "daemon", "start", "--json"]
    options = {"env": fresh.env, "cwd": fresh.workspace, "stdin": subprocess.DEVNULL}
    starts = [subprocess.Popen(command, stdout=subprocess.PIPE, **options) for _ in range(20)]

    assert len({json.loads(start.communicate()[0])["pid"] for start in starts}) == 1
    assert sum("Serving" in line for line in fresh.ok("daemon", "logs")["lines"]) == 1


@pytest.mark.parametrize("state", [None, b"", b"[1]", b'{"pid": 1}'])
def test_it_recovers_from_a_kill_and_a_stale_state_file(fresh, state):
    fresh.ok("record", "before")
    port = kill(fresh)["port"]
    if state is not None:
        fresh.home.state.write_bytes(state)

    assert fresh.ok("daemon", "status")["running"] is False
    fresh.ok("record", "after")
    assert (fresh.status().port, fresh.ok("verify")["events"]) == (port, 2)


def test_a_running_daemon_is_found_again_after_its_state_file_is_lost(fresh):
    pid = fresh.ok("daemon", "start")["pid"]
    fresh.home.state.unlink()

    assert fresh.ok("daemon", "start")["pid"] == pid


def test_a_server_that_took_the_port_is_told_nothing(fresh):
    token = fresh.ok("daemon", "start")["token"]
    port, heard = kill(fresh)["port"], []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.requestline} {self.headers}")
            self.send_response(200)
            self.end_headers()

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", port), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, args=(0.01,)).start()
        try:
            fresh.ok("record", "private", terminal=True)
        finally:
            stranger.shutdown()

    assert fresh.status().port != port
    assert heard
    assert not any("POST" in each or token in each or "aura_person" in each for each in heard)


def test_a_taken_port_is_reported_and_another_is_used(fresh):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        started = fresh.ok("daemon", "start", "--port", port := taken.getsockname()[1])

    assert started["port"] != port
    assert str(port) in started["notices"][0]


@pytest.mark.parametrize(
    ("installation", "restarts"),
    [
        ({"stamp": "before the upgrade"}, True),
        ({"path": "elsewhere", "version": "0.1.0"}, True),  # The first release.
        ({"path": "elsewhere", "version": "99.0.0"}, False),
    ],
)
def test_only_a_daemon_older_than_the_client_is_replaced(fresh, installation, restarts):
    pid, state = fresh.ok("daemon", "start")["pid"], state_of(fresh)
    state["installation"] |= installation
    fresh.home.state.write_text(json.dumps(state), encoding="utf-8")

    fresh.ok("record", "after")

    assert (state_of(fresh)["pid"] != pid) == restarts


def test_the_foreground_daemon_prints_its_url_and_stops_in_order(fresh):
    command = [AURA, "daemon", "start", "--foreground", "--json"]
    options = {"env": fresh.env, "cwd": fresh.workspace, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as daemon:
        assert json.loads(daemon.stdout.readline())["running"]
        assert fresh.refused("daemon", "start", "--foreground")["code"] == "daemon_running"
        fresh.ok("daemon", "stop")
    assert daemon.returncode == 0


def test_a_client_outlives_a_restart(fresh):
    fresh.agent.call(Record(text="before"))
    fresh.ok("daemon", "restart")

    assert fresh.agent.call(Record(text="after")).id


def test_the_home_is_private_and_the_workspace_untouched(fresh):
    pytest.importorskip("pwd", reason="This system has no Unix file modes")
    fresh.ok("record", "something")

    everything = [fresh.home.root, *fresh.home.root.rglob("*")]
    assert [path for path in everything if path.stat().st_mode & 0o077] == []
    assert list(fresh.workspace.iterdir()) == []


def test_one_damaged_ledger_harms_no_other(fresh, tmp_path):
    fresh.ok("record", "here")
    fresh.stop()
    (database,) = fresh.home.ledgers.glob("*.db")
    database.write_bytes(b"not a database" * 1000)

    assert fresh.refused("record", "more")["code"] == "ledger_damaged"
    assert "move the file away" in fresh.run("verify").out
    assert fresh.ok("record", "there", "--workspace", fresh.user_home)["id"]
