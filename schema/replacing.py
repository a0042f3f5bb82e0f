"""Writing a file so that readers, and a crash, see either all of the old or all of the new."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from aura.schema.errors import Refused

HELD_WAIT_SECONDS = 2


def move_over(source: Path, target: Path) -> None:
    """Rename a file over another. Windows refuses while a reader or a scanner has either open."""
    deadline = time.monotonic() + HELD_WAIT_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.01)
    source.replace(target)


def sync_folder(folder: Path) -> None:
    """Make a rename in a folder outlast a power cut."""
    if sys.platform != "win32":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path`, with its mode, if the block succeeds."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, "it is not an ordinary file")
        try:
            with partial.open("xb") as file:
                if path.exists():
                    partial.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            move_over(partial, path)
            with suppress(OSError):  # Not every file system can.
                sync_folder(path.parent)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise Refused(
            "cannot_write",
            f"{path} cannot be written: {error.strerror}. Check its folder and the disk's space.",
        ) from error
