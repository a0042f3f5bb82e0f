"""A whole ledger as JSONL: writing it, checking it from the file alone, and restoring it."""

import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from msgspec import Meta, Raw, Struct, json

from aura.daemon.ledger import checkpoint, storage
from aura.daemon.ledger.chain import HEADER_FIELDS, Head, parse_head
from aura.daemon.ledger.codec import BODY_BYTES_MAX, compress, decode_event, decompress
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.verify import STORED_ROWS, ChainCheck
from aura.daemon.ledger.view import EVENTS_PER_PAGE, View
from aura.schema.errors import Refused
from aura.schema.ledger import Fault

LINE_BYTES_MAX = BODY_BYTES_MAX + (1 << 20)
HEADING_BYTES_MAX = 200  # A tool that sorts keys puts the type last.

_Hex = Annotated[str, Meta(pattern=r"^(?:[0-9a-f]{2})*$", max_length=64)]
_Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Row = tuple[Any, ...]


class _Heading(Struct):
    type: Literal["aura.ledger"]
    format: int
    checkpoint: str


class _Line(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The header's fields, then the body exactly as it was hashed, or why there is none."""

    seq: _Number
    id: _Hex
    type: str
    version: _Number
    recorded_ms: _Number
    occurred_ms: _Number
    actor: str
    channel: str
    audience: str
    conversation: _Hex | None
    origin: _Hex | None
    batch: _Number
    facts: Raw
    body_hash: _Hex
    hash: _Hex
    salt: _Hex | None = None
    body: Raw = Raw()
    absent: Literal["erased", "withheld"] | None = None


_COLUMNS = (*HEADER_FIELDS, "hash", "salt")
_BINARY = ("id", "conversation", "origin", "body_hash", "hash", "salt")


def export(view: View, file: BinaryIO) -> Head:
    """Write every event. Personal bodies are withheld unless the view may see them."""
    head = checkpoint.stored_head(view.db)
    assert head
    file.write(json.encode(_Heading("aura.ledger", storage.FORMAT_VERSION, str(head))) + b"\n")
    for *values, data in view.db.execute(STORED_ROWS):
        fields = dict(zip(_COLUMNS, values, strict=True))
        advance("Writing", fields["seq"], head.seq)
        fields.update({name: fields[name] and fields[name].hex() for name in _BINARY})
        fields["facts"] = Raw(fields["facts"])
        if data is None:
            fields["absent"] = "erased"
        elif fields["audience"] == "personal" and not view.personal:
            fields.update(absent="withheld", salt=None)
        else:
            fields["body"] = Raw(decompress(data))
        file.write(json.encode(_Line(**fields)) + b"\n")
    return head


def is_export(first_line: bytes) -> bool:
    return b'"aura.ledger"' in first_line[:HEADING_BYTES_MAX]


class ExportCheck:
    """Reads an export once. `rows` yields its events, and then `faults` is complete."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self._lines = (pair for pair in zip(count(1), lines) if pair[1].strip())
        self.faults: list[tuple[int, Fault]] = []
        self.withheld = 0
        _, first = next(self._lines, (1, b""))
        try:
            heading = json.decode(first.decode("utf-8-sig"), type=_Heading)
        except (ValueError, RecursionError):
            raise Refused(
                "not_an_export",
                "The first line is not the heading that `aura export jsonl` writes. For a "
                "host's session log, use `aura session import`.",
            ) from None
        if heading.format > storage.FORMAT_VERSION:
            raise storage.newer_format(f"The export has format {heading.format}")
        self.head = parse_head(heading.checkpoint)

    def rows(self) -> Iterator[_Row]:
        chain, number = ChainCheck(self.head.ledger), 1
        decoder = json.Decoder(_Line)
        # Line numbers run in step with sequence numbers, bar these jumps.
        jumps: list[tuple[int, int]] = [(0, 1)]
        for number, text in self._lines:
            try:
                line = decoder.decode(text)
                row = _as_row(line)
            except (ValueError, RecursionError, Refused) as error:
                self.faults.append((number, Fault("bad_line", f"Not a readable event: {error}")))
                continue
            if number - line.seq != jumps[-1][1]:
                jumps.append((line.seq, number - line.seq))
            chain.take([row], [bytes(line.body)])
            if line.absent == "withheld" and line.audience == "personal":
                chain.withhold(row[1])
                self.withheld += 1
            yield row
        for fault in chain.faults():
            seq = fault.seq or 0
            shift = next(shift for start, shift in reversed(jumps) if start <= max(seq, 0))
            self.faults.append((max(2, seq + shift), fault))
        if chain.head != self.head:
            message = f"The events end at {chain.head}, not at the heading's checkpoint."
            self.faults.append((number, Fault("tail_cut", message)))
        self.faults.sort(key=lambda pair: pair[0])


def _as_row(line: _Line) -> _Row:
    fields = {name: getattr(line, name) for name in _COLUMNS}
    fields.update({name: fields[name] and bytes.fromhex(fields[name]) for name in _BINARY})
    fields["facts"] = bytes(line.facts).decode()
    row = (*fields.values(), compress(bytes(line.body)) if line.body else None)
    decode_event((*row[:10], *row[11:13], row[-1]))  # What cannot be decoded cannot be replayed.
    return row


def restore(source: Path, database: Path) -> Head:
    """Write an export's events into a new database. Projections come when it is first opened."""
    try:
        file = source.open("rb")
    except OSError as error:
        raise Refused("cannot_read", f"{source}: {error.strerror}. Check the path.") from error
    with file, closing(storage.connect_writer(database)) as db, storage.transaction(db):
        check = ExportCheck(iter(lambda: file.readline(LINE_BYTES_MAX), b""))
        storage.create_tables(db, check.head.ledger)
        rows = check.rows()
        try:
            while page := list(islice(rows, EVENTS_PER_PAGE)):
                advance("Restoring", page[-1][0], check.head.seq)
                storage.insert_rows(db, "events", [row[:15] for row in page])
                storage.insert_rows(db, "bodies", [(row[0], *row[15:]) for row in page])
        except sqlite3.IntegrityError:
            deque(rows, maxlen=0)  # The check names a repeated event once it has read the rest.
            check.faults.append((1, Fault("event_inserted", "An event's id appears twice.")))
        _refuse_unless_whole(source, check)
    return check.head


def _refuse_unless_whole(source: Path, check: ExportCheck) -> None:
    if check.faults:
        line, fault = check.faults[0]
        raise Refused(
            "bad_export",
            f"{source}, line {line}: {fault.message} Nothing was restored. Use an unchanged "
            "export; `aura session validate` lists every fault.",
        )
    if check.withheld:
        raise Refused(
            "bodies_withheld",
            f"{source} was written with --no-personal and lacks {check.withheld} bodies, so it "
            "can be verified but not restored. Export the ledger again without that option.",
        )
