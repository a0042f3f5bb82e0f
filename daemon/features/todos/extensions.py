"""Markers that other packages add through the entry point group `aura.markers`.

They run while the ledger's writer waits, so each call has a deadline, and gets a copy of its state.
"""

import inspect
import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from msgspec import json

from aura.daemon.features.todos.scanning import NAME
from aura.schema.todos import Marker

GROUP = "aura.markers"
LOAD_SECONDS_MAX = 10
CALL_SECONDS_MAX = 2
WAIT_STEP_SECONDS = 0.1
STATE_BYTES_MAX = 64_000

log = logging.getLogger("aura")

T = TypeVar("T")
State = dict[str, Any]


class Extension:
    def __init__(self, name: str, load: Callable[[], Any]) -> None:
        self.name = name
        self.description = ""
        self.problem = ""  # Once set, the marker is not run again until the daemon restarts.
        try:
            self._function = self._in_time(load, LOAD_SECONDS_MAX)
            self.description = " ".join((inspect.getdoc(self._function) or "").split())
        except ValueError as error:
            self.problem = f"it could not be loaded: {error}"

    def apply(self, marker: Marker, state: State) -> tuple[State, str | None]:
        """Return the new state and any feedback. Every failure is a ValueError."""
        if self.problem:
            raise ValueError(self.problem)

        def run() -> tuple[bytes, object]:
            copy = json.decode(json.encode(state))
            feedback = self._function(marker, copy)
            return json.encode(copy), feedback

        encoded, feedback = self._in_time(run, CALL_SECONDS_MAX)
        if len(encoded) > STATE_BYTES_MAX:
            raise ValueError(f"its state would pass {STATE_BYTES_MAX:,} bytes")
        return json.decode(encoded), feedback if isinstance(feedback, str) else None

    def _in_time(self, work: Callable[[], T], seconds: float) -> T:
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except ValueError as refusal:
                outcome.set_exception(refusal)
            except BaseException as error:  # Even sys.exit must not reach the ledger's writer.
                outcome.set_exception(ValueError(f"it failed with {error!r}"))
                log.exception("The marker %s failed", self.name)

        threading.Thread(target=run, name=f"marker {self.name}", daemon=True).start()
        # The wait is in steps, so that a pause of the whole daemon costs the marker only one.
        for _ in range(round(seconds / WAIT_STEP_SECONDS)):
            with suppress(TimeoutError):
                return outcome.result(WAIT_STEP_SECONDS)
        self.problem = f"it took over {seconds} s, and is off until the daemon restarts"
        raise ValueError(self.problem)


@cache
def _entry_points() -> dict[str, Callable[[], Any]]:
    from importlib.metadata import entry_points

    found: dict[str, Callable[[], Any]] = {}
    for point in entry_points(group=GROUP):
        if point.name in (*found, "todo") or not re.fullmatch(NAME, point.name):
            log.warning("The marker name %r of %s is taken or malformed", point.name, point.value)
        else:
            found[point.name] = point.load
    return found


def installed() -> list[str]:
    return sorted(_entry_points())


@cache
def extension(name: str) -> Extension:
    return Extension(name, _entry_points()[name])
