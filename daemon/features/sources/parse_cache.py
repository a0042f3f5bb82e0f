"""Caches the parsed form of recent pages, so that a second question need not parse them again."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from aura.daemon.features.sources.page_copies import Copy

KEPT_SOURCE_CHARS_MAX = 12 << 20
KEPT_PAGES_MAX = 120
IDLE_SECONDS = 900

T = TypeVar("T")

_kept: dict[tuple[str, object], tuple[int, Any]] = {}  # The least recently used first.
# Pages are parsed one at a time on this thread, so that they never occupy the threads of queries.
_worker = ThreadPoolExecutor(1, "pages")
_timer: asyncio.TimerHandle | None = None


async def analysed(copy: Copy, analyse: Callable[[Copy], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, _analysed, copy, analyse)


def _analysed(copy: Copy, analyse: Callable[[Copy], T]) -> T:
    kept, key = _kept, (copy.name, analyse)
    kept[key] = kept.pop(key) if key in kept else (len(copy.text), analyse(copy))
    result: T = kept[key][1]
    while (
        len(kept) > KEPT_PAGES_MAX or sum(size for size, _ in kept.values()) > KEPT_SOURCE_CHARS_MAX
    ):
        del kept[next(iter(kept))]
    return result


def drop_parsed_pages() -> None:
    global _kept
    _kept = {}  # The worker may be using the old dictionary, so it is replaced and not cleared.


def drop_parsed_pages_when_idle() -> None:
    global _timer
    if _timer:
        _timer.cancel()
    _timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, drop_parsed_pages)
