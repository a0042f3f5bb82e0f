"""Each test runs again in a process of its own, with only loopback and an empty environment."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.driver import REAL_ENVIRONMENT, Driver
from tests.real_hosts.hosts import HOSTS
from tests.real_hosts.installing import program
from tests.real_hosts.model import Model

_INSIDE = "AURA_TEST_HAS_ONLY_LOOPBACK"


def pytest_generate_tests(metafunc):
    if "host_name" in metafunc.fixturenames:
        named = [name for name in HOSTS if name.replace("-", "_") in metafunc.function.__name__]
        metafunc.parametrize("host_name", named or list(HOSTS))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if os.environ.get(_INSIDE):
        return None
    missing = [name for name in ("unshare", "ip", "bwrap", "npm", "git") if not shutil.which(name)]
    if missing:
        give_up = pytest.fail if os.environ.get("AURA_REQUIRE_HOSTS") else pytest.skip
        give_up(f"The real hosts run on Linux, and need: {', '.join(missing)}")
    with pytest.MonkeyPatch.context() as patch:  # The package managers have settings there.
        patch.setenv("HOME", REAL_ENVIRONMENT["HOME"])
        program(pyfuncitem.callspec.params["host_name"])
    isolate = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
    loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    test = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    done = subprocess.run(
        [*isolate, *loopback, *test],
        cwd=pyfuncitem.config.rootpath,
        env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", _INSIDE: "1"},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    return True


@pytest.fixture
def host(host_name):
    """A connected host, with its `aura` and its scripted `model`."""
    if not os.environ.get(_INSIDE):
        yield None
        return
    assert not [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]
    # Codex wants its home outside the system's temporary folder, and DSH's sandbox hides that.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Model() as model:
        aura = Driver(Path(folder))
        subprocess.run(["git", "init", "-q", aura.workspace], check=True)
        made = HOSTS[host_name](program(host_name), aura, model)
        try:
            made.connect()
            yield made
        finally:
            made.close()
            aura.stop()
