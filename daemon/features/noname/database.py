"""Reads a NoName database, without changing it, and checks the hashes that it has."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct, ValidationError, convert

from aura.daemon.ledger.storage import connect_reader, transaction
from aura.schema.errors import Refused
from aura.schema.memory import Layer
from aura.schema.taste import TasteScope, TasteStatus, Track

SCHEMA_VERSION_MAX = 8
FILE_BYTES_MAX = 1 << 30


class Row(Struct, kw_only=True):
    """A row of one of NoName's tables. A field is its column, less any `_json`."""

    id: str


class Hashed(Row, kw_only=True):
    content_hash: str
    hash_version: int = 1

    def hashed_text(self) -> str | None:
        raise NotImplementedError

    def canonical(self, *fields: str) -> str:
        chosen = {name: getattr(self, name) for name in fields}
        return json.dumps(chosen, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


class SessionEvent(Hashed, kw_only=True):
    session_id: str
    seq: int
    event_type: str
    payload: Any
    occurred_at: str

    def hashed_text(self) -> str | None:
        more = {1: (), 2: ("id", "session_id", "seq", "occurred_at")}.get(self.hash_version)
        return None if more is None else self.canonical("event_type", "payload", *more)


class Span(Hashed, kw_only=True):
    event_id: str
    content: str
    artifact_uri: str | None = None
    start_offset: int | None = None
    end_offset: int | None = None

    def hashed_text(self) -> str | None:
        fields = ("id", "event_id", "artifact_uri", "start_offset", "end_offset", "content")
        return {1: self.content, 2: self.canonical(*fields)}.get(self.hash_version)


class Wording(Row, kw_only=True):
    layer: Layer
    logical_key: str
    content: Any
    source_event_ids: list[str]
    created_at: datetime
    valid_from: datetime | None = None
    valid_to: datetime | None = None


class Proposal(Wording, kw_only=True):
    confidence: float | None = None
    proposal_reason: str | None = None


class Revision(Wording, kw_only=True):
    status: Literal["active", "retired"]
    origin_proposal_id: str
    approved_by: str


class Review(Row, kw_only=True):
    proposal_id: str
    action: Literal["accept", "edit", "retire", "reject", "defer"]
    reviewer_id: str
    reviewed_at: datetime
    reason: str | None = None


class Version(Row, kw_only=True):
    track: Track
    scope: TasteScope
    status: TasteStatus
    actor_id: str
    recorded_at: datetime
    supersedes_id: str | None = None
    reason: str | None = None


class Taste(Version, kw_only=True):
    content: Any
    source_event_ids: list[str]


class Card(Version, kw_only=True):
    title: str
    attitude: str
    taste_ids: list[str]
    tensions: str | None = None
    influence: str | None = None
    image: Any = None


R = TypeVar("R", bound=Row)
H = TypeVar("H", bound=Hashed)


class NonameFile:
    """The sound rows of each table, in the order in which they were written."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        # The ids of what is left behind, under the reason.
        self.left: defaultdict[str, list[str]] = defaultdict(list)
        self.hashes_checked = 0
        self.events = self._sound(self._rows("session_events", SessionEvent))
        self.spans = self._sound(self._rows("evidence_spans", Span))
        self.proposals = self._rows("state_proposals", Proposal)
        self.reviews = self._rows("proposal_reviews", Review)
        self.revisions = self._rows("state_revisions", Revision)
        self.tastes = self._rows("taste_records", Taste)
        self.cards = self._rows("taste_cards", Card)

    def _rows(self, table: str, shape: type[R]) -> list[R]:
        if table not in self._tables:  # An older NoName had fewer.
            return []
        rows, found = self._db.execute(f"SELECT * FROM {table} ORDER BY rowid"), []
        columns = [column[0] for column in rows.description]
        for row in rows:
            try:
                found.append(convert(dict(map(_field, columns, row)), shape))
            except (ValidationError, ValueError, TypeError, RecursionError):
                self.left[f"Rows of {table} that cannot be read"].append(str(row[0]))
        return found

    def _sound(self, rows: list[H]) -> list[H]:
        sound = []
        for row in rows:
            if (text := row.hashed_text()) is None:
                self.left["Evidence with an unknown kind of hash"].append(row.id)
                continue
            self.hashes_checked += 1
            if sha256(text.encode(errors="replace")).hexdigest() == row.content_hash:
                sound.append(row)
            else:
                self.left["Evidence that does not match its hash"].append(row.id)
        return sound


def _field(column: str, value: Any) -> tuple[str, Any]:
    if column.endswith("_json") and value is not None:
        value = json.loads(value)
        json.dumps(value, ensure_ascii=False).encode()  # Half of a surrogate pair is no text.
    return column.removesuffix("_json"), value


def read_noname(path: Path) -> NonameFile:
    """Read a database, or the one that NoName keeps in a folder."""
    places = (path, path / "harness.db", path / ".noname/harness.db")
    if not (file := next(filter(Path.is_file, places), None)):
        raise Refused(
            "bad_path",
            f"There is no NoName database at {path}. It is .noname/harness.db in a workspace.",
        )
    if file.stat().st_size > FILE_BYTES_MAX:
        raise Refused("too_large", f"{file} is over the {FILE_BYTES_MAX:,} bytes that Aura reads.")
    try:
        with closing(connect_reader(file)) as db, transaction(db):
            sql = (
                "SELECT max(CAST(value AS INTEGER)) FROM harness_meta WHERE key = 'schema_version'"
            )
            if (version := db.execute(sql).fetchone()[0] or 0) > SCHEMA_VERSION_MAX:
                raise Refused(
                    "newer_format",
                    f"{file} has NoName's schema {version}, and Aura reads up to "
                    f"{SCHEMA_VERSION_MAX}. Upgrade Aura.",
                )
            return NonameFile(db)
    except sqlite3.Error as error:
        raise Refused(
            "bad_database",
            f"{file} cannot be read as a NoName database ({error}). Name its harness.db.",
        ) from error
