"""Hints that a log has changed. They may be lost or repeated: the follower's sweeps make up."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from aura.daemon.hosts.discovery import SUFFIXES, logs_under

log = logging.getLogger("aura")

# A change is reported one to two steps later. Each step wakes the thread, even when idle.
STEP_MS = 25
BUSY_STEP_MS = 5
BUSY_SECONDS = 10
TICK_MS = 250 if sys.platform == "darwin" else 1000
ABSENT_POLL_SECONDS = 0.25
UNWATCHED_SWEEP_SECONDS = 3

_ADDED = 1


class Watcher(threading.Thread):
    """Calls `changed` with the logs that changed, with none at each tick, and `lost` to sweep."""

    def __init__(
        self,
        folders: Sequence[Path],
        changed: Callable[[set[Path]], object],
        lost: Callable[[], object],
    ) -> None:
        super().__init__(name="watcher", daemon=True)
        self._folders, self._changed, self._lost = folders, changed, lost
        self._ending = threading.Event()

    def end(self) -> None:
        self._ending.set()
        self.join()

    def run(self) -> None:
        try:
            while not self._ending.wait(0 if self._present() else ABSENT_POLL_SECONDS):
                self._watch()
        except (OSError, RuntimeError) as error:  # Such as the system's limit on watches.
            log.warning("The hosts' logs cannot be watched, so they are polled: %s", error)
            while not self._ending.wait(UNWATCHED_SWEEP_SECONDS):
                self._lost()

    def _present(self) -> dict[Path, int]:
        """A host makes its folder only with its first log, and people delete and remake it."""
        found = {}
        for folder in self._folders:
            try:
                found[folder] = folder.stat().st_ino
            except OSError:
                continue
        return found

    def _hints(self, folders: list[str]) -> Iterator[set[tuple[int, str]]]:
        """Yield an empty set once the watch is in place, and at each tick without changes."""
        # The library's documented backend: its `watch` cannot change the step while it runs.
        from watchfiles._rust_notify import RustNotify

        changed_at = float("-inf")
        with RustNotify(folders, False, False, TICK_MS, True, True) as notify:
            yield set()
            while not self._ending.is_set():
                step = BUSY_STEP_MS if time.monotonic() - changed_at < BUSY_SECONDS else STEP_MS
                changes = notify.watch(1, step, TICK_MS, self._ending)
                if isinstance(changes, set):
                    changed_at = time.monotonic()
                yield changes if isinstance(changes, set) else set()

    def _watch(self) -> None:
        if not (present := self._present()):
            return
        for number, changes in enumerate(self._hints(list(map(str, present)))):
            if number == 0:  # What was written before the watch began.
                self._lost()
            logs = {Path(name) for _, name in changes if name.endswith(SUFFIXES)}
            # A new folder may have got its log before it could be watched.
            for added in (Path(name) for change, name in changes if change == _ADDED):
                logs.update(logs_under(added))
            self._changed(logs)
            if present != self._present() or any(Path(name) in present for _, name in changes):
                return
