"""Verifying, rebuilding, re-anchoring, exporting and restoring whole ledgers."""

import asyncio
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from aura.daemon.ledger import checkpoint, transfer
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.chain import Head
from aura.daemon.ledger.checkpoint import Checkpoint
from aura.daemon.ledger.storage import LedgerFiles, explained
from aura.daemon.ledger.view import View
from aura.daemon.workflows.call import Call, Handlers
from aura.daemon.workflows.checking import check_ledger
from aura.daemon.workflows.library import Library
from aura.schema.errors import Refused
from aura.schema.ledger import (
    ExportJsonl,
    ImportJsonl,
    LedgerReanchored,
    Reanchor,
    Reanchored,
    Rebuild,
    Rebuilt,
    Transferred,
    Verified,
    Verify,
)
from aura.schema.replacing import replacing
from aura.schema.times import now_ms


async def verify(call: Call, request: Verify) -> Verified:
    library, root = call.library, call.root_of(request.scope)
    async with AsyncExitStack() as stack:
        with suppress(Refused):  # A ledger that cannot be opened is the one most worth checking.
            if ledger := await library.find(root):
                await stack.enter_async_context(ledger.upkeep)
        verified = await asyncio.to_thread(check_ledger, library.links, root, request)
    earlier = library.verified.get(root)
    # A quick check cannot clear a fault that only the full one sees.
    if not request.against and not (request.quick and earlier and not earlier[0].ok):
        library.verified[root] = (verified, now_ms())
        library.announce(root)
    return verified


async def _require_sound(call: Call, request: Verify, then: str) -> None:
    checked = await asyncio.to_thread(
        check_ledger, call.library.links, call.root_of(request.scope), request
    )
    if faults := checked.faults:
        raise Refused(faults[0].code, f"{faults[0].message} {then} {checkpoint.RECOVERY}")


async def rebuild(call: Call, request: Rebuild) -> Rebuilt:
    root = call.root_of(request.scope)
    if not (ledger := await call.library.find(root)):
        return Rebuilt(events=0)
    # Projecting changed events would turn a forgery into state that looks signed.
    await _require_sound(call, Verify(quick=True, scope=request.scope), "Nothing was rebuilt.")
    events = await ledger.rebuild()
    call.library.verified.pop(root, None)
    return Rebuilt(events=events)


async def reanchor(call: Call, request: Reanchor) -> Reanchored:
    root = call.root_of(request.scope)
    if not call.library.links.files(root):
        return Reanchored(status="unchanged")
    await call.library.release(root)  # The file may have been replaced while it was open.
    ledger = await call.library.ensure(root, replace=True)
    erased = await ledger.reanchor(call.author)
    if erased is None:
        return Reanchored(status="unchanged")
    await ledger.rebuild()
    return Reanchored(status="reanchored", erased_again=erased)


def _absolute(path: str) -> Path:
    if not Path(path).is_absolute():
        raise Refused("bad_path", f"The path {path!r} is relative. Give an absolute one.")
    return Path(path)


async def export_jsonl(call: Call, request: ExportJsonl) -> Transferred:
    path, ledger = _absolute(request.path), await call.ledger(request.scope)

    def write(view: View) -> Head:
        with replacing(path) as file:
            return transfer.export(view, file)

    async with ledger.upkeep:
        head = await ledger.read(write, personal=request.personal)
    return Transferred(path=str(path), events=head.seq, checkpoint=str(head))


async def _require_empty(library: Library, root: Path) -> None:
    files = library.links.files(root)
    if files and files.database.exists() and (await library.ensure(root)).head.seq:
        raise Refused(
            "not_empty",
            f"{root} already has events, and two chains cannot be joined. Restore into another "
            f"folder with --workspace, or stop the daemon and move {files.database} away first.",
        )


def _discard(files: LedgerFiles) -> None:
    for path in (*files.database.parent.glob(f"{files.database.name}*"), files.checkpoint):
        path.unlink(missing_ok=True)


def _erased_from_copies(library: Library, ledger: str) -> set[str]:
    erased: set[str] = set()
    for path in library.home.checkpoints.iterdir():
        if (kept := checkpoint.read_checkpoint(path)) and kept.head.ledger == ledger:
            erased |= checkpoint.read_erased(path)
    return erased


async def import_jsonl(call: Call, request: ImportJsonl) -> Transferred:
    library, root, source = call.library, call.root_of(request.scope), _absolute(request.path)
    await _require_empty(library, root)
    name = library.links.fresh_name(root)
    files, replaced = library.links.files_named(name), library.links.files(root)
    try:
        with explained(files.database):
            head = await asyncio.to_thread(transfer.restore, source, files.database)
        await _require_empty(library, root)
        checkpoint.write_checkpoint(files.checkpoint, Checkpoint(head, closed=True))
    except BaseException:
        _discard(files)
        raise
    erased = _erased_from_copies(library, head.ledger)
    lost = replaced and checkpoint.read_checkpoint(replaced.checkpoint)
    await library.relink(root, name)
    ledger = await library.ensure(root)

    def carry_over(batch: Batch) -> None:
        """Record what the export lacks of the ledger that it replaces, erasures included."""
        if (
            lost
            and lost.head.seq
            and checkpoint.compare(batch.view.db, Checkpoint(lost.head, False), "")
        ):
            batch.append(LedgerReanchored(lost.head.seq, lost.head.hash.hex()))
        batch.erase(erased)

    async with ledger.upkeep:
        await ledger.write(call.author, carry_over)
        await ledger.scrub()
    return Transferred(path=str(source), events=head.seq, checkpoint=str(ledger.head))


HANDLERS: Handlers = {
    Verify: verify,
    Rebuild: rebuild,
    Reanchor: reanchor,
    ExportJsonl: export_jsonl,
    ImportJsonl: import_jsonl,
}
