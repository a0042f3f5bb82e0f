"""Decompress a long log in a second process, while the first reads its lines.

A thread cannot do it: zstd takes the GIL back after each of a DSH log's many small frames.
The process passes on only whole, sound frames, and leaves anything else to its parent.
"""

import struct
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from aura.daemon.hosts.findings import Unreadable
from aura.daemon.hosts.zstd_stream import ZstdStream

READ_BYTES = 1 << 20

_SIZES = struct.Struct("<QQ")  # Of some frames, and of their text, which follows.


def decompressed_in_child(path: Path, frames: ZstdStream) -> Generator[bytes, None, None]:
    """Yield the text of the file's first frames, and move `frames` past them."""
    import subprocess  # The second process starts sooner without it.

    command = [sys.executable, "-P", "-m", __name__, str(path.absolute())]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as child:
        assert child.stdout
        while len(sizes := child.stdout.read(_SIZES.size)) == _SIZES.size:
            packed_bytes, text_bytes = _SIZES.unpack(sizes)
            if len(text := child.stdout.read(text_bytes)) < text_bytes:
                return
            frames.advance(packed_bytes, text_bytes)
            yield text


def _pass_on(path: Path) -> None:
    frames, sent, output = ZstdStream(), 0, sys.stdout.buffer
    with path.open("rb") as stream, suppress(Unreadable):
        while data := stream.read(READ_BYTES):
            for text in frames.feed(data):
                if frames.is_inside_frame or frames.offset == sent:
                    return
                output.write(_SIZES.pack(frames.offset - sent, len(text)) + text)
                sent = frames.offset


if __name__ == "__main__":
    _pass_on(Path(sys.argv[1]))
