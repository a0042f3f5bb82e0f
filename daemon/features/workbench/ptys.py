"""A pseudo-terminal with the person's shell in it. Every method may block."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

READ_BYTES_MAX = 64 << 10

if sys.platform == "win32":
    import shutil

    import psutil

    from aura.daemon.core.process_trees import end_trees

    def shell_command(command: str | None) -> list[str]:
        shell = [shutil.which("pwsh") or "powershell.exe", "-NoLogo"]
        return [*shell, "-Command", command] if command else shell

    class Pty:
        """A Windows console. Windows ends its processes when the daemon's handle to it closes."""

        def __init__(
            self, command: list[str], folder: Path, env: dict[str, str], umask: int
        ) -> None:
            from winpty import PtyProcess

            self._process = PtyProcess.spawn(command, cwd=str(folder), env=env)
            self._shell = psutil.Process(self._process.pid)

        def read(self) -> bytes:
            with suppress(EOFError, OSError):
                while not (text := self._process.read(READ_BYTES_MAX)):
                    pass
                return str(text).encode()
            return b""

        def write(self, data: bytes) -> None:
            with suppress(EOFError):
                self._process.write(data.decode(errors="replace"))

        def resize(self, columns: int, rows: int) -> None:
            self._process.setwinsize(rows, columns)

        def wait(self) -> int:
            return int(self._process.wait() or 0)

        def end(self) -> None:
            end_trees(self._shell)

        def release(self) -> None:
            self._process.close()

else:
    import pwd
    import termios

    def shell_command(command: str | None) -> list[str]:
        shell = os.environ.get("SHELL")
        with suppress(KeyError):
            shell = shell or pwd.getpwuid(os.getuid()).pw_shell
        # The shell starts as it would in the system's own terminal.
        login = ["-l"] if sys.platform == "darwin" else []
        return [shell or "/bin/sh", *login, "-i", *(["-c", command] if command else [])]

    class Pty:
        def __init__(
            self, command: list[str], folder: Path, env: dict[str, str], umask: int
        ) -> None:
            self._ours, theirs = os.openpty()
            self._is_open, self._closing = True, threading.Lock()
            watched, lifeline = os.pipe()
            self._lifeline = os.fdopen(lifeline, "wb")
            supervisor = [sys.executable, "-P", "-m", f"{__package__}.shell_supervisor"]
            try:
                modes = termios.tcgetattr(theirs)
                modes[0] |= 0x4000  # IUTF8, so that Backspace removes a whole character.
                termios.tcsetattr(theirs, termios.TCSANOW, modes)
                self._supervisor = subprocess.Popen(
                    [*supervisor, str(watched), *command],
                    stdin=theirs,
                    stdout=theirs,
                    stderr=theirs,
                    cwd=folder,
                    env=env,
                    umask=umask,
                    pass_fds=[watched],
                    start_new_session=True,
                )
            except BaseException:
                self.release()
                raise
            finally:
                os.close(theirs)
                os.close(watched)

        def read(self) -> bytes:
            with suppress(OSError):  # Linux reports the end as EIO.
                return os.read(self._ours, READ_BYTES_MAX)
            return b""

        def write(self, data: bytes) -> None:
            with suppress(OSError):
                while data:
                    data = data[os.write(self._ours, data) :]

        def resize(self, columns: int, rows: int) -> None:
            with self._closing, suppress(termios.error):
                if self._is_open:
                    termios.tcsetwinsize(self._ours, (rows, columns))

        def wait(self) -> int:
            return self._supervisor.wait()

        def end(self) -> None:
            self._lifeline.close()
            self.wait()

        def release(self) -> None:
            with self._closing:
                self._is_open = False
                self._lifeline.close()
                os.close(self._ours)
