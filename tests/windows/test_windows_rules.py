"""What Windows does differently, played out wherever the tests run."""

import errno
import getpass
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from aura.cli import dispatch
from aura.cli.connection import Connection
from aura.cli.invocation import expanded
from aura.cli.wire import Wire
from aura.daemon.core.presence import Presence
from aura.daemon.hosts.hook_setup import for_powershell
from aura.daemon.hosts.known import HOSTS
from aura.schema import replacing
from aura.schema.browser import login_name
from aura.schema.errors import Refused
from aura.schema.home import Home


def test_a_port_that_is_slow_to_answer_is_waited_for_only_if_the_daemon_lives(fresh, monkeypatch):
    daemon, connect, waits = psutil.Process(fresh.status().pid), Wire.connect, []

    def slowly(wire, seconds):
        waits.append(seconds)
        if seconds < 2:
            raise TimeoutError
        connect(wire, seconds)

    with monkeypatch.context() as patch:
        patch.setattr(Wire, "connect", slowly)
        Connection.find(fresh.home).close()
        daemon.kill()
        daemon.wait(30)
        waits.clear()
        assert Connection.find(fresh.home) is None
    assert 0 < sum(waits) < 0.5


def test_a_hook_and_a_relay_behind_their_own_launchers_meet_at_the_host(tmp_path):
    (tmp_path / "aura").write_text("input()", encoding="utf-8")
    presence, launchers = Presence(), []
    try:
        for command in ("hook", "mcp", "search"):
            words = [sys.executable, tmp_path / "aura", command]
            launchers.append(subprocess.Popen(words, stdin=subprocess.PIPE))
        hook, relay, other = (launcher.pid for launcher in launchers)
        presence.note_hook(hook, "cleared")
        assert presence.session_of(str(relay)) == presence.session_of(str(os.getpid())) == "cleared"
        assert [presence.session_of(pid) for pid in (str(other), "", "9" * 10)] == [None] * 3
    finally:
        for launcher in launchers:
            launcher.communicate(b"\n")


@pytest.mark.parametrize(
    "name", ["plain", "Ann Lee", "José", "张三", "O'Neil", "d’Arc", "$x `y (1);&,@%a%"]
)
def test_powershell_runs_the_command_with_its_arguments_unchanged(tmp_path, name):
    if sys.platform == "win32" or not (pwsh := shutil.which("pwsh")):
        pytest.skip("This needs pwsh and a POSIX shell; `make test-windows` supplies them")
    (program := tmp_path / name / "aura").parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\ncat\n', encoding="utf-8")
    program.chmod(0o700)
    arguments = ["-P", "-m", "aura.cli", "hook", "--home", f"C:/Users/{name}/aura"]
    command = [pwsh, "-NoProfile", "-Command", for_powershell([str(program), *arguments])]
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}

    done = subprocess.run(
        command, input="{张}", capture_output=True, encoding="utf-8", env=os.environ | quiet
    )

    assert done.stdout.splitlines() == [*arguments, "{张}"], done.stderr


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_hooks_are_rewritten_in_place_for_windows_and_removed_again(tmp_path, monkeypatch, host):
    setup = HOSTS[host].setup()(Home(tmp_path / "张 三"), str(tmp_path / "host"))
    monkeypatch.setattr(setup, "arguments", lambda command: ["C:/a b/aura.exe", command, *options])
    options = ["--host", host, "--home", "C:/张 三"]

    def edit(platform, change):
        plan = setup.new_plan()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            change(plan)
        plan.carry_out()
        return setup.installed_hook()

    def install(plan):
        setup.install(plan, False)

    posix, windows = edit("linux", install), edit("win32", install)

    quoted = "& 'C:/a b/aura.exe' hook --host codex --home 'C:/张 三'"
    assert windows == (quoted if host == "codex" else setup.arguments("hook"))
    file = setup.folder / ("hooks.json" if host == "codex" else "settings.json")
    assert {len(groups) for groups in json.loads(file.read_bytes())["hooks"].values()} == {1}
    assert (edit("linux", install), edit("win32", install)) == (posix, windows)
    assert edit("win32", setup.uninstall) is None


def test_paths_are_expanded_and_text_is_not(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (folder := tmp_path / "[old]").mkdir()
    logs = (folder / "a.jsonl", folder / "b.jsonl")
    for log in logs:
        log.touch()

    assert expanded((Path("~/[old]/*.jsonl"), Path("none*"))) == (*logs, Path("none*"))
    assert expanded(Path("~/out.html")) == tmp_path / "out.html"
    assert [expanded(text) for text in ("~", ("*", "~"), ())] == ["~", ("*", "~"), ()]


def test_a_file_that_stays_held_is_refused_and_kept(tmp_path, monkeypatch):
    (file := tmp_path / "file").write_bytes(b"old")
    tries = []

    def held(source, target):
        tries.append(source)
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(Refused, match="Access is denied"):
        patch.setattr(sys, "platform", "win32")
        patch.setattr(replacing, "HELD_WAIT_SECONDS", 0.5)
        patch.setattr(Path, "replace", held)
        with replacing.replacing(file) as new:
            new.write(b"new")

    assert len(tries) > 1 and list(tmp_path.iterdir()) == [file] and file.read_bytes() == b"old"


def test_an_invalid_file_name_is_not_taken_for_a_closed_pipe(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        errors = [OSError(errno.EINVAL, "Invalid argument", *name) for name in ((), ("a?b",))]
        closed = [dispatch._is_closed_pipe(error) for error in errors]
    assert closed == [True, False]


def test_a_user_whom_nothing_names_has_no_login_name(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: __import__("no_pwd_here"))
    assert login_name() is None
