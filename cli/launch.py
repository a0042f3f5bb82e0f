"""Starting and stopping the daemon's process."""

import errno
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import AbstractContextManager, suppress
from typing import IO, Any

import psutil
from filelock import FileLock

from aura.cli.connection import Connection, blocked_by_sandbox, read_state
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.host_variables import HOST_VARIABLES, host_variables
from aura.schema.known_hosts import KNOWN_HOSTS

START_WAIT_SECONDS = 60
STOP_WAIT_SECONDS = 30
POLL_SECONDS = 0.01

# Hosts add variables under their own names with each release, some with a conversation's secrets.
_HOST_PREFIXES = tuple(f"{name.partition('-')[0].upper()}_" for name in KNOWN_HOSTS)
_PERSONS_SETTING = re.compile(r"_USE_|_CONFIG|(_HOME|_API_KEY|_OAUTH_TOKEN|_GIT_BASH_PATH)$")


def process_of(state: dict[str, Any]) -> psutil.Process | None:
    """Return the daemon's process, or None if it has exited or its id now belongs to another."""
    with suppress(psutil.Error):
        process = psutil.Process(state["pid"])
        # Linux reports a zombie as soon as the main thread exits, while other threads may still
        # hold the port and the lock.
        alive = process.status() != psutil.STATUS_ZOMBIE or (
            psutil.LINUX and process.num_threads() > 1
        )
        if alive and abs(process.create_time() - state["started"]) < 2:
            return process
    return None


def _starter_lock(home: Home) -> AbstractContextManager[object]:
    try:
        home.create()
        return FileLock(home.start_lock, mode=0o600).acquire()
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EROFS) and host_variables(os.environ):
            raise blocked_by_sandbox() from error
        raise Refused(
            "bad_home",
            f"Aura cannot keep its data in {home.root}: {error.strerror}. Correct that, or set "
            "AURA_HOME to another folder.",
        ) from error


def start(home: Home, port: int | None = None) -> Connection:
    """Return a connection to a current daemon. If many call at once, only one starts it."""
    with _starter_lock(home), tempfile.TemporaryFile(dir=home.root) as errors:
        if connection := Connection.find(home):
            if not connection.is_outdated():
                return connection
            connection.close()
            _stop(home)
        process = _spawn(home, port, errors)
        deadline = time.monotonic() + START_WAIT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            if connection := Connection.find(home):
                with warnings.catch_warnings(action="ignore", category=ResourceWarning):
                    del process  # The daemon keeps running after this process exits.
                return connection
            time.sleep(POLL_SECONDS)
        process.kill()
        process.wait()
        if connection := Connection.find(home):  # A running daemon rewrote its lost state file.
            return connection
        errors.seek(0)
        cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise Refused("daemon_failed", f"The daemon did not start. {cause} See `aura daemon logs`.")


def _inherited() -> dict[str, str]:
    """Return our environment, less what a host put there for one conversation.

    The daemon outlives that conversation, and hands its environment to the person's terminals.
    """
    prefixes = _HOST_PREFIXES if host_variables(os.environ) else ()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in HOST_VARIABLES
        and (not name.startswith(prefixes) or _PERSONS_SETTING.search(name))
    }


def _spawn(home: Home, port: int | None, errors: IO[bytes]) -> "subprocess.Popen[bytes]":
    def spawn(flags: int = 0) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "aura.daemon.server", *([str(port)] if port else [])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=home.root,
            env={**_inherited(), "AURA_HOME": str(home.root), "PYTHONUTF8": "1"},
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        # An MCP client keeps its server in a job, and ends all that the job holds when it exits.
        try:
            return spawn(flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # This job lets nothing leave. The next caller starts a new daemon.
            return spawn(flags)
    return spawn()


def stop(home: Home) -> int | None:
    """Stop the daemon and wait until it is gone. Return its process id, if one was running."""
    if not (read_state(home) or os.access(home.root, os.W_OK)):
        return None
    with _starter_lock(home):
        return _stop(home)


def _stop(home: Home) -> int | None:
    state = read_state(home)
    process = state and process_of(state)
    asked = False
    with suppress(Refused):
        if connection := Connection.find(home, wait_seconds=5):
            connection.post("stop", b"{}", channel="cli", wait_seconds=5)
            connection.close()
            asked = True
    if not state or not (process or asked):
        return None
    if process and not asked:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    deadline = time.monotonic() + (STOP_WAIT_SECONDS if asked else 5)
    while process_of(state) if process else read_state(home):
        if time.monotonic() > deadline:
            if not process:
                break
            with suppress(psutil.NoSuchProcess):
                process.kill()  # Every write that it acknowledged is already synced.
        time.sleep(POLL_SECONDS)
    return int(state["pid"])
