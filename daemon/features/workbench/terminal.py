"""One terminal: a pseudo-terminal, a thread for each direction, and its latest output."""

import os
import threading
from pathlib import Path
from queue import SimpleQueue

from aura.daemon.features.workbench.output import Output
from aura.daemon.features.workbench.ptys import Pty
from aura.schema.errors import Refused
from aura.schema.terminals import INPUT_BYTES_MAX, TerminalTab


class Terminal:
    def __init__(self, pty: Pty, workspace: Path, title: str, columns: int, rows: int) -> None:
        self.workspace = workspace
        self.tab = TerminalTab(os.urandom(8).hex(), title, columns, rows)
        self.output = Output()
        self._pty = pty
        self._typed: SimpleQueue[bytes | None] = SimpleQueue()
        self._accepted_bytes = self._written_bytes = 0
        self.resize(columns, rows)
        for work in (self._read, self._write):
            threading.Thread(target=work, name="terminal", daemon=True).start()

    def _read(self) -> None:
        self.output.pump(self._pty.read)
        self.output.finish(self._pty.wait())
        self._typed.put(None)

    def _write(self) -> None:
        while (data := self._typed.get()) is not None:
            self._pty.write(data)
            self._written_bytes += len(data)
        self._pty.release()

    def type(self, data: bytes) -> None:
        if self.output.exit_code is not None:
            return
        if self._accepted_bytes - self._written_bytes + len(data) > INPUT_BYTES_MAX:
            raise Refused("busy", "The terminal's program is not reading. Wait, or close the tab.")
        self._accepted_bytes += len(data)
        self._typed.put(data)

    def resize(self, columns: int, rows: int) -> None:
        self.tab.columns, self.tab.rows = columns, rows
        self.output.note_size(columns, rows)
        if self.output.exit_code is None:
            self._pty.resize(columns, rows)

    def end(self) -> None:
        """Block until every process that was started here is gone."""
        self._pty.end()
