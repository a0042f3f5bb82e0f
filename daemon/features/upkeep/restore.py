"""Replaces a workspace's ledger with a copy, without bringing back anything that was erased."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aura.daemon.core.call import Call
from aura.daemon.core.library import Library
from aura.daemon.features.capture.following import follower_of
from aura.daemon.ledger import checkpoint
from aura.daemon.ledger.chain import Head
from aura.daemon.ledger.checkpoint import Checkpoint, Erased
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.storage import LedgerFiles


def discard(files: LedgerFiles) -> None:
    for path in files.database.parent.glob(f"{files.database.stem}.*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    files.checkpoint.unlink(missing_ok=True)


@contextmanager
def new_files(library: Library, root: Path) -> Iterator[LedgerFiles]:
    """Yield the place for a new ledger, and clear it away unless the folder is linked to it."""
    files = library.links.files_named(library.links.fresh_name(root))
    try:
        yield files
    finally:
        if library.links.files(root) != files:
            discard(files)


def _erased_from_copies(library: Library, ledger: str) -> Erased:
    erased: Erased = {}
    for path in library.home.checkpoints.iterdir():
        if (kept := checkpoint.read_checkpoint(path)) and kept.head.ledger == ledger:
            erased |= checkpoint.read_erased(path)
    return erased


async def adopt(
    call: Call, root: Path, files: LedgerFiles, head: Head, let_go: Callable[[LedgerFiles], None]
) -> None:
    """Link a verified copy to a folder, and delete the ledger that it had. Writers wait.

    `let_go` gets that ledger, closed, on a worker thread. It may save it, or refuse.
    """
    library, follower = call.library, follower_of(call.library)
    async with follower.changing, library.closed(root):
        erased = await asyncio.to_thread(_erased_from_copies, library, head.ledger)
        known = head
        if old := library.links.files(root):
            await asyncio.to_thread(let_go, old)
            erased |= checkpoint.read_erased(old.checkpoint)
            if (kept := checkpoint.read_checkpoint(old.checkpoint)) and kept.head.seq:
                # If the copy lacks the old head, a re-anchoring event records that.
                known = kept.head
        checkpoint.write_checkpoint(files.checkpoint, Checkpoint(known, False), erased=erased)
        ledger = await Ledger.open(files, library.app.tables)
        try:
            await ledger.reanchor(call.author)
        finally:
            await ledger.close()
        library.links.link(root, files.database.stem)
        await follower.rewind(root)
        if old:
            await asyncio.to_thread(discard, old)
