"""The daemon's end of a process that runs the model. It starts on demand and ends when idle."""

import os
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, json

from aura.daemon.features.meaning.model import Answer, Failed, Question
from aura.schema.errors import Refused

_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",  # Otherwise ONNX Runtime reports its use to Microsoft.
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"),
}


class ModelProcess:
    def __init__(self, folder: Path, idle_seconds: float = 0, *, is_urgent: bool = True) -> None:
        self._folder, self._idle_seconds, self._is_urgent = folder, idle_seconds, is_urgent
        self._thread = ThreadPoolExecutor(1, "model")
        self._child: subprocess.Popen[bytes] | None = None
        self._last: Future[Answer] | None = None
        self._used_at = 0.0
        # For each ledger, the request that made this process load its vectors.
        self.loading: dict[str, Future[Answer]] = {}

    def ask(self, request: Question) -> Future[Answer]:
        self._used_at = time.monotonic()
        self._last = answer = self._thread.submit(self._exchange, request)
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        import psutil

        child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **_ENVIRONMENT},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        if not self._is_urgent:
            with suppress(psutil.Error):
                psutil.Process(child.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        return child

    def _exchange(self, request: Question) -> Answer:
        answer: Answer | Failed
        try:
            child = self._child = self._child or self._start()
            assert child.stdin and child.stdout
            child.stdin.write(json.encode(request) + b"\n")
            child.stdin.flush()
            answer = json.decode(child.stdout.readline(), type=Answer | Failed)
        except (OSError, DecodeError):
            answer = Failed("its process ended, and `aura daemon logs` may say why")
        if isinstance(answer, Failed):
            self._reap()
            raise Refused("bad_model", f"The model cannot be run: {answer.cause.rstrip('.')}.")
        return answer

    def _reap(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            child.communicate()

    def stop(self) -> Future[None]:
        """End the process, and with it the vectors that it holds. The next request starts one."""
        self.loading, self._last = {}, None
        if child := self._child:
            child.kill()
        return self._thread.submit(self._reap)

    def stop_if_idle(self) -> None:
        is_idle = time.monotonic() > self._used_at + self._idle_seconds
        if is_idle and self._last and self._last.done():
            self.stop()
