"""A process that turns plans into pieces, so that an import can use more than one core.

It reads plans from its input and writes pieces to its output. Both pipes belong to the daemon
alone, so it ends when the daemon does, however that happens.
"""

import gc
import pickle
import subprocess
import sys
from contextlib import suppress

from aura.daemon.features.capture.pieces import Piece, Plan, pieces_of

PIPE_BYTES = 1 << 20  # The daemon takes the GIL back after each read, so reads should be few.
OBJECTS_PER_COLLECTION = 20_000

# What a worker that cannot start, has failed or was ended causes in the daemon.
LOST = (OSError, EOFError, pickle.UnpicklingError)


class Worker:
    """The daemon's end. Each method blocks."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=PIPE_BYTES,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def begin(self, plan: Plan) -> None:
        assert self._process.stdin
        pickle.dump(plan, self._process.stdin)
        self._process.stdin.flush()

    def next_piece(self) -> Piece:
        assert self._process.stdout
        piece: Piece = pickle.load(self._process.stdout)
        return piece

    def end(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()


def _serve() -> None:
    gc.freeze()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    while True:  # Until the input ends, which raises EOFError.
        for piece in pieces_of(pickle.load(sys.stdin.buffer)):
            sys.stdout.buffer.write(pickle.dumps(piece))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
