import json
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from aura.cli.connection import Connection
from aura.schema.errors import Refused
from tests.driver import Driver
from tests.waiting import eventually

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []

CAPS = {"RLIMIT_DATA": 700 << 20, "RLIMIT_CPU": 40}

_tally = Counter()


@pytest.fixture
def tally():
    """Counts of the faults injected and the things checked, printed when the run ends."""
    return _tally


def pytest_terminal_summary(terminalreporter):
    if _tally:
        terminalreporter.section("faults survived")
        for name, count in _tally.items():
            terminalreporter.line(f"{count:>9,}  {name}")


@pytest.fixture(scope="session")
def _forker(_no_real_home):
    command = [sys.executable, "-P", str(Path(__file__).with_name("forking.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as forker:
        yield forker


@pytest.fixture
def spawn(_forker):
    """Start a driver's daemon, and return its process. See `forking.become_daemon` for options."""
    started = []

    def start(aura, wait=True, **options):
        _forker.stdin.write(json.dumps({"home": str(aura.home.root), **options}).encode() + b"\n")
        _forker.stdin.flush()
        started.append(psutil.Process(int(_forker.stdout.readline())))
        if wait:
            eventually(lambda: Connection.find(aura.home)).close()
        return started[-1]

    yield start
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not any(process.is_running() for process in started))


@pytest.fixture
def neighbour(fresh, tmp_path):
    """A second workspace on the daemon of `fresh`."""
    driver = Driver(tmp_path, tmp_path / "neighbour")
    yield driver
    driver.disconnect()


@pytest.fixture
def call(fresh, spawn):
    """Call, as the person, a daemon whose memory and processor time are capped."""
    from tests.soak.checks import assert_sound  # Only now are its assertions rewritten.

    spawn(fresh, caps=CAPS)
    pid = fresh.status().pid
    yield fresh.person.call
    assert fresh.status().pid == pid, "The daemon ran into a cap"
    assert "MemoryError" not in fresh.home.log.read_text(encoding="utf-8")
    assert_sound(fresh)


@pytest.fixture
def limit(call, tally):
    """Check that a request of the stated size is served, and that one more is refused."""

    def check(most, request_of):
        with pytest.raises(Refused) as refused:
            call(request_of(most + 1))
        assert refused.value.code != "internal"
        tally["limits tried"] += 1
        return call(request_of(most))

    return check


@pytest.fixture
def count(call, tally):
    """Check that the stated number of requests are served, and that one more is refused."""

    def check(most, request_of):
        for number in range(most):
            call(request_of(number))
        with pytest.raises(Refused, match=str(most)):
            call(request_of(most))
        tally["limits tried"] += 1

    return check
