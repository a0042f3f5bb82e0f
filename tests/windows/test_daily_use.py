"""Each part of Aura once, with no browser or terminal, so that it also runs under wine."""

import json
import subprocess
import sys
import threading

import psutil
import pytest

from aura.cli.connection import read_state
from aura.daemon.hosts.known import HOSTS
from aura.schema.archive import Log
from aura.schema.events import conversation_id
from aura.schema.ledger import Forget
from aura.schema.memory import WriteMemory
from aura.schema.replacing import replacing
from aura.schema.review import Review
from aura.schema.times import now_ms
from tests import logs
from tests.driver import AURA, Driver
from tests.features.capture.test_mcp import Stdio
from tests.features.capture.test_reading_ahead import requests, small_logs, workers
from tests.features.capture.transcripts import follow, outputs
from tests.waiting import eventually

TEXT = "测试脚本以退出码 3 表示失败"
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows does this")


@pytest.fixture
def own(tmp_path, monkeypatch):
    """An Aura whose folders all need quotes, and whose user no variable names."""
    (folder := tmp_path / "José 张三").mkdir()
    driver = Driver(folder)
    for name in ("HOME", "USERPROFILE", "AURA_HOME"):
        monkeypatch.setenv(name, driver.env[name])
    driver.ok("daemon", "start")
    yield driver
    driver.stop()


def hook(aura, command, session, **fields):
    payload = {"hook_event_name": "SessionStart", "session_id": session, **fields}
    given = json.dumps(payload | {"cwd": str(aura.workspace)}).encode()
    options = {"env": aura.env, "cwd": aura.workspace, "shell": isinstance(command, str)}
    return json.loads(subprocess.check_output(command, input=given, **options) or "{}")


def test_from_a_log_to_a_signed_memory_in_the_next_conversation(own):
    log = logs.Claude(cwd=own.workspace).prompt("Run the tests.").bash("make", "测试失败", code=3)
    log.save(path := own.user_home / "session.jsonl")
    importing = ("session", "import", "~/*.jsonl" if sys.platform == "win32" else path)
    assert own.ok(*importing)["events"] > 0
    source = own.ok("search", "测试失败")["hits"][0]["id"]
    proposal = ("--layer", "high", "--key", "tests", "--text", TEXT, "--reason", "~")
    proposed = own.ok("remember", *proposal, "--source", source)
    assert TEXT not in own.run("package").out
    own.person.call(Review(id=proposed["id"], action="accept"))

    setup = HOSTS["claude-code"].setup()(own.home, str(follow(own)))
    setup.install(plan := setup.new_plan(), False)
    plan.carry_out()
    own.ok("daemon", "restart")

    assert TEXT in hook(own, setup.installed_hook(), "a")["hookSpecificOutput"]["additionalContext"]
    assert [check for check in own.ok("doctor")["checks"] if not check["ok"]] == []
    own.ok("export", "html", "-o", export := own.workspace / "review.html")
    assert TEXT.encode() in export.read_bytes()
    assert own.person.call(Forget(id=source)).erased == 1
    assert own.ok(*importing)["events"] == 0 and own.ok("verify")["ok"]


def test_a_log_is_followed_and_calls_go_to_the_conversation_after_a_clear(own):
    log = logs.Claude("first", own.workspace).prompt("Begin").bash("make", "built")
    log.save(follow(own) / "projects" / "shop" / "first.jsonl")
    eventually(lambda: outputs(own) == ["built"])

    with Stdio(own, "--host", "claude-code", CLAUDE_CODE_SESSION_ID="first") as server:
        hook(own, [AURA, "hook"], "cleared", source="clear")
        server.call("aura_record", text="afterwards")

    (note,) = own.agent.call(Log(type="note")).events
    assert note.conversation == conversation_id("cleared")


def test_a_hook_starts_the_daemon_after_a_crash(own):
    state = read_state(own.home)
    (daemon := psutil.Process(own.status().pid)).kill()
    daemon.wait(30)

    hook(own, [AURA, "hook"], "a")

    eventually(lambda: (read_state(own.home) or state)["pid"] != state["pid"], 90)


