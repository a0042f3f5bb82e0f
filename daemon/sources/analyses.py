"""What has been worked out about recent pages, so that a second question need not parse them."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from aura.daemon.sources.copies import Copy

KEPT_SOURCE_CHARS_MAX = 12 << 20
KEPT_ANALYSES_MAX = 120

T = TypeVar("T")

_kept: dict[tuple[str, object], tuple[int, Any]] = {}  # The least recently used first.
_working = threading.Lock()


def analysed(copy: Copy, analyse: Callable[[Copy], T]) -> T:
    with _working:
        key = (copy.name, analyse)
        _kept[key] = _kept.pop(key) if key in _kept else (len(copy.text), analyse(copy))
        result: T = _kept[key][1]
        while (
            len(_kept) > KEPT_ANALYSES_MAX
            or sum(size for size, _ in _kept.values()) > KEPT_SOURCE_CHARS_MAX
        ):
            del _kept[next(iter(_kept))]
        return result


def drop_analyses() -> None:
    with _working:
        _kept.clear()
