"""What macOS does differently, played out on Linux."""

import os
import subprocess
import sys
import unicodedata

import psutil
import pytest

from aura.cli import launch
from aura.daemon.core.presence import Presence
from aura.daemon.server.shells import _folder_of_host_process
from aura.schema.daemon import ConfineShell
from aura.schema.hosts import Exclude
from aura.schema.memory import WriteMemory
from tests import logs
from tests.driver import Driver
from tests.features.capture.transcripts import outputs
from tests.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It uses Linux's links and mounts")


def test_folders_behind_a_link_with_decomposed_names_serve_as_any_other(tmp_path):
    name = unicodedata.normalize("NFD", "Café 한글")
    (tmp_path / "private" / name).mkdir(parents=True)
    (tmp_path / "var").symlink_to("private")
    aura = Driver(tmp_path / "var" / name)
    aura.env["TMPDIR"] = str(tmp_path / "var")
    try:
        aura.ok("daemon", "start")
        aura.person.call(WriteMemory(layer="high", key="db", text="Use SQLite."))
        log = logs.Claude("first", aura.workspace).prompt("Begin").bash("ls", name)
        (folder := aura.user_home / ".claude" / "projects" / "shop").mkdir(parents=True)
        aura.ok("connect", "claude-code", "--yes", terminal=True)
        log.save(folder / "first.jsonl")
        eventually(lambda: outputs(aura, look=False) == [name])
        assert aura.ok("search", unicodedata.normalize("NFC", name))["hits"]
        assert "Use SQLite." in aura.run("package", cwd=aura.workspace.resolve()).out
        aura.ok("demo")
        assert aura.ok("demo", "--stop")["removed"] == 1
    finally:
        aura.stop()


@pytest.mark.parametrize("is_repository", [True, False])
def test_two_spellings_of_a_folder_are_one_workspace(request, tmp_path, is_repository):
    """A bind mount gives a folder a second name that `resolve` keeps, as macOS's disks do."""
    if not os.environ.get("AURA_OWN_MOUNTS"):
        unshare = ["unshare", "--map-root-user", "--mount"]
        if subprocess.run(["env", *unshare, "true"], capture_output=True).returncode:
            pytest.skip("This system does not let `unshare` make a mount namespace")
        test = [f"--basetemp={tmp_path / 'in'}", f"{request.path}::{request.node.name}"]
        command = [*unshare, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *test]
        done = subprocess.run(
            command, env=os.environ | {"AURA_OWN_MOUNTS": "1"}, capture_output=True
        )
        assert done.returncode == 0, done.stdout.decode()
        return
    aura, other = request.getfixturevalue("fresh"), tmp_path / "PROJECT"
    other.mkdir()
    if is_repository:
        (aura.workspace / ".git").mkdir()
    subprocess.run(["mount", "--bind", aura.workspace, other], check=True)
    aura.person.call(WriteMemory(layer="high", key="db", text="Use SQLite."))
    places = (aura.home.root / "places.json").read_bytes()

    assert "Use SQLite." in aura.run("package", cwd=other).out
    assert (aura.home.root / "places.json").read_bytes() == places
    aura.person.call(Exclude())
    log = logs.Claude("first", other).prompt("Private").save(tmp_path / "first.jsonl")
    ran = aura.run("session", "import", log, cwd=other)
    assert ran.code == 1 and "excluded" in ran.out + ran.err


def test_processes_that_may_not_be_inspected_cause_no_error(fresh, monkeypatch):
    def denied(process, *_):
        raise psutil.AccessDenied(process.pid)

    pid, presence = fresh.status().pid, Presence()
    for method in ("cmdline", "name", "environ", "cwd", "exe"):
        monkeypatch.setattr(psutil.Process, method, denied)

    presence.note_hook(os.getpid(), "first")
    assert presence.session_of(str(os.getpid())) == "first"
    asked = ConfineShell(variables={"CLAUDECODE": "1"}, pid=os.getpid())
    assert _folder_of_host_process(asked) is None
    assert launch.stop(fresh.home) == pid
