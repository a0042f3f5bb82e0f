"""When the daemon gives memory back."""

import time

from aura.daemon.server.idle_memory import IdleMemory


def test_memory_is_released_once_after_work_and_never_during_it(monkeypatch):
    used = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: used[0])
    memory, due = IdleMemory(), []

    for seconds in (0.001, 1.5, 1.5, 0.001, 0.001):
        used[0] += seconds
        due.append(memory.is_due())
        if due[-1]:
            memory.release()

    assert due == [False, False, False, True, False]
