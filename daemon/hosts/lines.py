"""Cut bytes into lines as they arrive."""

from io import BytesIO

LINE_BYTES_MAX = 64 << 20
# Stands in for a line over the limit. No real line can equal it, since it has two line feeds.
TOO_LONG = b"too long\n\n"


class Lines:
    """Lines keep their LF. Only it ends one: U+2028 and U+0085 occur raw inside JSON strings."""

    def __init__(self) -> None:
        self.waiting_bytes = 0
        self._waiting: list[bytes] = []

    def feed(self, data: bytes) -> list[bytes]:
        lines = BytesIO(data).readlines()  # Several times as fast as `split`.
        rest = lines.pop() if lines and not data.endswith(b"\n") else b""
        if lines and self.waiting_bytes:
            self._hold(lines[0])
            lines[0] = self.take_waiting()
        self._hold(rest)
        return lines

    def take_waiting(self) -> bytes:
        line = TOO_LONG if self.waiting_bytes > LINE_BYTES_MAX else b"".join(self._waiting)
        self._waiting, self.waiting_bytes = [], 0
        return line

    def _hold(self, part: bytes) -> None:
        self.waiting_bytes += len(part)
        if self.waiting_bytes > LINE_BYTES_MAX:
            self._waiting.clear()
        elif part:
            self._waiting.append(part)
