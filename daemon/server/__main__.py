"""`python -m aura.daemon.server [PORT]` is the daemon. `aura daemon start` runs it."""

import logging
import os
import sys
from logging.handlers import RotatingFileHandler

from filelock import FileLock, Timeout

from aura.daemon.ledger.redact import mask
from aura.schema.errors import Refused
from aura.schema.home import Home

LOG_BYTES_MAX = 1 << 20
# Long enough for a daemon that is stopping to finish its writes and let go.
LOCK_WAIT_SECONDS = 15


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


def run(home: Home, port: int | None) -> None:
    umask = os.umask(0o077)
    home.create()
    try:
        lock = FileLock(home.lock).acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        raise Refused(
            "daemon_running",
            f"Another daemon holds {home.lock}. End it with `aura daemon stop` first.",
        ) from None
    handler = RotatingFileHandler(home.log, maxBytes=LOG_BYTES_MAX, backupCount=1, encoding="utf-8")
    handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("aura").setLevel(logging.INFO)
    with lock:
        from aura.daemon.server.serving import serve

        serve(home, port, umask)


if __name__ == "__main__":
    try:
        run(Home(), int(sys.argv[1]) if len(sys.argv) > 1 else None)
    except (Refused, OSError) as error:
        sys.exit(str(error))