def test_workers_read_ahead_of_an_import(own, tmp_path):
    _, paths = small_logs(own, tmp_path)
    assert all(own.person.call(request).events for request in requests(paths))
    assert workers(own) and "did not finish" not in own.run("daemon", "logs").out
    assert own.ok("verify")["ok"]


def test_the_model_runs_in_its_process(own, tmp_path):
    pytest.importorskip("onnx")
    from tests.features.meaning.models import install, tiny_model

    own.person.call(WriteMemory(layer="high", key="vault", text="Each credential is in Keyhouse"))
    install(own, tiny_model(tmp_path / "tiny"))
    assert "Keyhouse" in own.run("search", "password").out


def test_a_project_keeps_its_memory_when_it_is_renamed(own):
    (own.workspace / ".git").mkdir()
    (own.workspace / ".git" / "description").touch()
    own.person.call(WriteMemory(layer="high", key="tests", text=TEXT))
    moved = own.workspace.rename(own.workspace.with_name("moved"))
    assert TEXT in own.run("package", cwd=moved).out
    if (shouted := moved.with_name("MOVED")).exists():
        assert TEXT in own.run("package", "--workspace", shouted, cwd=moved).out


def test_a_plain_folder_keeps_its_memory_as_it_is_filled_and_put_under_git(own):
    own.person.call(WriteMemory(layer="high", key="tests", text=TEXT))
    for name in ("src", ".git", ".git/refs", "docs"):
        (own.workspace / name).mkdir()
        assert TEXT in own.run("package").out, name


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path):
    (file := tmp_path / "file").write_bytes(b"old")
    with file.open("rb") as reader:  # noqa: SIM117 - the order of leaving matters.
        with replacing(file) as new:
            new.write(b"new")
            threading.Timer(0.3, reader.close).start()
    assert file.read_bytes() == b"new"


def test_a_closed_pipe_is_no_error(own):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([AURA, "package"], env=own.env, cwd=own.workspace, **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@on_windows
@pytest.mark.parametrize("may_leave", [True, False])
def test_the_daemon_leaves_its_clients_job_or_is_started_again_with_nothing_lost(fresh, may_leave):
    client = f"""
import os, win32api, win32job as w
from aura.cli.client import Client
from aura.cli.launch import start, Home
from aura.schema.ledger import Record
job = w.CreateJobObject(None, "")
limits = w.QueryInformationJobObject(job, w.JobObjectExtendedLimitInformation)
flags = w.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | w.JOB_OBJECT_LIMIT_BREAKAWAY_OK * {may_leave}
limits["BasicLimitInformation"]["LimitFlags"] = flags
w.SetInformationJobObject(job, w.JobObjectExtendedLimitInformation, limits)
w.AssignProcessToJobObject(job, win32api.GetCurrentProcess())
print(start(Home()).state["pid"], flush=True)
Client().call(Record(text="acknowledged"))
input()
w.TerminateJobObject(job, 0)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    options = {"env": fresh.env, "cwd": fresh.workspace, **pipes}
    with subprocess.Popen([sys.executable, "-c", client], **options) as job:
        first = psutil.Process(int(job.stdout.readline()))
        folder = follow(fresh)
        with Stdio(fresh, "--host", "claude-code") as other:  # Another host, which lives on.
            other.call("aura_record", text="before")
            job.communicate(b"\n")
            if not may_leave:
                first.wait(30)
            log = logs.Claude("meanwhile", fresh.workspace).prompt("Begin").bash("make", "built")
            log.tick = now_ms
            log.bash("make", "built meanwhile").save(folder / "projects" / "a" / "meanwhile.jsonl")
            other.call("aura_record", text="after")

    assert (fresh.status().pid == first.pid) == may_leave
    notes = {each.excerpt for each in fresh.agent.call(Log(type="note")).events}
    assert notes == {"acknowledged", "before", "after"}
    assert "built meanwhile" in outputs(fresh) and fresh.ok("verify")["ok"]
