"""Ending a group of processes."""

import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

GRACE_SECONDS = 2.0
KILL_ROUNDS_MAX = 25
POLL_SECONDS = 0.02


def is_alive(process: psutil.Process) -> bool:
    """Tell whether a process still runs. A process id that was reused does not count."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def with_descendants(roots: Iterable[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for root in roots:
        with suppress(psutil.Error):
            found |= set() if root in found else {root, *root.children(recursive=True)}
    return found


def end_trees(*roots: psutil.Process) -> list[psutil.Process]:
    """End processes and their descendants. Return survivors."""
    return end_all(lambda: with_descendants(roots))


def end_all(
    find: Callable[[], Iterable[psutil.Process]], ask: Iterable[int] = (signal.SIGTERM,)
) -> list[psutil.Process]:
    """Ask the processes to end, then kill them and any that started meanwhile. Return survivors."""
    processes = list(find())
    for number in ask:
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
    deadline = time.monotonic() + GRACE_SECONDS
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    for _ in range(KILL_ROUNDS_MAX):
        processes = list(with_descendants(filter(is_alive, {*processes, *find()})))
        if not processes:
            break
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(POLL_SECONDS)
    return list(filter(is_alive, processes))
