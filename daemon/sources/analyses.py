"""What has been worked out about recent pages, so that a second question need not parse them."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from aura.daemon.sources.copies import Copy

KEPT_SOURCE_CHARS_MAX = 12 << 20
KEPT_ANALYSES_MAX = 120
IDLE_SECONDS = 900

T = TypeVar("T")

_kept: dict[tuple[str, object], tuple[int, Any]] = {}  # The least recently used first.
_working = threading.Lock()
_timer: asyncio.TimerHandle | None = None


def analysed(copy: Copy, analyse: Callable[[Copy], T]) -> T:
    with _working:
        kept, key = _kept, (copy.name, analyse)
        kept[key] = kept.pop(key) if key in kept else (len(copy.text), analyse(copy))
        result: T = kept[key][1]
        while (
            len(kept) > KEPT_ANALYSES_MAX
            or sum(size for size, _ in kept.values()) > KEPT_SOURCE_CHARS_MAX
        ):
            del kept[next(iter(kept))]
        return result


def drop_analyses() -> None:
    global _kept
    _kept = {}  # Not `clear`, which would have to wait for the lock.


def drop_analyses_when_idle() -> None:
    global _timer
    if _timer:
        _timer.cancel()
    _timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, drop_analyses)
