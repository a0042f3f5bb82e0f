"""Drives a real Aura, in a scratch home, the way that agents and people do."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from aura.cli import launch
from aura.cli.client import Client, TerminalClient
from aura.schema.daemon import Status
from aura.schema.home import Home

SHARED = Path(os.environ.get("AURA_SHARED") or Path(__file__).resolve().parents[2] / "shared")
AURA = str(Path(sys.executable).with_name("aura"))
# As it was before the tests gave themselves a scratch home. Package managers need it.
REAL_ENVIRONMENT = dict(os.environ)
_INHERITED = ("PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "LANG", "PYTHONPATH")


def shared(relative):
    """Return a path among the sample files that are kept beside the checkout, or skip."""
    if not (SHARED / relative).exists():
        pytest.skip(f"The sample ../shared/{relative} is absent")
    return SHARED / relative


def run_async(work):
    """Run a coroutine in a thread, since the browser tests leave an event loop on this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


class Person(TerminalClient):
    def is_person(self):
        return True


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Driver:
    """`agent` and `person` are clients, and `run` is the command line."""

    def __init__(self, folder, workspace=None):
        self.user_home = folder / "user"
        self.home = Home(folder / "aura")
        self.workspace = workspace or folder / "project"
        self.user_home.mkdir(exist_ok=True)
        self.workspace.mkdir(exist_ok=True)
        self.env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.env.update(dict.fromkeys(("HOME", "USERPROFILE"), str(self.user_home)))
        self.env["AURA_HOME"] = str(self.home.root)
        self.agent = Client(self.workspace, home=self.home.root)
        self.person = Person(self.workspace, home=self.home.root)

    def run(self, *arguments, terminal=False, typed="", stdin=b"", env=None, cwd=None):
        """Run `aura`. With `terminal` its input is a terminal, on which `typed` was typed."""
        options = {"env": {**self.env, **(env or {})}, "cwd": cwd or self.workspace}
        command = [AURA, *map(str, arguments)]
        if not terminal:
            done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)
            return Ran(done.returncode, done.stdout.decode(), done.stderr.decode())
        pty = pytest.importorskip("pty", reason="This system has no pseudo-terminals")
        ours, theirs = pty.openpty()
        try:
            os.write(ours, typed.encode())
            done = subprocess.run(
                command, stdin=theirs, capture_output=True, timeout=120, **options
            )
        finally:
            os.close(ours)
            os.close(theirs)
        return Ran(done.returncode, done.stdout.decode(), done.stderr.decode())

    def ok(self, *arguments, **options):
        """Run a command that must succeed, and return its JSON."""
        ran = self.run(*arguments, "--json", **options)
        assert ran.code == 0, ran
        return ran.json

    def refused(self, *arguments, **options):
        """Run a command that must be refused, and return the error."""
        ran = self.run(*arguments, "--json", **options)
        assert ran.code == 1, ran
        return ran.json["error"]

    def status(self):
        return self.agent.call(Status())

    def files_holding(self, text):
        """Return the files of Aura's home whose bytes include the text."""
        files = (path for path in self.home.root.rglob("*") if path.is_file())
        # The reserve is random bytes, which now and then spell a short text.
        return [p for p in files if p.name != "reserve" and text.encode() in p.read_bytes()]

    def disconnect(self):
        self.agent.close()
        self.person.close()

    def stop(self):
        self.disconnect()
        launch.stop(self.home)
