"""`shell_supervisor LIFELINE COMMAND...` runs a command on the pseudo-terminal that is its input.

When the command ends, or the daemon's end of the pipe LIFELINE closes, it ends everything that
was started there. The kernel closes that pipe even when the daemon is killed.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from aura.daemon.core.process_trees import end_all, with_descendants

PR_SET_CHILD_SUBREAPER = 36

if sys.platform != "win32":

    def _started_here(shell: int) -> set[psutil.Process]:
        found = psutil.Process().children()
        for process in psutil.process_iter() if sys.platform != "linux" else ():
            # Outside Linux, init adopts orphaned processes, so they must be searched for.
            with suppress(OSError, psutil.Error):
                marked = process.environ().get("AURA_TERMINAL") == str(os.getpid())
                found += [process] if marked or os.getsid(process.pid) == shell else []
        return with_descendants(found)

    def supervise(lifeline: int, command: list[str]) -> int:
        if sys.platform == "linux":
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        env = {**os.environ, "AURA_TERMINAL": str(os.getpid())}
        shell = subprocess.Popen(command, env=env, preexec_fn=lambda: os.login_tty(0))
        over, codes = threading.Event(), []

        def reap() -> None:
            with suppress(ChildProcessError):
                while True:
                    pid, status = os.wait()
                    if pid == shell.pid:
                        codes.append(os.waitstatus_to_exitcode(status))
                        over.set()

        def watch() -> None:
            os.read(lifeline, 1)
            over.set()

        signal.signal(signal.SIGTERM, lambda *_: over.set())
        for work in (reap, watch):
            threading.Thread(target=work, daemon=True).start()
        over.wait()
        end_all(lambda: _started_here(shell.pid), (signal.SIGHUP, signal.SIGTERM, signal.SIGCONT))
        code = codes[0] if codes else -signal.SIGHUP
        return code if code >= 0 else 128 - code

    if __name__ == "__main__":
        try:
            os._exit(supervise(int(sys.argv[1]), sys.argv[2:]))
        except OSError as error:
            sys.exit(f"Cannot run {sys.argv[2]}: {error.strerror}. Check $SHELL.")
