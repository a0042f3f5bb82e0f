"""The file tools. Edits run one at a time, and reach both the disk and the ledger or neither."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.links import git_folder
from aura.daemon.features.files import diffs
from aura.daemon.features.files.edit_plans import Plan, plan_edit, plan_undo, plan_write
from aura.daemon.features.files.journal import KEPT_DAYS, FileRecord, Journal
from aura.daemon.features.files.outline import drop_outlines
from aura.daemon.features.files.paths import Boundary
from aura.daemon.features.files.read_history import ReadHistory
from aura.daemon.features.files.reading import read_files
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.redact import mask_key_material
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.files import (
    Edited,
    EditFiles,
    EditText,
    FilesEdited,
    ReadFiles,
    Readings,
    UndoEdit,
    WriteFile,
)
from aura.schema.ledger import Forget

LEDGER_DIFF_CHARS_MAX = 64_000
REPLY_DIFF_CHARS_MAX = 2000
PREVIEW_DIFF_CHARS_MAX = 16_000
UPKEEP_SECONDS = 900

log = logging.getLogger("aura")


class _Shared:
    """What all requests to one daemon share."""

    def __init__(self) -> None:
        self.read_history = ReadHistory()
        self.writing = asyncio.Lock()


@cache
def _shared(library: Library) -> _Shared:
    return _Shared()


def boundary_of(call: Call) -> Boundary:
    """Return the caller's own folder, which in a worktree is not the ledger's root."""
    _ = call.root  # Refuses a workspace that is not a folder.
    git = git_folder(call.folder.resolve())
    return Boundary(call.folder, [call.library.home.root, *(git[1:] if git else ())])


async def read(call: Call, request: ReadFiles) -> Readings:
    read_history = _shared(call.library).read_history
    return await asyncio.to_thread(read_files, boundary_of(call), read_history, request)


def _file_diff(plan: Plan) -> str:
    diff = diffs.unified(*plan.texts(), plan.changes, LEDGER_DIFF_CHARS_MAX)
    # In a diff, a private key's lines lack the heading by which masking recognises them.
    has_key = any("PRIVATE KEY" in text.chars for text in plan.texts())
    return mask_key_material(diff) if has_key else diff


def _diff(plans: list[Plan]) -> str:
    parts = [_file_diff(plan) for plan in plans if not plan.is_idle]
    return "\n".join(diffs.clipped(part, LEDGER_DIFF_CHARS_MAX // len(parts)) for part in parts)


def _repeated(first: Event) -> Edited:
    return Edited(
        applied=True, id=first.id, diff=diffs.clipped(first.content(), REPLY_DIFF_CHARS_MAX)
    )


async def _commit(
    call: Call, make_plans: Callable[[], list[Plan]], undoes: str | None = None
) -> Edited:
    shared, name = _shared(call.library), os.urandom(8).hex()
    journal = Journal((await call.ledger()).files.database)

    def perform() -> tuple[list[Plan], Edited]:
        plans = make_plans()
        reply = Edited(applied=False, files=[plan.summary() for plan in plans], diff=_diff(plans))
        if steps := [plan.step() for plan in plans if not plan.is_idle]:
            journal.apply(name, steps, call.library.umask)
        return [plan for plan in plans if not plan.is_idle], reply

    def decide(batch: Batch) -> str:
        body = EditText([plan.document.text.path for plan in plans], reply.diff)
        return batch.append(FilesEdited(name, len(plans), undoes), body).id

    try:
        plans, reply = await asyncio.to_thread(perform)
        if not plans:
            return reply
        reply.id = await call.write(decide, repeated=lambda first: first.id)
    except Exception:
        await asyncio.to_thread(journal.roll_back, name)
        raise
    journal.settle(name)
    for plan in plans:
        plan.note_in(shared.read_history)
    reply.applied, reply.diff = True, diffs.clipped(reply.diff, REPLY_DIFF_CHARS_MAX)
    return reply


async def _change(
    call: Call,
    request: EditFiles | WriteFile | UndoEdit,
    make_plans: Callable[[], list[Plan]],
    undoes: str | None = None,
) -> Edited:
    def preview() -> Edited:
        plans = make_plans()
        diff = diffs.clipped(_diff(plans), PREVIEW_DIFF_CHARS_MAX)
        return Edited(applied=False, files=[plan.summary() for plan in plans], diff=diff)

    async def in_turn() -> Edited:
        async with _shared(call.library).writing:
            earlier: Edited | None = None
            if request.idempotency_key:
                earlier = await call.write(lambda batch: None, repeated=_repeated)
            return earlier or await _commit(call, make_plans, undoes)

    if request.dry_run:
        return await asyncio.to_thread(preview)
    # A caller that hangs up must not stop an edit between the disk and the ledger.
    return await asyncio.shield(in_turn())


async def edit(call: Call, request: EditFiles) -> Edited:
    boundary, read_history = boundary_of(call), _shared(call.library).read_history
    return await _change(call, request, partial(plan_edit, boundary, read_history, request))


async def write(call: Call, request: WriteFile) -> Edited:
    boundary, read_history = boundary_of(call), _shared(call.library).read_history
    return await _change(call, request, partial(plan_write, boundary, read_history, request))


async def undo(call: Call, request: UndoEdit) -> Edited:
    boundary, event = boundary_of(call), await call.read(lambda view: view.get(request.id))
    facts = event.facts
    if not isinstance(facts, FilesEdited):
        raise Refused(
            "not_an_edit", f"{event.id} is not an edit. List edits with `aura log --type file`."
        )
    journal = Journal((await call.ledger()).files.database)

    def records() -> list[FileRecord]:
        if event.body and facts.record.isalnum() and (kept := journal.records(facts.record)):
            return kept
        cause = "was forgotten" if event.body is None else f"expired ({KEPT_DAYS} days at most)"
        raise Refused(
            "undo_unavailable",
            f"The raw bytes of {event.id} are gone: the edit {cause}, or was made elsewhere. "
            "Restore the files from version control.",
        )

    return await _change(call, request, lambda: plan_undo(boundary, records()), event.id)


def _journals(library: Library) -> dict[Path, Journal]:
    linked = {root: library.links.files(root) for root in library.links.roots()}
    return {root: Journal(files.database) for root, files in linked.items() if files}


async def _recover(library: Library, root: Path, journal: Journal, name: str) -> None:
    def is_recorded(view: View) -> bool:
        where = "e.type = ? AND instr(e.facts, ?)"
        return bool(view.select(where, (FilesEdited.event_type, name), limit=1, newest_first=True))

    try:
        recorded = await library.read(root, is_recorded, personal=True)
        await asyncio.to_thread(journal.settle if recorded else journal.roll_back, name)
    except (Refused, OSError) as error:
        log.warning("An interrupted edit in %s waits for the next start: %s", root, error)


async def _upkeep(library: Library) -> None:
    while True:
        _shared(library).read_history.expire()
        drop_outlines()
        for journal in _journals(library).values():
            await asyncio.to_thread(journal.expire)
        await asyncio.sleep(UPKEEP_SECONDS)


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    for root, journal in _journals(library).items():
        for name in journal.names("pending"):
            await _recover(library, root, journal, name)
    upkeep = asyncio.create_task(_upkeep(library))
    try:
        yield
    finally:
        upkeep.cancel()
        async with _shared(library).writing:  # Lets an edit that is under way finish.
            pass


async def on_forget(call: Call, request: Forget) -> None:
    """Drop raw bytes that hold the text, as the ledger's masked copy may not have matched it."""
    # Otherwise a diff against an old version could show the text again.
    _shared(call.library).read_history.clear()
    if request.matching and (journal := _journals(call.library).get(call.root_of(request.scope))):
        for name in await asyncio.to_thread(list, journal.holding(request.matching)):
            journal.discard(name)


HANDLERS: Handlers = {ReadFiles: read, EditFiles: edit, WriteFile: write, UndoEdit: undo}
