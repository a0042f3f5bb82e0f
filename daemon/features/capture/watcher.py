"""Tell the follower which logs have changed. It also sweeps them, in case a change is missed."""

import logging
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from aura.daemon.hosts.discovery import changed_file, files_under

log = logging.getLogger("aura")

# A change is reported one to two steps later. Each step wakes the thread, even when idle.
STEP_MS = 25
TICK_MS = 250 if sys.platform == "darwin" else 1000
ABSENT_POLL_SECONDS = 0.25
UNWATCHED_SWEEP_SECONDS = 3


class Watcher(threading.Thread):
    """Calls `changed` with the logs that changed, with none at each tick, and `lost` to sweep."""

    def __init__(
        self,
        folders: Sequence[Path],
        changed: Callable[[set[Path]], object],
        lost: Callable[[], object],
        is_deep: bool = True,
    ) -> None:
        super().__init__(name="watcher", daemon=True)
        self._folders, self._changed, self._lost = folders, changed, lost
        self._is_deep = is_deep  # Whether the folders inside are watched too.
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

    def _watch(self) -> None:
        if not (present := self._present()):
            return
        from watchfiles import Change, watch  # Slow to import, and unused until a host connects.

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        self._lost()
        hints = watch(
            *present,
            watch_filter=None,
            recursive=self._is_deep,
            debounce=1,
            step=STEP_MS,
            stop_event=self._ending,
            rust_timeout=TICK_MS,
            yield_on_timeout=True,
            force_polling=False,
            ignore_permission_denied=True,
        )
        for number, changes in enumerate(hints):
            if number == 0:  # A log may have been written just before the watch began.
                self._lost()
            logs = {file for _, name in changes if (file := changed_file(name))}
            # A new folder may have got its log before it could be watched.
            for added in (Path(name) for change, name in changes if change == Change.added):
                logs.update(files_under(added) if self._is_deep else ())
            self._changed(logs)
            if present != self._present() or any(Path(name) in present for _, name in changes):
                return
