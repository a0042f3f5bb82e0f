import getpass
import json
import os
import subprocess
import time

import click
import pytest

from aura.schema.browser import open_or_explain
from aura.schema.home import Home
from aura.schema.ledger import Record
from aura.schema.memory import Remember, State
from aura.schema.review import Inbox
from tests.driver import AURA
from tests.reference import commands


def test_every_command_has_help_and_the_shared_options():
    def is_complete(command):
        flags = {flag for option in command.params for flag in option.opts}
        return command.help and {"--json", "--workspace"} <= flags

    assert [name for name, command in commands() if not is_complete(command)] == []


def test_every_option_has_help():
    bare = [
        f"{name} {option.opts[0]}"
        for name, command in commands()
        for option in command.params
        if isinstance(option, click.Option) and not option.help
    ]

    assert bare == []


@pytest.mark.parametrize("arguments", [["nothing"], ["record"], ["review", "x", "bless"]])
def test_wrong_usage_exits_with_2_and_is_json_when_asked(aura, arguments):
    ran = aura.run(*arguments, "--json")

    assert (ran.code, ran.json["error"]["code"], aura.run(*arguments).code) == (2, "usage", 2)


def test_a_mistyped_workspace_is_refused(aura):
    for command in (["record", "x"], ["package"], ["verify"]):
        assert aura.refused(*command, "--workspace", "nowhere")["code"] == "bad_workspace"


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "ascii"])
def test_pipes_are_utf8_whatever_the_code_page(aura, encoding):
    env = {"PYTHONIOENCODING": encoding}
    id = aura.ok("record", "-", stdin="\ufeff✓ 测试".encode(), env=env)["id"]

    assert aura.run("show", id, env=env).out.endswith("\n✓ 测试\n")


def test_recorded_text_cannot_drive_the_terminal(aura):
    id = aura.agent.call(Record(text="safe\x1b[2J\rforged\u202e")).id

    assert aura.run("show", id).out.endswith("safe\\x1b[2J\\rforged\\u202e\n")
    assert aura.ok("show", id)["text"] == "safe\x1b[2J\rforged\u202e"


def test_the_end_of_an_id_as_pages_show_it_will_do(aura):
    id = aura.agent.call(Record(text="seen")).id

    assert aura.ok("show", id[-8:].upper())["event"]["id"] == id


def test_settings_are_typed_and_keep_the_persons_comments(fresh):
    fresh.home.create()
    fresh.home.config.write_bytes(b"\xef\xbb\xbf# Mine\r\n[review]\r\nsigner = 'Ada' # me\r\n")
    assert fresh.ok("config", "review.signer")["settings"][0]["value"] == "Ada"

    assert fresh.refused("config", "capture.keep", "tools")["code"] == "person_only"
    assert fresh.refused("config", "capture.keep", "some", terminal=True)["code"] == "bad_setting"
    fresh.ok("config", "capture.keep", "Tools", terminal=True)

    assert "# Mine" in fresh.home.config.read_text(encoding="utf-8")
    assert fresh.ok("config", "capture.keep")["settings"][0]["value"] == "tools"
    fresh.home.config.write_text("[review\n", encoding="utf-8")
    assert "line 1" in fresh.refused("config")["message"]


def test_bare_review_walks_the_inbox(aura):
    pty = pytest.importorskip("pty", reason="This system has no pseudo-terminals")
    termios = pytest.importorskip("termios")
    source = aura.agent.call(Record(text="seen")).id
    for key in ("one", "two", "three"):
        aura.agent.call(Remember(layer="high", key=key, text=f"{key}!", source=source, reason="r"))
    ours, theirs = pty.openpty()
    options = {"env": aura.env, "cwd": aura.workspace, "stdout": subprocess.DEVNULL}

    with subprocess.Popen(
        [AURA, "review"], stdin=theirs, stderr=subprocess.PIPE, **options
    ) as walk:
        for key in "aaudsq":
            while b"[q]uit" not in (line := walk.stderr.readline()):
                assert line
            while termios.tcgetattr(theirs)[3] & termios.ICANON:  # Until it waits for a key.
                time.sleep(0.005)
            os.write(ours, key.encode())
    os.close(ours)
    os.close(theirs)

    assert [each.key for each in aura.agent.call(State()).memories] == ["one"]
    waiting = [(item.title, item.deferred) for item in aura.agent.call(Inbox()).items]
    assert waiting == [("three", False), ("two", True)]


def test_stopping_a_demo_leaves_the_others(fresh, tmp_path):
    folders = [tmp_path / f"aura-demo-{name}" for name in "cadb"]
    for age, folder in enumerate(folders):
        (home := Home(folder / "aura")).create()
        home.throwaway.touch()
        os.utime(home.throwaway, (age, age))
    scratch = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))

    def left_after(*arguments):
        fresh.ok("demo", "--stop", *arguments, env=scratch)
        return [folder for folder in folders if folder.exists()]

    assert left_after() == folders[:3]
    assert left_after("--workspace", folders[0] / "shop") == folders[1:3]
    assert left_after("--workspace", folders[0] / "shop") == folders[1:3]
    assert left_after("--all") == []


def test_a_user_without_a_name_is_still_told_how_to_reach_the_page(monkeypatch):
    def nameless():
        raise KeyError("getpwuid(): uid not found")

    monkeypatch.setattr(getpass, "getuser", nameless)
    monkeypatch.setenv("SSH_CONNECTION", "1")

    assert "ssh -N -L 7:127.0.0.1:7 " in open_or_explain("http://127.0.0.1:7/")[1]


@pytest.mark.parametrize("typed", ["sync", "trust 3f9a61c2d04b7e85", "model install --yes"])
def test_an_agent_is_told_which_command_to_ask_the_person_for(aura, typed):
    error = aura.refused(*typed.split())

    assert error["code"] == "person_only"
    assert f"same `aura {typed.split()[0]}" in error["message"] and "_" not in error["message"]


def test_a_terminal_shows_only_the_object_with_json(aura):
    pty = pytest.importorskip("pty", reason="This system has no pseudo-terminals")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    options = {"env": {**aura.env, "TERM": "xterm"}, "cwd": aura.workspace}
    try:
        subprocess.run([AURA, "verify", "--json"], stdout=theirs, stderr=theirs, **options)
        assert json.loads(os.read(ours, 65536))["ok"]
    finally:
        os.close(ours)
        os.close(theirs)
