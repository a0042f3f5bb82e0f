"""`python -m aura.daemon.server [PORT]` is the daemon. `aura daemon start` runs it."""

import gc
import logging
import os
import sys
import time
from contextlib import AbstractContextManager, suppress
from logging.handlers import RotatingFileHandler

from filelock import FileLock, Timeout

from aura.daemon.ledger import reserve
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.sqlite_build import require_capable_sqlite
from aura.schema.errors import Refused
from aura.schema.home import Home

LOG_BYTES_MAX = 1 << 20
# Long enough for a daemon that is stopping to finish its writes and let go.
LOCK_WAIT_SECONDS = 15


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


def _published(home: Home) -> bytes | None:
    try:
        return home.state.read_bytes()
    except FileNotFoundError:
        return None


def _take_lock(home: Home) -> AbstractContextManager[object]:
    """Wait for a daemon that is stopping, and give way to one that shows that it is serving."""
    lock, before = FileLock(home.lock), _published(home)
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while time.monotonic() < deadline and _published(home) in (before, None):
        with suppress(Timeout):
            return lock.acquire(timeout=0.1)
    raise Refused(
        "daemon_running", f"Another daemon holds {home.lock}. End it with `aura daemon stop` first."
    )


def run(home: Home, port: int | None) -> None:
    require_capable_sqlite()
    umask = os.umask(0o077)
    home.create()
    lock = _take_lock(home)
    reserve.hold_or_release(home.root)
    handler = RotatingFileHandler(home.log, maxBytes=LOG_BYTES_MAX, backupCount=1, encoding="utf-8")
    handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("aura").setLevel(logging.INFO)
    # Loading modules and reading logs create many objects but few cycles, so collect less often.
    gc.set_threshold(20_000)
    with lock:
        from aura.daemon.server.serving import serve

        serve(home, port, umask)


if __name__ == "__main__":
    try:
        run(Home(), int(sys.argv[1]) if len(sys.argv) > 1 else None)
    except (Refused, OSError) as error:
        sys.exit(str(error))
