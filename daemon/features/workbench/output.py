"""The latest output of a program, which readers follow by offset. It is kept only in memory."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from aura.schema.terminals import Chunk

KEPT_BYTES_MAX = 1 << 20
CHUNK_BYTES_MAX = 256 << 10
BYTES_PER_SECOND_MAX = 4 << 20
READS_PER_SECOND_MAX = 1000
BURST_SECONDS = 0.1
WAIT_SECONDS = 25

# Terminal modes, such as the alternate screen, stay on after the output that set them is dropped.
_MODES = re.compile(rb"\x1b\[\?([\d;]{1,40})([hl])")
_MODES_MAX = 64
_SIZES_MAX = 100


class _Pace:
    """Limits the rate of output of all programs together, since one event loop handles it all."""

    def __init__(self) -> None:
        self._due, self._lock = 0.0, threading.Lock()

    def pay_for(self, data: bytes) -> None:
        cost = max(len(data) / BYTES_PER_SECOND_MAX, 1 / READS_PER_SECOND_MAX)
        with self._lock:
            now = time.monotonic()
            self._due = due = max(self._due, now - BURST_SECONDS) + cost
        if due > now:
            time.sleep(due - now)


_pace = _Pace()


class Output:
    """Only `pump` and `finish` may be called off the event loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._kept = bytearray()
        self._start = 0
        self._delivered = 0
        self._dropped_modes: dict[bytes, bytes] = {}
        # Each terminal size, keyed by the offset at which it took effect.
        self._sizes: dict[int, tuple[int, int]] = {}
        self.waiters: set[asyncio.Event] = set()
        self.exit_code: int | None = None

    def pump(self, read: Callable[[], bytes]) -> None:
        """Read until the output ends. A program that writes too fast is made to wait."""
        with suppress(RuntimeError):  # The loop has closed.
            while data := read():
                self._loop.call_soon_threadsafe(self.append, data)
                _pace.pay_for(data)

    def finish(self, exit_code: int) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._end, exit_code)

    def append(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > KEPT_BYTES_MAX:
            self._drop(len(self._kept) - KEPT_BYTES_MAX * 3 // 4)
        self.wake()

    def _drop(self, size: int) -> None:
        size = self._kept.find(b"\n", size, size + 4096) + 1 or size
        latest = dict.fromkeys(reversed(_MODES.findall(self._kept, 0, size)))
        for modes, value in reversed(latest):
            if len(self._dropped_modes) < _MODES_MAX:
                self._dropped_modes.update(dict.fromkeys(modes.split(b";"), value))
        del self._kept[:size]
        self._start += size

    def note_size(self, columns: int, rows: int) -> None:
        """Record a change of size, since a replay needs the size that output was written for."""
        self._sizes[self._start + len(self._kept)] = columns, rows
        if len(self._sizes) > _SIZES_MAX:
            del self._sizes[min(self._sizes)]

    def _end(self, exit_code: int) -> None:
        self.exit_code = exit_code
        self.wake()

    def wake(self) -> None:
        for waiter in self.waiters:
            waiter.set()

    def has_news(self, offset: int) -> bool:
        return self.exit_code is not None or offset != self._start + len(self._kept)

    def read(self, offset: int) -> Chunk:
        last = self._start + len(self._kept)
        skipped = not self._start <= offset <= last
        start = self._start if skipped else offset
        replayed = start < self._delivered
        end, size = min(start + CHUNK_BYTES_MAX, last), None
        if replayed:
            end = min(end, self._delivered, *(at for at in self._sizes if at > start))
            size = self._sizes.get(max((at for at in self._sizes if at <= start), default=0))
        self._delivered = max(self._delivered, end)
        data = bytes(self._kept[start - self._start : end - self._start])
        if skipped:
            data = b"".join(b"\x1b[?%s%s" % mode for mode in self._dropped_modes.items()) + data
        return Chunk(data, end, skipped, replayed, self.exit_code if end == last else None, size)


async def wait_for_news(followed: Iterable[tuple[Output, int]], stopping: asyncio.Event) -> None:
    followed = list(followed)
    if stopping.is_set() or any(output.has_news(offset) for output, offset in followed):
        return
    woken = asyncio.Event()
    for output, _ in followed:
        output.waiters.add(woken)
    waits = [asyncio.create_task(event.wait()) for event in (woken, stopping)]
    try:
        await asyncio.wait(waits, timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in waits:
            task.cancel()
        for output, _ in followed:
            output.waiters.discard(woken)
