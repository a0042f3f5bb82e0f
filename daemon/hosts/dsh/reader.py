"""Read a DSH log, and tell whether DSH itself would open it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import UNSET

from aura.daemon.hosts.content import image, side_file
from aura.daemon.hosts.dsh.entries import Entries
from aura.daemon.hosts.dsh.fields import is_count
from aura.daemon.hosts.dsh.rows import (
    KNOWN_TYPES,
    PACKED,
    ROW_FIELDS,
    SURFACE_ROLES,
    Row,
    all_data,
    decode_row,
)
from aura.daemon.hosts.dsh.rules import Rules
from aura.daemon.hosts.dsh.shapes import VERSION_MAX, cited_spans, header_faults
from aura.daemon.hosts.dsh.surface import BAD_SOURCES
from aura.daemon.hosts.findings import Findings
from aura.daemon.hosts.reader import Reader
from aura.daemon.hosts.records import (
    DECODE_ERRORS,
    NUMBER_MAX,
    TIME_MS_MAX,
    Record,
    array,
    count,
    integer,
    obj,
    parsed,
    string,
)
from aura.schema.capture import Severity
from aura.schema.sessions import Image

if TYPE_CHECKING:
    from aura.daemon.hosts.dsh.ariadne.history import History

# Old releases wrote these in good faith, though today's loader refuses them.
_ONCE_ALLOWED = ("call_without_result", "not_migratable")
_OPENS_ANYWAY = "missing_stream"
_ARIADNES = ("brainstorm/map", "brainstorm/project")
_TURN_EDGES = frozenset(("turn/start", "turn/end"))
_NEITHER = (UNSET, UNSET)
_UNPARSABLE = ("invalid_json", "not_an_object", "nul_bytes", "fused_records")


class DshReader(Reader):
    host = "dsh"

    def __init__(self, path: Path | None, findings: Findings, keeps_entries: bool) -> None:
        super().__init__(path, findings, keeps_entries)
        self.host_loads: bool = True
        # Whole frames of format 4 are committed. Elsewhere DSH drops a bad row and all after
        # it, as the remains of a crash, unless a turn ends there.
        self.is_committed = False
        self._is_dropping = False
        self._is_unfinished = False
        self._header: Record | None = None
        self._version = -1
        self._seq = 0
        self._is_fixture = False
        self._is_inheriting = False
        self._map: History | None = None
        self._configure({}, VERSION_MAX, "")

    @staticmethod
    def recognises(record: Record) -> bool:
        kind = string(record.get("type"))
        return kind == "session" or (kind in KNOWN_TYPES and "data" in record)

    def read(self, line: bytes) -> None:
        if self._version == VERSION_MAX:
            try:
                row = decode_row(line)
            except DECODE_ERRORS:
                pass
            else:
                return self._event(row, line)
        super().read(line)

    def take(self, record: Record) -> None:
        if self._header is None and self._open(record):
            return
        is_packed = self._version < 2 and record.get("type") in PACKED
        seq_name, time_name = ("seq0", "time0") if is_packed else ("seq", "time")
        if self._seq == 0 and self._version == 0 and seq_name not in record:
            self._is_fixture = True
            self.spoil()
            self.fault("unnumbered", "The events have no `seq` or `time`, as in a test fixture.")
        if self._is_fixture:
            record = {seq_name: self._seq, time_name: 0, **record}
        if is_packed or (self._version < 2 and record.get("type") == "assistant/chunk"):
            self._chunks(record, seq_name)
            return
        if self._version < VERSION_MAX:
            if integer(record.get("seq")) != self._seq >= 0:
                self.spoil()
            self._rules.migration.take(record)
        line = msgspec.json.encode(record)
        self._event(self._row(record, line), line)

    def finish(self) -> None:
        """A log that ends inside a turn is valid: it looks the same while it is written."""
        self._rules.migration.end_request()
        if self._is_dropping:
            self._is_dropping = False
        elif crossed_at := self._rules.surface.crossed_at:
            self.fault("bad_compaction", "A turn starts or ends inside a compaction.", crossed_at)
        header = obj(self._header)
        if self._awaits_seed() or 0 <= self._seq < count(header.get("seedLength")):
            self.fault("bad_seed", "The header promises inherited history that never ends.", 1)

    def report(self, severity: Severity, code: str, message: str) -> None:
        # DSH loses the rows of a line that it cannot parse, even where Aura reads them.
        super().report("error" if code in _UNPARSABLE else severity, code, message)
        if code in _UNPARSABLE:
            self.spoil()
            self._seq = -1 if self._header is not None else 0  # The next row says where we are.

    def spoil(self) -> None:
        """Note a row that makes DSH refuse the log, or drop the log from this row on."""
        is_strict = self.is_committed and self._version == VERSION_MAX
        if is_strict or self._header is None or self._awaits_seed():
            self.host_loads = False
        self._is_dropping = True

    def on_compressed(self, *, header_has_own_frame: bool) -> None:
        self.is_committed = True
        if not header_has_own_frame:
            self.host_loads = False
            message = "DSH opens a log only if its first zstd frame is the header alone."
            self.findings.add(1, "error", "bad_first_frame", message)

    def on_stray_bytes(self) -> None:
        self.spoil()
        message = "DSH does not accept a blank line or a byte order mark. Aura reads past it."
        self.report("note", "stray_bytes", message)

    def on_end_of_bytes(self, *, cut_line: int | None) -> None:
        if self.is_committed and cut_line:
            self.fault("torn_record", "A whole frame ends inside a line.", cut_line)
        self.is_committed = False

    def on_unloadable(self) -> None:
        self.host_loads = False

    def on_missing_line_end(self) -> None:
        """DSH ignores a last row that has no line end."""
        self.spoil()
        self._is_unfinished = True

    def fault(self, code: str, message: str, line: int = 0) -> None:
        if (code, message) == BAD_SOURCES and self._version == VERSION_MAX:
            self.spoil()
        was_allowed = self._version < VERSION_MAX and code in _ONCE_ALLOWED
        is_lenient = self._is_fixture or was_allowed or code == _OPENS_ANYWAY
        self.findings.add(line or self.line, "warning" if is_lenient else "error", code, message)
        if not self._is_dropping and code != _OPENS_ANYWAY:
            self.host_loads = False

    def image(self, block: Record) -> Image:
        attachment = obj(block.get("attachment"))
        named = re.fullmatch(
            r"sha256:(([0-9a-f]{2})[0-9a-f]{62})", str(attachment.get("attachmentId"))
        )
        data = named and side_file(self.path, "attachments", "v1", "objects", named[2], named[1])
        return image(
            string(attachment.get("mediaType")), data or b"", count(attachment.get("bytes"))
        )

    def _awaits_seed(self) -> bool:
        return obj(self._header).get("isSeeded") is True and not self._rules.has_inherited

    def _configure(self, header: Record, version: int, scope: str) -> None:
        self._rules = Rules(header, version, self.session, self.fault, self.spoil)
        self._entries = Entries(self, scope, self._rules.lifecycle)

    def _open(self, record: Record) -> bool:
        """Take the header, and return False if the record is an event instead."""
        is_header = record.get("type") == "session"
        self._header = header = record if is_header else {}
        version = header.get("version", 0 if is_header else VERSION_MAX)
        self._version = min(version, VERSION_MAX) if is_count(version) else VERSION_MAX
        self._is_fixture = (
            is_header
            and self._version == 0
            and ("version" not in header or "delegationDepth" not in header or "{{" in str(header))
        )
        if not is_header:
            self.fault("missing_header", "The log does not start with its session header.")
        elif is_count(version) and version > VERSION_MAX:
            self.host_loads = False
            message = f"Format {version} is newer than Aura knows. It is read as {VERSION_MAX}."
            self.report("warning", "newer_format", message)
        elif faults := list(header_faults(header, self._version)):
            self.fault("bad_header", f"The header {' and '.join(faults)}.")
        self.session = string(header.get("id")) or self.session
        self._created_ms = integer(header.get("createdAt")) or 0
        self.now_ms = self._created_ms if 0 < self._created_ms < TIME_MS_MAX else 0
        self._is_inheriting = header.get("isSeeded") is True or bool(header.get("seedLength"))
        parent = string(header.get("parentSession"))
        self.is_subagent = header.get("origin") == "subagent" or bool(header.get("delegationDepth"))
        # Ids are free strings, and scripts reuse them. The creation time tells such sessions apart.
        scope = self.opening = f"{self.session}@{self._created_ms}"
        self._configure(header, self._version, scope)
        links = (parent, "") if self.is_subagent else ("", parent)
        self.describe(scope, string(header.get("cwd")), *links)
        return is_header

    def _chunks(self, record: Record, seq_name: str) -> None:
        """Step over pieces of a stream. The message that follows holds their text."""
        data = obj(record.get("data"))
        first = self._number(record.get(seq_name))
        if seq_name == "seq0":
            self._seq += max(0, len(array(data.get("texts", data.get("args")))) - 1)
        self._rules.migration.take_chunks(record, range(first, self._seq))

    def _row(self, record: Record, line: bytes) -> Row:
        """Return the record as a row, with any fault in its envelope reported and mended."""
        try:
            return decode_row(line)
        except DECODE_ERRORS as error:
            kind = string(record.get("type"))
            is_opaque = "data" in record and kind and not self._rules.covers(kind)
            mended = {name: value for name, value in record.items() if name in ROW_FIELDS}
            if type(record.get("data")) is not dict:
                mended["data"] = {"inserted": []}  # DSH passes over such a record of its queue.
            if "`$.data`" not in str(error):
                self._refuse_envelope(f"The event's envelope is not valid: {error}.")
            elif not is_opaque:
                self.fault("bad_event", "The event's `data` must be an object.")
        seq, time = integer(record.get("seq")), integer(record.get("time"))
        mended |= {
            "type": kind,
            "seq": max(self._seq, 0) if seq is None else seq,
            "time": time or 0,
        }
        return decode_row(msgspec.json.encode(mended))

    def _refuse_envelope(self, message: str) -> None:
        if self._version == VERSION_MAX:  # For the others, `Migration` knows what DSH drops.
            self.spoil()
        self.fault("bad_event", message)

    def _number(self, seq: object) -> int:
        number = integer(seq)
        if number != self._seq and self._seq >= 0:
            self.spoil()
            self.fault("bad_seq", f"The event has `seq` {seq}, but {self._seq} comes next.")
        self._seq = (max(self._seq, 0) if number is None or number < 0 else number) + 1
        return self._seq - 1

    def _event(self, row: Row, line: bytes) -> None:
        kind, time = row.type, row.time
        if row.seq == self._seq >= 0:
            self._seq += 1
        else:
            row.seq = self._number(row.seq)
        if is_timed := 0 < time < TIME_MS_MAX:
            self.now_ms = time
        is_known = kind in KNOWN_TYPES
        if not (
            is_timed
            and is_known
            and row.ignorable is UNSET
            and (kind in SURFACE_ROLES or row.surface_op is row.source_event_seqs is UNSET)
        ):
            self._check_envelope(row)
        if kind in _TURN_EDGES:
            self._rules.surface.cross_turn(self.line)
            if self._is_dropping and kind == "turn/end" and not self._is_unfinished:
                self.host_loads &= not self._rules.migration.is_decoded
        self._rules.check(row, line)
        if self._is_inheriting and self._is_inherited(row):
            return
        if handler := self._entries.handlers.get(kind):
            handler(row, line)
        elif is_known:
            if self.keeps_entries and kind not in self._entries.handlers:
                self.keep_plainly(self._entries.key(kind), kind, all_data(line))
        elif kind in _ARIADNES:
            self._brainstorm(kind, line)
        else:
            self.keep_unknown(self._entries.key(kind), kind, obj(parsed(line)).get("data"))

    def _brainstorm(self, kind: str, line: bytes) -> None:
        """These rows hold personal notes, so they are never stored as plain entries."""
        from aura.daemon.hosts.dsh.ariadne.history import History  # Few logs need it.

        self._map = self._map or History(self.opening, self.report)
        for derived in self._map.take(kind, all_data(line)):
            self.derive(derived)

    def _check_envelope(self, row: Row) -> None:
        if (row.ignorable is not UNSET and row.ignorable is not True) or abs(row.time) > NUMBER_MAX:
            self._refuse_envelope("`ignorable` can only be true, and `time` a safe integer.")
        if row.type in _ARIADNES:
            if row.ignorable is not True or self._version < 3:
                if self.host_loads:
                    message = "Today's DSH does not open this log, for it holds Ariadne's events."
                    self.report("warning", "unknown_event", message)
                self.host_loads = self.host_loads and self._is_dropping
        elif row.type not in KNOWN_TYPES:
            if row.ignorable is not True:
                self.fault(
                    "unknown_event", f"DSH refuses `{row.type}`: it is unknown and not ignorable."
                )
            elif self._version < 3:
                self.fault("not_migratable", f"DSH cannot migrate the unknown event `{row.type}`.")
        elif row.type not in SURFACE_ROLES and (row.surface_op, row.source_event_seqs) != _NEITHER:
            if row.source_event_seqs not in (UNSET, []) and not cited_spans(
                row.source_event_seqs, row.seq
            ):
                self.fault(*BAD_SOURCES)
            self.fault(
                "bad_surface", f"`{row.type}` is no message, so it has no place on the surface."
            )

    def _is_inherited(self, row: Row) -> bool:
        """A fork of a fork holds its parent's marker too, but all it copied is older than it."""
        if self._version < 2:
            self._is_inheriting = row.seq < count(obj(self._header).get("seedLength"))
        elif self._rules.has_inherited and row.time >= self._created_ms:
            self._is_inheriting = False
        return self._is_inheriting
