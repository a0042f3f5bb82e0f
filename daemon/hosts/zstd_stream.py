"""Decompress a run of zstd frames as its bytes arrive.

The zstd library neither says where frames end nor bounds what one call returns, so this
module steps over the frame and block headers (RFC 8878) and hands it a few blocks at a time.
"""

from collections.abc import Iterator

import zstandard

from aura.daemon.hosts.findings import Unreadable

MAGIC = b"\x28\xb5\x2f\xfd"
BLOCKS_AT_ONCE = 64  # A block holds at most 128 KiB.
# A file may expand to EXPANDED_BYTES_FREE, and beyond that to EXPANSION_MAX times its size.
EXPANDED_BYTES_FREE = 128 << 20
EXPANSION_MAX = 500
LINES_FREE = 100_000  # Beyond these, a file may have one line for each of its bytes.

# The length of a frame's header, magic included, for each value of its descriptor byte.
_HEADER_BYTES = [
    5 + (0 if d & 32 else 1) + (0, 1, 2, 4)[d & 3] + (1 if d & 32 else 0, 2, 4, 8)[d >> 6]
    for d in range(256)
]


class ZstdStream:
    """Holds an incomplete frame until the rest arrives. A very long frame is read in parts."""

    def __init__(self) -> None:
        self.offset = 0  # Of the first byte that is still waiting.
        self.first_frame_bytes: int | None = None  # Once decompressed.
        self.waiting = b""
        self._expanded = 0
        self._trailer: int | None = None  # Inside a frame: the length of its checksum.
        self._zstd = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)

    @property
    def is_inside_frame(self) -> bool:
        return self._trailer is not None

    @property
    def is_torn(self) -> bool:
        return bool(self.waiting) or self.is_inside_frame

    def feed(self, data: bytes) -> Iterator[bytes]:
        data = self.waiting + data
        start = 0
        while ends := self._step(data, start):
            yield from self._decompress(data, start, ends)
            start = ends[-1]
        self.waiting = data[start:]
        if self._trailer is None and not MAGIC.startswith(self.waiting[:4]):
            raise _damaged("bytes that are not a frame follow the last whole one")

    def rest(self) -> bytes:
        """Return what can be decoded of a torn last frame."""
        try:
            return self._zstd.decompress(self.waiting)
        except zstandard.ZstdError:
            return b""

    def _step(self, data: bytes, at: int) -> list[int]:
        """Return the ends of the next few whole frames, or of a run of a long frame's blocks."""
        ends: list[int] = []
        size, trailer, blocks = len(data), self._trailer, 0
        while blocks < BLOCKS_AT_ONCE:
            if trailer is None:
                if at + 5 > size or not data.startswith(MAGIC, at):
                    break
                trailer = data[at + 4] & 4
                at += _HEADER_BYTES[data[at + 4]]
            if at + 3 > size:
                break
            header = data[at] | data[at + 1] << 8 | data[at + 2] << 16
            at += (4 if header & 6 == 2 else 3 + (header >> 3)) + (trailer if header & 1 else 0)
            if at > size:
                break
            blocks += 1
            if header & 1:
                trailer = self._trailer = None
                ends.append(at)
                if self.first_frame_bytes is None:
                    break
            elif blocks == BLOCKS_AT_ONCE and not ends:
                self._trailer = trailer
                ends.append(at)
        return ends

    def _decompress(self, data: bytes, start: int, ends: list[int]) -> Iterator[bytes]:
        try:
            text = self._zstd.decompress(data[start : ends[-1]])
        except zstandard.ZstdError as error:
            yield from _sound_frames(data, start, ends)
            raise _damaged(str(error).rpartition(": ")[2].lower()) from error
        self.advance(ends[-1] - start, len(text))
        yield text

    def advance(self, packed_bytes: int, text_bytes: int) -> None:
        self.offset += packed_bytes
        self._expanded += text_bytes
        if self.first_frame_bytes is None and self._trailer is None:
            self.first_frame_bytes = self._expanded
        if self._expanded > max(EXPANDED_BYTES_FREE, self.offset * EXPANSION_MAX):
            raise _too_much(f"more than {EXPANSION_MAX} times its size")

    def check_lines(self, lines: int) -> None:
        if lines > max(LINES_FREE, self.offset):
            raise _too_much("more lines than it has bytes")


def _too_much(amount: str) -> Unreadable:
    return Unreadable(
        "expands_too_much",
        f"The file expands to {amount}, which no session log does. If you trust it, "
        "decompress it with `zstd -d` first.",
    )


def _sound_frames(data: bytes, start: int, ends: list[int]) -> Iterator[bytes]:
    """Yield the frames before a damaged one, so that the finding has the right line."""
    for begin, end in zip([start, *ends], ends, strict=False):
        try:
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[begin:end])
        except zstandard.ZstdError:
            return


def _damaged(cause: str) -> Unreadable:
    return Unreadable(
        "damaged_zstd",
        f"The compressed data is damaged here ({cause}), so the rest cannot be read. "
        "Restore the file from a backup.",
    )
