"""Backups: a folder with a copy of each ledger, and a manifest that names their heads."""

import asyncio
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path

from msgspec import Struct, json

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import USER, absolute
from aura.daemon.features.capture.following import follower_of
from aura.daemon.features.upkeep.restore import adopt, new_files
from aura.daemon.ledger import checkpoint, storage
from aura.daemon.ledger.chain import Head, parse_head
from aura.daemon.ledger.checkpoint import Checkpoint
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.projection import Tables
from aura.daemon.ledger.storage import LedgerFiles, explained
from aura.daemon.ledger.verify import verify
from aura.daemon.ledger.writer import refusal_for
from aura.schema.connections import EVERYWHERE, Gap
from aura.schema.errors import Refused
from aura.schema.replacing import replacing
from aura.schema.times import iso, now_ms
from aura.schema.upkeep import BackedUp, Backup, Copied, Restore, Restored

MANIFEST = "backup.json"
PAGES_PER_STEP = 2048


class _Manifest(Struct):
    format: int
    ledgers: list[Copied]
    exclusions: Sequence[Gap] = ()


def _copy(source: sqlite3.Connection, target: Path, name: str) -> Head:
    """Copy through SQLite. `source` is in a transaction, so writers cannot restart the copy."""
    head = checkpoint.stored_head(source)
    assert head
    with explained(target), closing(sqlite3.connect(target)) as copy:
        source.backup(
            copy,
            pages=PAGES_PER_STEP,
            progress=lambda _, left, pages: advance(f"Copying {name}", pages - left, pages),
        )
        # This makes the copy a single file that can be read from read-only media.
        copy.execute("PRAGMA journal_mode = DELETE")
    return head


def _write_manifest(folder: Path, ledgers: list[Copied], exclusions: Sequence[Gap] = ()) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(json.format(json.encode(_Manifest(storage.FORMAT_VERSION, ledgers, exclusions))))


async def _back_up(call: Call, root: Path, folder: Path) -> Copied:
    ledger = await call.library.ensure(root)
    if ledger.fault:
        raise refusal_for(ledger.fault)
    name = ledger.files.database.name
    async with ledger.upkeep:
        head = await ledger.read(
            lambda view: _copy(view.db, folder / name, root.name), personal=True
        )
    return Copied(str(root), str(head), name)


async def backup(call: Call, request: Backup) -> BackedUp:
    folder, library = absolute(request.path), call.library
    if folder.resolve().is_relative_to(library.home.root) or (
        folder.exists() and any(folder.iterdir())
    ):
        raise Refused(
            "bad_path", f"{folder} cannot take a backup. Name a new folder outside Aura's home."
        )
    folder.mkdir(parents=True, exist_ok=True)
    ledgers, failures = [], []
    try:
        for root in filter(library.links.files, (*library.links.roots(), USER)):
            try:
                ledgers.append(await _back_up(call, root, folder))
            # One damaged ledger must not prevent the backup of the others.
            except Refused as refusal:
                if refusal.code in ("interrupted", "disk_full", "disk_error"):
                    raise
                failures.append(f"{root}: {refusal.message}")
        if library.home.config.exists():
            shutil.copy(library.home.config, folder)
        gaps = library.connections.gaps
        excluded = [gap for gap in gaps if gap.scope != EVERYWHERE and gap.end_ms is None]
        _write_manifest(folder, ledgers, excluded)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return BackedUp(path=str(folder), ledgers=ledgers, failures=failures)


def _read_manifest(folder: Path) -> _Manifest:
    try:
        manifest = json.decode((folder / MANIFEST).read_text(encoding="utf-8-sig"), type=_Manifest)
    except (OSError, ValueError) as error:
        raise Refused(
            "bad_backup",
            f"{folder} is not a backup ({error}). Name the folder that `aura backup` made.",
        ) from error
    if manifest.format > storage.FORMAT_VERSION:
        raise storage.newer_format(f"The backup has format {manifest.format}")
    return manifest


def _chosen(call: Call, request: Restore, manifest: _Manifest) -> dict[Path, Copied]:
    found = {Path(each.workspace): each for each in manifest.ledgers}
    if request.all:
        return found
    source = Path(request.source) if request.source else call.root
    if source not in found:
        raise Refused(
            "not_found",
            f"The backup has no ledger for {source}. Use --all, or --from with one of: "
            f"{', '.join(map(str, found))}.",
        )
    return {USER if source == USER else call.root: found[source]}


def _copy_in(tables: Tables, folder: Path, copied: Copied, files: LedgerFiles) -> Head:
    head, source = parse_head(copied.checkpoint), folder / Path(copied.file).name
    shutil.copyfile(source, files.database)
    checkpoint.write_checkpoint(files.checkpoint, Checkpoint(head, closed=True))
    for fault in verify(files, tables.projections).faults:
        if fault.code != "projection_changed":
            message = f"{source} is not as it was backed up: {fault.message} It was not restored."
            raise Refused("bad_backup", f"{message} Use another backup.")
        with closing(storage.connect_writer(files.database)) as db:
            # The projections are rebuilt when the ledger is opened.
            db.execute("DELETE FROM projections")
    return head


def _set_aside(folder: Path, saved: list[Copied], root: Path, head: Head, old: LedgerFiles) -> None:
    """Back up the ledger that is being replaced, unless it is empty or has the same head."""
    kept = checkpoint.read_checkpoint(old.checkpoint)
    if not old.database.exists() or (kept and (kept.head == head or not kept.head.seq)):
        return
    folder.mkdir(exist_ok=True)
    # It is closed, so its files can be copied as they are, even if it is damaged.
    for path in old.database.parent.glob(f"{old.database.name}*"):
        with path.open("rb") as source, replacing(folder / path.name) as copy:
            shutil.copyfileobj(source, copy)
    saved.append(Copied(str(root), str(kept.head) if kept else "", old.database.name))
    _write_manifest(folder, saved)


async def _exclude_again(call: Call, exclusions: Sequence[Gap]) -> None:
    """Restore the backup's exclusions, except where this home has a current or past one."""
    follower = follower_of(call.library)
    async with follower.changing:
        connections = deepcopy(call.library.connections)
        known = {gap.scope for gap in connections.gaps}
        if missing := [gap for gap in exclusions if gap.scope not in known]:
            connections.gaps += missing
            await follower.adopt(connections)


async def restore(call: Call, request: Restore) -> Restored:
    folder, library = absolute(request.path), call.library
    manifest = _read_manifest(folder)
    chosen, saved = _chosen(call, request, manifest), list[Copied]()
    if request.all:
        await _exclude_again(call, manifest.exclusions)
    aside = folder.with_name(f"{folder.name}-replaced-{iso(now_ms()).replace(':', '')}")
    for root, copied in chosen.items():
        with new_files(library, root) as files:
            head = await asyncio.to_thread(_copy_in, call.library.app.tables, folder, copied, files)
            await adopt(call, root, files, head, partial(_set_aside, aside, saved, root, head))
    if request.all and not library.home.config.exists():
        with suppress(FileNotFoundError):
            shutil.copy(folder / library.home.config.name, library.home.config)
    return Restored(ledgers=list(chosen.values()), replaced=str(aside) if saved else None)


HANDLERS: Handlers = {Backup: backup, Restore: restore}
