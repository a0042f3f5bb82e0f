"""A session log of any host, read as its bytes arrive.

Validating, replaying, importing and following all read through `Log`.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

from aura.daemon.hosts.findings import Findings, Unreadable
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.lines import LINE_BYTES_MAX, TOO_LONG, Lines
from aura.daemon.hosts.reader import Entry, Reader
from aura.daemon.hosts.records import TOO_DEEP, records_in
from aura.daemon.hosts.zstd_process import decompressed_in_child
from aura.daemon.hosts.zstd_stream import MAGIC, ZstdStream
from aura.schema.capture import Severity
from aura.schema.sessions import HOST_NAMES

READ_BYTES = 512 << 10
UNRECOGNISED_LINES_MAX = 1_000

_READERS = [host.reader() for host in HOSTS.values()]
_OPENING_BRACE = ord("{")
*_TITLES, _LAST_TITLE = HOST_NAMES.values()
_NOT_A_LOG = f"This is not a session log of {', '.join(_TITLES)} or {_LAST_TITLE}."


class Log:
    """Each method yields entries in batches, so a long log never sits in memory.

    `path` is where the host's side files are looked for, and what `poll` reads.
    """

    def __init__(self, path: Path | None = None, *, keeps_entries: bool = True) -> None:
        self.path = path
        self.findings = Findings()
        self.reader: Reader | None = None  # Chosen by the first record that tells the host.
        self.is_stopped = False  # Damage or a limit ended the reading; see the findings.
        self._keeps_entries = keeps_entries
        self._frames: ZstdStream | None = None
        self._lines = Lines()
        self._start = b""  # Too few bytes to tell whether the file is compressed.
        self.plain_bytes = 0
        self._line = 0
        self._undecided: list[bytes] = []
        self._has_objects = False

    @property
    def offset(self) -> int:
        """Where the last whole line or frame ends. Every entry before it has been yielded."""
        if self._frames:
            return self._frames.offset
        return self.plain_bytes - self._lines.waiting_bytes

    def poll(self) -> Iterator[list[Entry]]:
        """Read what the file has gained. A partial last line or frame waits for the next poll."""
        assert self.path is not None
        with self.path.open("rb", buffering=0) as stream:  # A buffer would hide a short read.
            # After a crash the host cuts a torn tail off and writes it anew, so it is read anew.
            stream.seek(self.offset)
            self._start = b""
            if self._frames:
                self._frames.waiting = b""
            else:
                self.plain_bytes = self.offset
                self._lines.take_waiting()
            while not self.is_stopped and (data := stream.read(READ_BYTES)):
                yield from self.feed(data)
                if len(data) < READ_BYTES:
                    return  # By now the file may be another, which does not continue this line.

    def whole(self, step: int = READ_BYTES) -> Iterator[list[Entry]]:
        """Read the log at `path` to its end."""
        assert self.path is not None
        with self.path.open("rb") as stream:
            yield from self.read(stream, step)

    def read(self, stream: BinaryIO, step: int = READ_BYTES) -> Iterator[list[Entry]]:
        """Read a whole log, to its last byte."""
        while not self.is_stopped and (data := stream.read(step)):
            yield from self.feed(data)
        yield from self.finish()

    def feed(self, data: bytes) -> Iterator[list[Entry]]:
        if self.is_stopped:
            return
        if self._frames is None and self.plain_bytes == 0:
            data, self._start = self._start + data, b""
            if len(data) < len(MAGIC) and MAGIC.startswith(data):
                self._start = data
                return
            self._frames = ZstdStream() if data.startswith(MAGIC) else None
        yield from self._feed_texts(self._frames.feed(data) if self._frames else [data])

    def read_apart(self, stream: BinaryIO) -> Iterator[list[Entry]]:
        """Do what `read` does for a compressed file, with a second process to decompress it."""
        assert self.path is not None
        self._frames = ZstdStream()
        with closing(decompressed_in_child(self.path, self._frames)) as texts:
            yield from self._feed_texts(texts)
        stream.seek(self.offset)
        yield from self.read(stream)

    def _feed_texts(self, texts: Iterable[bytes]) -> Iterator[list[Entry]]:
        try:
            for text in texts:
                self.plain_bytes += len(text)
                lines = self._lines.feed(text)
                if self._frames:
                    self._frames.check_lines(self._line + len(lines))
                self._take(lines)
                yield from self._new_entries()
                if self.is_stopped:
                    break
        except Unreadable as reason:
            self._stop(reason)
            yield from self._new_entries()

    def finish(self) -> Iterator[list[Entry]]:
        """Treat the bytes fed so far as the whole log, and report anything unfinished."""
        try:
            if not self.is_stopped:
                self._take_tail()
            if self.reader and not self.is_stopped:
                self.reader.finish()
            elif not self.is_stopped and any(line.strip() for line in self._undecided):
                self._give_up()
        except Unreadable as reason:
            self._stop(reason)
        yield from self._new_entries()

    def _new_entries(self) -> Iterator[list[Entry]]:
        if self.reader and self.reader.entries:
            entries, self.reader.entries = self.reader.entries, []
            yield entries

    def _stop(self, reason: Unreadable) -> None:
        if not self.is_stopped:
            self.findings.stopped(self._line + 1, reason)
        self.is_stopped = True
        if self.reader:
            self.reader.on_unloadable()

    def _take(self, lines: list[bytes]) -> None:
        if self.reader is None:
            lines = self._recognise(lines)
        if (reader := self.reader) is None:
            return
        read = reader.read
        for reader.line, line in enumerate(lines, self._line + 1):
            try:
                if line[0] == _OPENING_BRACE:
                    read(line)
                else:
                    self._take_unusual(reader, line)
            except RecursionError:  # It was just shallow enough to decode.
                reader.report(*TOO_DEEP)
        self._line += len(lines)
        self.findings.stop_if_overwhelmed()

    def _take_unusual(self, reader: Reader, line: bytes) -> None:
        bare = line.removeprefix(BOM_UTF8)
        is_blank = not bare.strip()
        if is_blank or bare != line:
            reader.on_stray_bytes()
        if not is_blank:
            reader.read(bare)
            self.findings.stop_if_overwhelmed()

    def _recognise(self, lines: list[bytes]) -> list[bytes]:
        """Choose the reader, and return every line so far for it to read."""
        for index, line in enumerate(lines):
            for record in records_in(line.removeprefix(BOM_UTF8), _ignore):
                self._has_objects = True
                if made := next((each for each in _READERS if each.recognises(record)), None):
                    self.reader = made(self.path, self.findings, self._keeps_entries)
                    lines, self._undecided = self._undecided + lines[index:], []
                    if self._frames:
                        header_bytes = len(lines[0].removesuffix(b"\n")) + 1
                        is_alone = self._frames.first_frame_bytes == header_bytes
                        self.reader.on_compressed(header_has_own_frame=is_alone)
                    return lines
            self._undecided.append(line)
            too_many = len(self._undecided) >= UNRECOGNISED_LINES_MAX
            if too_many or sum(map(len, self._undecided)) > LINE_BYTES_MAX:
                self._give_up()
                break
        return []

    def _give_up(self) -> None:
        self.is_stopped = True
        self.findings.add(
            1, "warning" if self._has_objects else "error", "not_a_session_log", _NOT_A_LOG
        )
        for number, line in enumerate(self._undecided, 1):
            if line == TOO_LONG or line.startswith((b"{", b"[[")):
                records_in(line, partial(self.findings.add, number))
        self._undecided = []

    def _take_tail(self) -> None:
        is_torn = bool(self._start) or (self._frames is not None and self._frames.is_torn)
        if self.reader:
            is_cut = self._lines.waiting_bytes and not is_torn
            self.reader.on_end_of_bytes(cut_line=self._line + 1 if is_cut else None)
        if self._frames and is_torn:
            self._take(self._lines.feed(self._frames.rest()))
        tail = self._lines.take_waiting()
        is_whole = tail == TOO_LONG or records_in(tail.removeprefix(BOM_UTF8), _ignore)
        if is_whole and self.reader:
            self.reader.on_missing_line_end()
            self._take([tail])
        elif is_whole:
            self._take([tail])
            if self.reader:
                self.reader.on_unloadable()
        elif self.reader is None and tail:
            self._undecided.append(tail)
        if is_torn or (self.reader and tail.strip() and not is_whole):
            message = "The log ends in the middle of a record. It may still be being written."
            self.findings.add(self._line + 1, "warning", "incomplete_tail", message)


def _ignore(severity: Severity, code: str, message: str) -> None:
    pass
