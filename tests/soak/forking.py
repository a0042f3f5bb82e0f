"""Loads the daemon's code once, and forks a real daemon for each line of input.

A start then takes milliseconds. A line may also shift that daemon's clock or cap its resources.
"""

import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

from aura.daemon.server.__main__ import run
from aura.daemon.server.serving import router
from aura.schema.home import Home


def shift_clock(file):
    """Add the seconds that the file holds to the wall clock, at each reading."""
    real = time.time_ns
    time.time_ns = lambda: real() + int(file.read_bytes()) * 10**9
    time.time = lambda: time.time_ns() / 10**9


def become_daemon(home, clock=None, caps=()):
    if clock:
        shift_clock(Path(clock))
    for name, most in dict(caps).items():
        resource.setrlimit(getattr(resource, name), (most, most))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.environ["AURA_HOME"] = home
    run(Home(home), None)


def main():
    router()
    import uvloop  # noqa: F401

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leave no zombies.
    for line in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
            continue
        become_daemon(**json.loads(line))
        os._exit(0)


if __name__ == "__main__":
    main()
