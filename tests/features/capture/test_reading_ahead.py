import sqlite3
import time
from contextlib import closing, suppress

import psutil
import pytest
from msgspec import json
from msgspec.structs import replace

from aura.daemon.features.capture.reading_ahead import BYTES_WORTH_A_WORKER, IDLE_SECONDS
from aura.daemon.ledger.codec import decompress
from aura.schema.capture import ImportSession, upcoming_after
from aura.schema.connections import EVERYWHERE, Connections, Gap
from aura.schema.errors import Refused
from aura.schema.hosts import Exclude
from aura.schema.search import Search
from tests.driver import Driver, Person
from tests.logs import START_MS, Claude, Codex, iso

SECRET = "ghp_" + "q7Xk2Lm9Zp4Rt8Vw1Yb6Nc3Df5Gh0Js7Ka2E"


def workers(aura):
    found = []
    for child in psutil.Process(aura.status().pid).children():
        with suppress(psutil.Error):
            found += [child] if "aura.daemon.features.capture.worker" in child.cmdline() else []
    return found


def have_ended(processes, seconds):
    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, processes))


def requests(logs, **options):
    return [
        ImportSession(str(log), own_workspace=True, in_bulk=True, upcoming=later, **options)
        for place, log in enumerate(logs)
        for later in [upcoming_after(logs, place)]
    ]


def outcome(aura, request):
    try:
        return aura.person.call(request)
    except Refused as refusal:
        return refusal.code


def contents(aura):
    """A full verify also compares the index with one that is made from the events anew."""
    with closing(sqlite3.connect(aura.ok("verify")["path"])) as db:
        rows = db.execute(
            """SELECT type, occurred_ms, conversation, origin, facts, data
            FROM events JOIN bodies USING (seq) WHERE channel = 'import' ORDER BY seq"""
        )
        return [(*header, decompress(data)) for *header, data in rows]


def history(folder, shop, private):
    logs = []
    for number in range(14):
        log = Claude(f"log-{number}", private if number == 5 else shop)
        log.now_ms += number * 10_000_000
        log.prompt(f"Fix getHTTPServer {number} 修复登录").bash("env", f"GITHUB_TOKEN={SECRET}")
        log.tool("Read", {"file_path": str(private / "plan.md")}, "takeover")
        for call in range(400 if number == 2 else 5):
            log.bash(f"make {call}", f"parseConfig → café {number} {call}", code=call % 2)
        logs.append(log)
    fork = Claude("fork", shop)
    fork.records = [{"type": "queue-operation", "timestamp": iso(logs[1].now_ms)}]
    fork.records += [{**record, "sessionId": "fork"} for record in logs[1].records]
    logs[2:2] = [fork.prompt("Its own"), Codex(cwd=shop)]
    paths = [log.save(folder / f"{log.session}.jsonl") for log in logs]
    paths[8].write_bytes(paths[8].read_bytes() + b"{broken\n")
    (folder / "notes.jsonl").write_text('{"a": 1}\n', encoding="utf-8")
    return [*paths[:10], folder / "notes.jsonl", folder / "missing.jsonl", *paths[10:]]


def test_reading_ahead_stores_what_importing_one_by_one_does(fresh, tmp_path):
    (tmp_path / "other").mkdir()
    plain, private = Driver(tmp_path / "other", fresh.workspace), tmp_path / "private"
    for folder in (fresh.workspace, private):
        (folder / ".git").mkdir(parents=True)
    pause = Gap(EVERYWHERE, START_MS + 30_010_000, START_MS + 40_005_000)
    for aura in (fresh, plain):
        aura.home.create()
        gaps = [pause, Gap(str(private), START_MS)]
        Connections.path(aura.home).write_bytes(json.encode(Connections(gaps=gaps)))
    asked = requests(history(tmp_path / "logs", fresh.workspace, private))
    try:
        expected = [outcome(plain, replace(each, upcoming=())) for each in asked]
        assert not workers(plain)
        stored = contents(plain)
    finally:
        plain.stop()

    replies = [outcome(fresh, each) for each in asked]

    assert workers(fresh)
    assert replies == expected and contents(fresh) == stored
    assert [each for each in replies if isinstance(each, str)] == ["excluded", "no_such_file"]
    assert replies[5].left_out > replies[0].left_out > 0
    text = b"".join(row[-1] for row in stored)
    assert b"[masked]" in text and SECRET.encode() not in text and b"takeover" not in text
    assert any("forked_from" in row[-2] for row in stored)
    assert "did not finish" not in fresh.run("daemon", "logs").out


def small_logs(aura, folder):
    logs = [Claude(f"log-{number}", aura.workspace).prompt("Begin") for number in range(10)]
    return logs, [log.save(folder / f"{log.session}.jsonl") for log in logs]


def test_a_log_that_grew_after_it_was_read_ahead_is_read_again(fresh, tmp_path):
    logs, paths = small_logs(fresh, tmp_path)
    first, second, third, *_ = requests(paths)
    fresh.person.call(first)
    fresh.person.call(second)
    time.sleep(0.2)
    logs[2].prompt("An afterthought").save(paths[2])

    fresh.person.call(third)

    assert fresh.agent.call(Search(query="afterthought")).hits


def test_an_exclusion_covers_the_logs_that_were_already_read_ahead(fresh, tmp_path):
    for folder in (fresh.workspace, private := tmp_path / "private"):
        (folder / ".git").mkdir(parents=True)
    logs, paths = small_logs(fresh, tmp_path)
    logs[1].tool("Read", {"file_path": str(private / "plan.md")}, "takeover").save(paths[1])
    first, second, *_ = requests(paths)
    fresh.person.call(first)
    with Person(private, home=fresh.home.root) as person:
        person.call(Exclude())

    assert fresh.person.call(second).left_out == 2
    assert not fresh.agent.call(Search(query="takeover")).hits


def long_log(aura, path):
    log = Claude(cwd=aura.workspace)
    for number in range(120):
        log.bash(f"cat {number}", "words " * (BYTES_WORTH_A_WORKER // 300))
    return ImportSession(str(log.save(path)), pause_after_ms=0)


def test_an_import_is_completed_when_its_worker_is_killed(fresh, tmp_path):
    request = long_log(fresh, tmp_path / "long.jsonl")
    first = fresh.agent.call(request)
    (worker,) = workers(fresh)
    worker.kill()

    rest = fresh.agent.call(replace(request, resume=first.resume, pause_after_ms=None))

    assert rest.resume is None and first.events + rest.events == len(contents(fresh)) > 240
    assert fresh.agent.call(replace(request, pause_after_ms=None)).events == 0


def test_workers_end_when_they_are_idle(fresh, tmp_path):
    fresh.person.call(requests(small_logs(fresh, tmp_path)[1])[0])
    started = workers(fresh)

    assert started and have_ended(started, IDLE_SECONDS + 20)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_busy_worker_ends_with_the_daemon(fresh, tmp_path, how):
    fresh.agent.call(long_log(fresh, tmp_path / "long.jsonl"))
    started = workers(fresh)

    fresh.stop() if how == "stop" else psutil.Process(fresh.status().pid).kill()

    assert started and have_ended(started, 20)
