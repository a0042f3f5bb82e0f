"""The command line and the daemon under a host's sandbox, its variables, and an unfit SQLite."""

import errno
import tomllib

import psutil
import pytest

from aura.cli import connection, dispatch, launch
from aura.schema.settings import SetConfig
from tests.driver import Driver

REMEMBER = ["remember", "--layer", "high", "--key", "k", "--text", "t", "--reason", "r"]


@pytest.fixture
def unstarted(tmp_path):
    yield (driver := Driver(tmp_path))
    driver.stop()


def failing(number):
    def fail(*arguments, **options):
        raise OSError(number, "Blocked")

    return fail


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ([*REMEMBER, "--source", "x"], "`aura_remember` instead."),
        (["search", "x"], "`aura_search` instead."),
        (["source", "list"], "`aura toolset enable sources`"),
        (["stats"], "ask the person"),
    ],
)
@pytest.mark.parametrize("blocked", ["socket", "connect", "home"])
def test_a_sandboxed_command_names_its_tool(aura, monkeypatch, capsys, blocked, command, advice):
    aura.status()
    monkeypatch.chdir(aura.workspace)
    monkeypatch.setenv("AURA_HOME", str(aura.home.root))
    monkeypatch.setenv("CODEX_THREAD_ID", "a-thread")
    if blocked == "home":  # The shell has a network of its own, and may not write outside.
        monkeypatch.setattr(connection.Wire, "connect", failing(errno.ECONNREFUSED))
        monkeypatch.setattr(launch, "FileLock", failing(errno.EROFS))
    else:
        method = "__init__" if blocked == "socket" else "connect"
        monkeypatch.setattr(connection.Wire, method, failing(errno.EPERM))

    assert dispatch.run(command) == 1
    assert advice in capsys.readouterr().err


def test_the_daemon_keeps_the_persons_variables_and_not_a_conversations(unstarted):
    hosts = ("CLAUDECODE", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_ENV_FILE", "CODEX_SESSION_ID")
    persons = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "CLAUDE_CODE_USE_BEDROCK", "SSH_AUTH_SOCK")

    unstarted.run("stats", env=dict.fromkeys(hosts + persons, str(unstarted.user_home)))

    found = psutil.Process(connection.read_state(unstarted.home)["pid"]).environ()
    assert found.keys() & {*hosts, *persons} == {*persons}


def test_connecting_codex_again_passes_on_what_the_daemon_needs(fresh):
    config = fresh.user_home / ".codex" / "config.toml"
    fresh.ok("connect", "codex", "--yes", terminal=True)
    config.write_bytes(config.read_bytes().replace(b'"SSH_AUTH_SOCK"', b'"MINE"'))
    fresh.person.call(SetConfig(key="summaries.key_variable", value="MY_KEY"))

    fresh.ok("connect", "codex", "--yes", terminal=True)

    named = tomllib.loads(config.read_text("utf-8"))["mcp_servers"]["aura"]["env_vars"]
    assert {"SSH_AUTH_SOCK", "MINE", "MY_KEY", "HTTPS_PROXY"} <= {*named}


def test_an_old_sqlite_is_named_before_anything_is_written(unstarted, tmp_path):
    pretence = "import sqlite3 as s; s.sqlite_version_info, s.sqlite_version = (3, 34, 1), '3.34.1'"
    (tmp_path / "sitecustomize.py").write_text(pretence, encoding="utf-8")

    error = unstarted.refused("daemon", "start", env={"PYTHONPATH": str(tmp_path)})

    assert "SQLite 3.35 or later" in error["message"] and "3.34.1" in error["message"]
    assert list(unstarted.home.root.rglob("*.db")) == []
