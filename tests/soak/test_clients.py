"""Clients that stall or vanish, and hosts that stay connected through an upgrade."""

import json
import os
import random
import shutil
import socket
import struct
from contextlib import ExitStack
from pathlib import Path

import psutil

import aura.schema
from aura.cli.connection import read_state
from aura.schema.ledger import Forget, Record
from aura.schema.search import Search
from tests.features.capture.test_hook import hook
from tests.features.capture.test_mcp import Stdio
from tests.features.capture.transcripts import Transcript, follow, outputs
from tests.soak.checks import SEED, assert_sound, sign, stored_texts, times
from tests.waiting import eventually


def request_bytes(aura, path, **fields):
    state, body = read_state(aura.home), json.dumps({"workspace": str(aura.workspace), **fields})
    method = "POST" if path.startswith("/api/") else "GET"
    return (
        f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1:{state['port']}\r\n"
        f"Authorization: Bearer {state['token']}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def sent(aura, data):
    client = socket.create_connection(("127.0.0.1", read_state(aura.home)["port"]))
    client.sendall(data)
    return client


def test_clients_that_stall_hold_up_neither_writes_nor_erasure(fresh, spawn, tally):
    daemon, rng = spawn(fresh), random.Random(SEED)
    large = fresh.agent.call(Record(text=f"zanzibarquokka {os.urandom(1 << 20).hex()}")).id
    unfinished, idle = request_bytes(fresh, "/api/record", text="Never whole"), daemon.num_fds()

    with ExitStack() as clients:
        for _ in range(times(100, 200)):
            clients.enter_context(sent(fresh, unfinished[: rng.randrange(len(unfinished))]))
            tally["stalled clients"] += 1
        for _ in range(3):  # These ask for more than the socket holds, and read one byte.
            clients.enter_context(sent(fresh, request_bytes(fresh, "/api/show", id=large))).recv(1)
            tally["stalled clients"] += 1

        fresh.agent.call(Record(text="Served"))
        assert fresh.agent.call(Search(query="served")).hits
        assert fresh.person.call(Forget(id=large)).erased == 1
        assert fresh.files_holding("zanzibarquokka") == []

    eventually(lambda: daemon.num_fds() < idle + 20)
    assert stored_texts(fresh) == ["Served"]


def test_a_client_that_vanished_may_ask_again(fresh, spawn, tally):
    daemon, rng = spawn(fresh), random.Random(SEED)
    keys = [f"note {number}" for number in range(times(60, 1000))]
    others = (
        "/api/verify",
        "/api/rebuild",
        "/api/stats",
        f"/views/now?workspace={fresh.workspace}",
    )
    fresh.agent.call(Record(text="First"))

    for key in keys:
        whole = request_bytes(fresh, "/api/record", text=key, idempotency_key=key)
        other = request_bytes(fresh, rng.choice(others)) if rng.random() < 0.2 else whole[:-1]
        for data in (whole, other):
            with sent(fresh, data) as client:
                if rng.random() < 0.5:  # A reset, as when its process is killed.
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            tally["vanished clients"] += 1
        fresh.agent.call(Record(text=key, idempotency_key=key))

    assert stored_texts(fresh) == ["First", *keys]
    eventually(lambda: len(daemon.net_connections()) < 5)
    assert "Traceback" not in fresh.home.log.read_text(encoding="utf-8")
    assert_sound(fresh)


class Installation:
    """A copy of Aura's code that comes before the real one on the path, and can be upgraded."""

    def __init__(self, folder):
        self._package = folder / "aura"
        for name in ("cli", "daemon", "schema", "templates", "vendor"):
            shutil.copytree(Path(aura.schema.__file__).parents[1] / name, self._package / name)

    def upgrade(self):
        """Give it a later version, and a projection that each ledger must rebuild."""
        with (self._package / "schema" / "__init__.py").open("a", encoding="utf-8") as file:
            file.write('VERSION = "999.0.0"\n')
        with (self._package / "daemon/features/memory/tables.py").open(
            "a", encoding="utf-8"
        ) as file:
            file.write("import msgspec\n")
            file.write("TABLES = (msgspec.structs.replace(TABLES[0], version='n'), *TABLES[1:])\n")
        (self._package / "schema" / "home.py").touch()  # An installer writes every file anew.


def test_connected_hosts_carry_on_through_an_upgrade(fresh, tmp_path, tally):
    installation = Installation(tmp_path / "site")
    fresh.env["PYTHONPATH"] = str(tmp_path / "site")
    old = fresh.ok("daemon", "start")["pid"]
    follow(fresh)
    sign(fresh, "storage", "Keep to SQLite")
    log = Transcript(fresh).ran("before")

    with Stdio(fresh) as relay:
        relay.call("aura_record", text="Before")
        installation.upgrade()
        log.ran("during")
        relay.call("aura_record", text="After")
        new = read_state(fresh.home)["pid"]

        assert "Keep to SQLite" in hook(fresh)["hookSpecificOutput"]["additionalContext"]
        assert "Keep to SQLite" in relay.call("aura_state")

    status = fresh.ok("daemon", "status")
    assert (status["version"], status["pid"]) == ("999.0.0", new), "It is replaced exactly once"
    assert not psutil.pid_exists(old) or psutil.Process(old).status() == psutil.STATUS_ZOMBIE
    assert stored_texts(fresh)[1:] == ["Before", "After"]
    assert outputs(fresh) == ["before", "during"]
    assert fresh.ok("verify")["ok"]
    tally["upgrades with hosts connected"] += 1
