"""When the daemon gives memory back."""

import time

from aura.daemon.server.idle_memory import Rest


def test_memory_is_released_once_after_work_and_never_during_it(monkeypatch):
    used = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: used[0])
    rest, due = Rest(), []

    for seconds in (0.001, 1.5, 1.5, 0.001, 0.001):
        used[0] += seconds
        due.append(rest.is_due())
        if due[-1]:
            rest.release()

    assert due == [False, False, False, True, False]
