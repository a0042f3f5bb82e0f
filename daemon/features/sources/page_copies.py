"""The pages that a workspace has fetched, kept beside its ledger."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import zstandard
from blake3 import blake3
from msgspec import DecodeError, Struct, msgpack

from aura.daemon.ledger.codec import compress, decompress
from aura.schema.events import Event
from aura.schema.sources import PassageRetrieved

KEPT_BYTES_MAX = 64 << 20
KEPT_COPIES_MAX = 1000


class Copy(Struct):
    name: str  # A random name, which changes whenever the text does.
    url: str
    final_url: str
    content_type: str
    text: str
    fetched_ms: int  # When the site last sent it, or said that it was current.
    conditions: dict[str, str]  # The headers for a conditional request.


def _key(url: str) -> str:
    return blake3(url.encode()).hexdigest(length=16)


def _read(path: Path) -> Copy | None:
    try:
        return msgpack.decode(decompress(path.read_bytes()), type=Copy)
    # A copy is only a cache, so an unreadable one is treated as missing.
    except (OSError, DecodeError, zstandard.ZstdError):
        return None


class Copies:
    def __init__(self, database: Path) -> None:
        self.folder = database.with_suffix(".pages")

    def find(self, url: str) -> Copy | None:
        return next(filter(None, map(_read, self.folder.glob(f"{_key(url)}.*"))), None)

    def keep(self, copy: Copy) -> None:
        self.drop(copy.url)
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, exist_ok=True)
            path = self.folder / f"{_key(copy.url)}.{copy.name}"
            path.write_bytes(compress(msgpack.encode(copy)))
            self._trim()

    def _trim(self) -> None:
        with os.scandir(self.folder) as found:
            entries = sorted(found, key=lambda entry: -entry.stat().st_mtime)
        size = 0
        for count, entry in enumerate(entries):
            size += entry.stat().st_size
            if size > KEPT_BYTES_MAX or count >= KEPT_COPIES_MAX:
                Path(entry).unlink()

    def drop(self, url: str) -> None:
        for path in self.folder.glob(f"{_key(url)}.*"):
            path.unlink(missing_ok=True)

    def drop_named(self, names: set[str]) -> None:
        for path in self.folder.glob("*.*"):
            if path.suffix[1:] in names:
                path.unlink(missing_ok=True)

    def drop_holding(self, text: str) -> None:
        """Drop the copies that hold a text, or with an empty text all of them."""
        for path in self.folder.glob("*.*"):
            copy = _read(path)
            fields = (copy.url, copy.final_url, copy.text) if copy else (text,)
            if any(text.casefold() in field.casefold() for field in fields):
                path.unlink(missing_ok=True)


def erase_with_events(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    """Delete the copies of the pages from which erased passages were quoted."""
    if names := {each.facts.copy for each in events if isinstance(each.facts, PassageRetrieved)}:
        _, _, database = db.execute("PRAGMA database_list").fetchone()
        Copies(Path(database)).drop_named(names)
