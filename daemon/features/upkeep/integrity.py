"""Verifying, rebuilding, re-anchoring, exporting and restoring whole ledgers."""

import asyncio
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.links import absolute
from aura.daemon.features.upkeep.restore import adopt, new_files
from aura.daemon.features.upkeep.verification import check_ledger
from aura.daemon.ledger import checkpoint, transfer
from aura.daemon.ledger.chain import Head
from aura.daemon.ledger.storage import LedgerFiles, connect_reader, explained
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.ledger import (
    ExportJsonl,
    ImportJsonl,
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


async def _as_known(library: Library, root: Path) -> Verified:
    if not (ledger := await library.find(root)):
        return Verified(ok=True, events=0, path=None, faults=[])
    last, _ = library.verified.get(root, (None, 0))
    faults = (last and last.faults) or [*filter(None, [ledger.fault])]
    path = str(ledger.files.database)
    return Verified(ok=not faults, events=ledger.head.seq, path=path, faults=faults)


async def verify(call: Call, request: Verify) -> Verified:
    library, root = call.library, call.root_of(request.scope)
    if request.known_faults:
        return await _as_known(library, root)
    async with AsyncExitStack() as stack:
        with suppress(Refused):  # A ledger that cannot be opened is the one most worth checking.
            if ledger := await library.find(root):
                await stack.enter_async_context(ledger.upkeep)
        verified = await asyncio.to_thread(
            check_ledger, library.app.tables, library.links, root, request
        )
    earlier = library.verified.get(root)
    # A quick check cannot clear a fault that only the full one sees.
    if not request.against and not (request.quick and earlier and not earlier[0].ok):
        library.verified[root] = (verified, now_ms())
        library.announce(root)
    return verified


async def _require_sound(call: Call, request: Verify, then: str) -> None:
    checked = await asyncio.to_thread(
        check_ledger,
        call.library.app.tables,
        call.library.links,
        call.root_of(request.scope),
        request,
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


async def export_jsonl(call: Call, request: ExportJsonl) -> Transferred:
    path, ledger = absolute(request.path), await call.ledger(request.scope)

    def write(view: View) -> Head:
        with replacing(path) as file:
            return transfer.export(view, file)

    async with ledger.upkeep:
        head = await ledger.read(write, personal=request.personal)
    return Transferred(path=str(path), events=head.seq, checkpoint=str(head))


def _require_empty(files: LedgerFiles) -> None:
    if not files.database.exists():
        return
    with explained(files.database), closing(connect_reader(files.database)) as db:
        if View(db, personal=True).last_seq():
            raise Refused(
                "not_empty",
                "This workspace already has events, and two chains cannot be joined. Restore into "
                f"another folder with --workspace, or stop the daemon and move {files.database} "
                "away first.",
            )


async def import_jsonl(call: Call, request: ImportJsonl) -> Transferred:
    root, source = call.root_of(request.scope), absolute(request.path)
    if old := call.library.links.files(root):
        await asyncio.to_thread(_require_empty, old)
    with new_files(call.library, root) as files:
        with explained(files.database):
            head = await asyncio.to_thread(transfer.restore, source, files.database)
        await adopt(call, root, files, head, _require_empty)
    ledger = await call.library.ensure(root)
    await ledger.catch_up()
    return Transferred(path=str(source), events=head.seq, checkpoint=str(ledger.head))


HANDLERS: Handlers = {
    Verify: verify,
    Rebuild: rebuild,
    Reanchor: reanchor,
    ExportJsonl: export_jsonl,
    ImportJsonl: import_jsonl,
}
