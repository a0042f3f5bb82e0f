"""A conversation in a host's database, read through the same interface as a log file."""

from collections import deque
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path

from aura.daemon.hosts.discovery import keeper_of
from aura.daemon.hosts.findings import Unreadable
from aura.daemon.hosts.log import READ_BYTES, Log
from aura.daemon.hosts.reader import Entry
from aura.daemon.hosts.records import TOO_DEEP
from aura.daemon.hosts.store import Row

_DIGEST_BYTES = 8


class StoredLog(Log):
    """Its offset counts rows, and so do the line numbers of its findings."""

    def __init__(self, path: Path, *, keeps_entries: bool = True) -> None:
        super().__init__(path, keeps_entries=keeps_entries)
        host = keeper_of(path.parent)
        assert host and host.store
        self._cursor = host.store.cursor(path.parent, path.name)
        self.reader = self._reader = host.reader()(path, self.findings, keeps_entries)
        self._waiting: deque[Row] = deque()
        self._named_rows = self._digest = 0

    @property
    def offset(self) -> int:
        return self._named_rows

    @property
    def fingerprint(self) -> bytes:
        """Stands for the rows taken so far. Parallel calls end in any order, so it ignores that."""
        return self._digest.to_bytes(_DIGEST_BYTES)

    def poll(self, until: int | None = None, is_last: bool = False) -> Iterator[list[Entry]]:
        while not self.is_stopped and self.offset != until:
            if not self._waiting:
                self._waiting.extend(self._cursor.read(is_last=is_last))
            if not self._waiting:
                return
            try:
                while self._waiting and self.offset != until:
                    self._take_row(self._waiting.popleft())
            except Unreadable as reason:
                self._stop(reason)
            yield from self._new_entries()

    def whole(self, step: int = READ_BYTES) -> Iterator[list[Entry]]:
        yield from self.poll(is_last=True)
        self._reader.finish()
        yield from self._new_entries()

    def _take_row(self, row: Row) -> None:
        self._reader.line = self._line = self._line + 1
        try:
            self._reader.take(row.record)
        except RecursionError:
            self._reader.report(*TOO_DEEP)
        if row.name:
            digest = blake2b(row.name.encode(), digest_size=_DIGEST_BYTES).digest()
            self._named_rows += 1
            self._digest ^= int.from_bytes(digest)
        self.findings.stop_if_overwhelmed()


class _WholeStore(Log):
    """The database itself is read only to say why none of its conversations were listed."""

    def whole(self, step: int = READ_BYTES) -> Iterator[list[Entry]]:
        host = self.path and keeper_of(self.path)
        assert self.path and host and host.store
        try:
            if host.store.conversations(self.path):
                message = f"This file holds many conversations. Name one, as {self.path / 'ID'}."
                self.findings.add(0, "error", "not_a_session_log", message)
        except OSError as error:
            self.findings.add(0, "error", "unreadable", f"It cannot be read: {error.strerror}.")
        yield from ()


def log_at(path: Path, *, keeps_entries: bool = True) -> Log:
    kind = StoredLog if keeper_of(path.parent) else _WholeStore if keeper_of(path) else Log
    return kind(path, keeps_entries=keeps_entries)
