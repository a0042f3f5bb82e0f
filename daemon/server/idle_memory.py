"""Giving memory back to the system once a burst of work is over."""

import gc
import sys
import time

WORK_SECONDS_MIN = 0.25
QUIET_SECONDS_MAX = 0.02
HEAPS_MAX = 3

_M_ARENA_MAX = -8


def _tell_glibc(function: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        if found := getattr(ctypes.CDLL(None), function, None):  # musl has neither.
            found(*arguments)


def share_heaps() -> None:
    """Limit glibc's heaps. By default each thread gets its own, which never shrinks."""
    _tell_glibc("mallopt", _M_ARENA_MAX, HEAPS_MAX)


class IdleMemory:
    """Detects the end of a burst of work from the processor time used between regular checks."""

    def __init__(self) -> None:
        self._checked = self._released = time.process_time()

    def is_due(self) -> bool:
        before, self._checked = self._checked, time.process_time()
        is_quiet = self._checked - before < QUIET_SECONDS_MAX
        return is_quiet and self._checked - self._released > WORK_SECONDS_MIN

    def release(self) -> None:
        gc.collect()
        # Of its own accord, glibc returns only what is free at the very end of a heap.
        _tell_glibc("malloc_trim", 0)
        self._checked = self._released = time.process_time()
