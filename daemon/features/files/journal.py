"""Writes several files as one transaction, and keeps the raw bytes that are needed to undo it."""

import logging
import os
import shutil
import sqlite3
import stat
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Struct, msgpack

from aura.daemon.features.files.byte_patches import Patch, inverted, patched
from aura.daemon.features.files.paths import explained, read_bytes
from aura.daemon.features.files.text import version_of
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.files import FilesEdited
from aura.schema.replacing import move_over, sync_folder

KEPT_DAYS = 7
KEPT_BYTES_MAX = 256 << 20

log = logging.getLogger("aura")


class FileRecord(Struct):
    path: str
    encoding: str
    patches: list[Patch]
    before: str | None = None  # Versions, or None where there is no file.
    after: str | None = None
    mode: int | None = None  # The permissions that the file gets if it is created.
    folders: list[str] = []  # The folders created for it, the deepest first.


class Step(NamedTuple):
    record: FileRecord
    before: bytes | None
    after: bytes | None


def _staging_path(record: FileRecord, name: str) -> Path:
    return Path(record.path).with_name(f".aura-{name}-{version_of(os.fsencode(record.path))}")


def _owner(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_uid, status.st_gid


def _stage(record: FileRecord, staged: Path, raw: bytes) -> None:
    """Write and check a temporary file beside the target, with its owner, mode and attributes."""
    path = Path(record.path)
    with staged.open("xb") as file:
        file.write(raw)
        file.flush()
        if path.exists():
            if sys.platform != "win32" and _owner(staged) != _owner(path):
                os.chown(staged, *_owner(path))
            shutil.copystat(path, staged)
            os.utime(staged)
        elif record.mode is not None:
            staged.chmod(record.mode)
        os.fsync(file.fileno())
    if staged.read_bytes() != raw:
        raise OSError(0, "it did not read back as it was written")


def _make_folders(record: FileRecord) -> None:
    mode = (record.mode or 0) & 0o666
    for folder in map(Path, reversed(record.folders)):
        if not folder.exists():
            folder.mkdir()
            # Whoever may read the file may enter its folders.
            folder.chmod(folder.stat().st_mode & stat.S_ISGID | 0o700 | mode | (mode & 0o444) >> 2)
            sync_folder(folder.parent)


def _remove(record: FileRecord) -> None:
    if Path(record.path).is_file():
        Path(record.path).unlink()
    for folder in record.folders:
        with suppress(OSError):  # It holds other files by now.
            Path(folder).rmdir()


def _standing_folder(record: FileRecord) -> Path:
    return next(folder for folder in Path(record.path).parents if folder.is_dir())


class Journal:
    def __init__(self, database: Path) -> None:
        self.folder = database.with_suffix(".undo")

    def _file(self, name: str, state: str) -> Path:
        return self.folder / f"{name}.{state}"

    def apply(self, name: str, files: Sequence[Step], umask: int) -> None:
        """Take each file from its bytes before to those after. If this raises, call `roll_back`."""
        records = [record for record, _, _ in files]
        for record, before, _ in files:
            path = Path(record.path)
            with explained(path, "write"):
                if before is None:
                    record.folders = [str(folder) for folder in path.parents if not folder.exists()]
                    record.mode = 0o666 & ~umask if record.mode is None else record.mode
                else:
                    record.mode = stat.S_IMODE(path.stat().st_mode)
        self._begin(name, records)
        for record, _, after in files:
            with explained(record.path, "write"):
                if after is not None:
                    _make_folders(record)
                    _stage(record, _staging_path(record, name), after)
        for record, before, after in files:
            self._swap(name, record, before, is_removal=after is None)
        for folder in set(map(_standing_folder, records)):
            with explained(folder, "write"):
                sync_folder(folder)

    def _begin(self, name: str, records: list[FileRecord]) -> None:
        with explained(self.folder, "write"):
            if not self.folder.exists():
                self.folder.mkdir(mode=0o700)
                sync_folder(self.folder.parent)
            with self._file(name, "pending").open("xb") as file:
                file.write(msgpack.encode(records))
                if len(records) > 1:  # A single rename is atomic, even if the power fails.
                    file.flush()
                    os.fsync(file.fileno())
                    sync_folder(self.folder)

    def _swap(self, name: str, record: FileRecord, before: bytes | None, is_removal: bool) -> None:
        path = Path(record.path)
        with explained(path, "write"):
            if path.resolve() != path or read_bytes(path) != before:
                raise Refused(
                    "stale_version",
                    f"Another program changed {path} during the edit, so nothing was written. "
                    "Repeat the edit.",
                )
            if is_removal:
                _remove(record)
            else:
                move_over(_staging_path(record, name), path)

    def settle(self, name: str) -> None:
        """Keep a record for undo, now that the ledger has its event."""
        with suppress(FileNotFoundError):  # It was forgotten in the meantime.
            move_over(self._file(name, "pending"), self._file(name, "undo"))

    def roll_back(self, name: str) -> None:
        """Restore each file that is as the edit left it. This is safe to repeat."""
        for record in reversed(self.records(name, "pending") or []):
            path, staged = Path(record.path), _staging_path(record, name)
            with explained(path, "write"):
                if os.path.lexists(staged):
                    staged.unlink()
                raw = read_bytes(path) if path.is_file() else None
                version = None if raw is None else version_of(raw)
                if record.before is None and version in (None, record.after):
                    _remove(record)
                elif version == record.after:
                    _make_folders(record)
                    _stage(record, staged, patched(raw or b"", inverted(record.patches)))
                    move_over(staged, path)
                elif version != record.before:
                    log.warning("%s was changed by another program, and is left as it is", path)
                sync_folder(_standing_folder(record))
        self._file(name, "pending").unlink(missing_ok=True)

    def records(self, name: str, state: str = "undo") -> list[FileRecord] | None:
        try:
            return msgpack.decode(self._file(name, state).read_bytes(), type=list[FileRecord])
        except (FileNotFoundError, DecodeError):  # If a record is incomplete, its edit never began.
            return None

    def names(self, state: str) -> list[str]:
        return [path.stem for path in self.folder.glob(f"*.{state}")]

    def discard(self, name: str) -> None:
        for state in ("pending", "undo"):
            self._file(name, state).unlink(missing_ok=True)

    def holding(self, text: str) -> Iterator[str]:
        """Name the records whose raw bytes may hold some or all of a text, in any letter case."""
        folded = text.casefold()
        for name in self.names("undo"):
            for record in self.records(name) or []:
                sides = (side for patch in record.patches for side in (patch.old, patch.new))
                pieces = [side.decode(record.encoding, "replace").casefold() for side in sides]
                # A patch has only what differed, which may be the middle of a changed secret.
                if any(folded in each or (len(each) >= 4 and each in folded) for each in pieces):
                    yield name

    def expire(self) -> None:
        kept = []
        for path in self.folder.glob("*.undo"):
            with suppress(FileNotFoundError):
                kept.append((path.stat(), path))
        size = 0
        for status, path in sorted(kept, key=lambda each: -each[0].st_mtime):
            size += status.st_size
            if size > KEPT_BYTES_MAX or time.time() - status.st_mtime > KEPT_DAYS * 86_400:
                path.unlink(missing_ok=True)


def erase_with_events(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    """Delete the raw bytes of the edits whose events are being erased."""
    for event in events:
        if isinstance(event.facts, FilesEdited) and event.facts.record.isalnum():
            _, _, database = db.execute("PRAGMA database_list").fetchone()
            Journal(Path(database)).discard(event.facts.record)
