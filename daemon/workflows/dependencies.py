"""Marks a memory for another look when a commit changes a file that it depends on."""

import asyncio
import logging
from pathlib import Path

from aura.daemon.ledger.batch import Author, Batch
from aura.daemon.ledger.view import View
from aura.daemon.memory.queries import text_of
from aura.daemon.memory.rules import Memory
from aura.daemon.memory.tables import Stored
from aura.daemon.workflows import repository
from aura.daemon.workflows.call import Call
from aura.schema.errors import Refused
from aura.schema.memory import ChangedFiles, MemoryFlagged, MemoryText

log = logging.getLogger("aura")

_Watched = list[tuple[Memory, MemoryText]]

# For each working tree, the state that was last found to need no marks.
_checked: dict[Path, tuple[str, list[tuple[str, str | None]]]] = {}


def _unflagged(view: View) -> list[Memory]:
    return Stored(view.db).where("status = 'current' AND watches_files AND flag_seq IS NULL")


def _changes(folder: Path, head: str, watched: _Watched) -> dict[str, tuple[str, ...]]:
    branch = repository.branch_of(folder)
    watched = [(memory, text) for memory, text in watched if text.branch in ("", branch)]
    wanted = {
        (commit, path)
        for memory, text in watched
        for path in text.files
        for commit in (memory.commit_id, head)
        if commit
    }
    ids, changes = repository.object_ids(folder, sorted(wanted)), {}
    for memory, text in watched:
        since = memory.commit_id
        differ = tuple(p for p in text.files if ids[head, p] != (ids[since, p] if since else ""))
        if differ and (not since or repository.changed_since(folder, since, head, differ)):
            changes[memory.id] = differ
    return changes


async def flag_changed(call: Call) -> None:
    """Run before memory is shown or handed over. With nothing watched it costs one query."""
    memories = await call.read(_unflagged)
    head = await asyncio.to_thread(repository.head_commit, call.folder) if memories else None
    if not head:
        return
    top, state = repository.top_of(call.folder), (head, [(m.id, m.commit_id) for m in memories])
    if _checked.get(top) == state:
        return
    events = await call.read(lambda view: view.by_seq(memory.seq for memory in memories))
    watched = [(memory, text_of(events[memory.seq])) for memory in memories]

    def decide(batch: Batch) -> None:
        for memory in _unflagged(batch.view):  # Another request may have been quicker.
            if memory.id in changes and (memory.id, memory.commit_id) in state[1]:
                flag = MemoryFlagged(memory.id, head, memory.commit_id)
                batch.append(flag, ChangedFiles(changes[memory.id]))

    try:
        if changes := await asyncio.to_thread(_changes, call.folder, head, watched):
            await (await call.ledger()).write(Author("aura", call.author.channel), decide)
        _checked[top] = state
    except Refused as refusal:  # A full disk must not keep signed memory from being read.
        log.warning("Could not check the files that memories depend on: %s", refusal.message)
