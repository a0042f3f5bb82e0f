import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from aura.daemon.core.process_trees import end_all, with_descendants
from aura.daemon.features.workbench import xterm
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.settings import SetConfig
from tests.features.workbench.setting import clean_environment

_USER_HOME = str(Path.home())  # Before the tests replace it: npm's settings are there.
_SERVER = """
import socket, subprocess, sys, time
listener = socket.create_server(("127.0.0.1", 0))
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
print(listener.getsockname()[1], worker.pid, flush=True)
time.sleep(120)
"""


@pytest.fixture
def terminals(fresh, monkeypatch):
    """An Aura of its own, with terminals on and a plain shell."""
    if sys.platform == "win32":
        pytest.skip("These tests type POSIX commands")
    monkeypatch.setenv("SHELL", shutil.which("bash") or "/bin/sh")
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("GIT_EDITOR", "true")
    fresh.person.call(SetConfig(key="workbench.terminals", value="true"))
    return fresh


@pytest.fixture(scope="session")
def xterm_folder(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("xterm"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("npm_config_userconfig", str(Path(_USER_HOME, ".npmrc")))
        try:
            xterm.install(home)
        except Refused as refusal:
            give_up = pytest.fail if os.environ.get("AURA_REQUIRE_BROWSER") else pytest.skip
            give_up(refusal.message)
    return xterm.folder(home)


@pytest.fixture
def listen():
    """Start a listening process with one child, and return it, its port and that child."""
    started = []

    def start(*arguments, **variables):
        command = [sys.executable, "-c", _SERVER, *arguments]
        server = subprocess.Popen(
            command, env=clean_environment(**variables), stdout=subprocess.PIPE
        )
        port, worker = map(int, server.stdout.readline().split())
        started.append((server, psutil.Process(server.pid), psutil.Process(worker)))
        return server, port, started[-1][2]

    yield start
    for server, *processes in started:
        end_all(lambda processes=processes: with_descendants(processes))
        server.communicate()
