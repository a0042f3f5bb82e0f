"""A little disk space, held so that the daemon can still start and read once the disk is full."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 512 << 10


def hold_or_release(folder: Path) -> None:
    """Call at each start, which needs room for the state file and each ledger's log index."""
    reserve = folder / "reserve"
    with suppress(OSError):
        free = shutil.disk_usage(folder).free
        if free < RESERVE_BYTES:
            reserve.unlink()
        elif free > 2 * RESERVE_BYTES and not reserve.exists():
            reserve.write_bytes(os.urandom(RESERVE_BYTES))  # No file system can compress this.
