"""Reading what one log gains. It blocks, so it runs on a worker thread."""

import os
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO, NamedTuple

from aura.daemon.features.capture.gaps import EntryFilter
from aura.daemon.features.capture.start_offsets import Floor
from aura.daemon.features.capture.tables import Position
from aura.daemon.hosts.log import READ_BYTES, Log
from aura.daemon.hosts.reader import Entry
from aura.daemon.hosts.stored_log import StoredLog
from aura.schema.connections import Gap

FINGERPRINT_BYTES = 512


class Piece(NamedTuple):
    entries: list[Entry]
    position: Position


class Rewritten(Exception):
    """The file no longer holds what was read of it."""


def _position(stream: BinaryIO, offset: int) -> Position:
    length, digest = min(offset, FINGERPRINT_BYTES), blake2b(digest_size=8)
    for start in (0, offset - length):
        stream.seek(start)
        digest.update(stream.read(length))
    return Position(offset, digest.digest())


def _damage(log: Log | None) -> str | None:
    return log.findings.in_order()[-1].message if log and log.is_stopped and log.reader else None


class Tail:
    """Reading a part twice does no harm, as origin keys keep each entry from landing again."""

    def __init__(
        self, path: Path, stored: Position | None, floor: Floor | None, entry_filter: EntryFilter
    ) -> None:
        self._path = path
        self.entry_filter = entry_filter
        self._log: Log | None = None
        self._polling: Iterator[list[Entry]] = iter(())
        with path.open("rb") as stream:
            status = os.fstat(stream.fileno())
            is_intact = stored is None or stored == _position(stream, stored.offset)
            offset = stored.offset if stored and is_intact else 0
            if (
                floor
                and is_intact
                and floor.inode == status.st_ino
                and floor.size <= status.st_size
            ):
                offset = max(offset, floor.size)
            elif floor:
                self.entry_filter.gaps.append(Gap("", 0, floor.since_ms))
            self.position = _position(stream, offset)

    @property
    def damage(self) -> str | None:
        """Why the rest of the log cannot be read, if it cannot."""
        return _damage(self._log)

    @property
    def unread_bytes(self) -> int:
        return max(0, self._path.stat().st_size - self.position.offset)

    def next_piece(self) -> Piece | None:
        """Return the next bounded piece, or None at the last whole line or frame."""
        with self._path.open("rb", buffering=0) as stream:
            ahead = self._ahead(stream, READ_BYTES)
            if os.fstat(stream.fileno()).st_size == self.position.offset and not self._log:
                return None
            log = self._log = self._log or self._skip_to(stream, self.position.offset)
            if (entries := next(self._polling, None)) is None:
                self._polling = log.poll()
                entries = next(self._polling, None)
            if entries is None and log.offset <= self.position.offset:
                return None
            reached = _position(stream, max(log.offset, self.position.offset))
            # After a rewrite meanwhile, `reached` would vouch for bytes that were never read.
            if self._ahead(stream, len(ahead)) != ahead:
                raise Rewritten
            self.position = reached
        return Piece(self.entry_filter.wanted(entries or []), self.position)

    def _ahead(self, stream: BinaryIO, size: int) -> bytes:
        """Return what follows the position, if what led up to it is still there."""
        stream.seek(self.position.offset)
        ahead = stream.read(size)
        if self.position != _position(stream, self.position.offset):
            raise Rewritten
        return ahead

    def _skip_to(self, stream: BinaryIO, offset: int) -> Log:
        """A reader needs what came before, to pair a result with its call."""
        log = Log(self._path)
        stream.seek(0)
        while data := stream.read(min(READ_BYTES, offset - stream.tell())):
            for entries in log.feed(data):
                self.entry_filter.skip(entries)
        return log


class StoredTail:
    """The same for a conversation in a database. Its rows move, so a floor is taken as a time."""

    unread_bytes = 0

    def __init__(
        self, path: Path, stored: Position | None, floor: Floor | None, entry_filter: EntryFilter
    ) -> None:
        self.entry_filter = entry_filter
        self._log = StoredLog(path)
        if floor:
            entry_filter.gaps.append(Gap("", 0, floor.since_ms))
        if stored:
            for entries in self._log.poll(until=stored.offset if _leads_to(path, stored) else 0):
                entry_filter.skip(entries)

    @property
    def damage(self) -> str | None:
        return _damage(self._log)

    def next_piece(self) -> Piece | None:
        if (entries := next(self._log.poll(), None)) is None:
            return None
        position = Position(self._log.offset, self._log.fingerprint)
        return Piece(self.entry_filter.wanted(entries), position)


def _leads_to(path: Path, position: Position) -> bool:
    """Tell whether a conversation still starts with the rows that were read of it."""
    log = StoredLog(path, keeps_entries=False)
    for _ in log.poll(until=position.offset):
        pass
    return (log.offset, log.fingerprint) == position
