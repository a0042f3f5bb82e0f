"""Memory's part of the inbox, and the person's reviews of it."""

import asyncio
import json
import re

from msgspec.structs import replace

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import InboxSection, signature
from aura.daemon.features.evidence import citations
from aura.daemon.features.memory import deciders, dependencies
from aura.daemon.features.memory.proposals import cleaned, dated, key_of, required
from aura.daemon.features.memory.queries import IS_OPEN, proposal, related, text_of
from aura.daemon.features.memory.rules import OPEN, Memory
from aura.daemon.features.memory.tables import Stored
from aura.daemon.features.memory.wording import digest
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.memory import (
    Confirmed,
    ConfirmMemories,
    FileDigests,
    MemoryChecked,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
    MemoryView,
)
from aura.schema.review import Awaiting, Review, Reviewed
from aura.schema.times import now_ms

RIVALS_SHOWN_MAX = 5


async def _count(call: Call) -> dict[str, int]:
    return {"memory": await call.read(lambda view: Stored(view.db).count(IS_OPEN))}


async def _count_changed(call: Call) -> dict[str, int]:
    return {"changed": len(await call.read(lambda view: dependencies.marked(view, call.folder)))}


def _details(shown: MemoryView, facts: MemoryProposed) -> dict[str, str]:
    details = {
        "layer": shown.layer,
        "next_step": shown.next_step,
        "branch": shown.branch,
        "files": "\n".join(shown.files),
        "valid_from": shown.valid_from,
        "valid_to": shown.valid_to,
        "confidence": None if facts.confidence is None else f"{facts.confidence:.0%}",
    }
    return {name: value for name, value in details.items() if value}


def _as_shown(version: str | None) -> tuple[str | None, tuple[str, ...]]:
    """Split a version into the memory's own, and the digests of its files as they were shown."""
    if shown := re.fullmatch(r"(.*)@([0-9a-z,]+)", version or ""):
        return shown[1], tuple(shown[2].split(","))
    return version, ()


def _vouched(call: Call, view: View, id: str, version: str | None) -> tuple[str, ...]:
    """Return the digests that a person vouches for: those shown, or else the present ones."""
    event, (_, shown) = view.find(id), _as_shown(version)
    files = event.body.files if event and isinstance(event.body, MemoryText) else ()
    return shown if len(shown) == len(files) else dependencies.snapshot(call.folder, files)


def _awaiting(call: Call, view: View, memory: Memory, shown: MemoryView) -> Awaiting:
    facts, stored = proposal(view.get(memory.id)), Stored(view.db)
    item = Awaiting(
        kind="memory",
        id=memory.id,
        version=shown.version,
        title=shown.key,
        text=shown.text,
        actions=("accept", "edit", "reject", "defer"),
        time=shown.proposed,
        proposer=shown.proposer,
        reason=shown.reason,
        deferred=memory.status == "deferred",
        details=_details(shown, facts),
        evidence=citations.shown(view, facts.sources),
    )
    if flag := shown.flag:
        item.kind, item.actions = "changed", ("confirm", "edit", "retire")
        item.details["changed"] = "\n".join(flag.files)
        if flag.files == shown.files:
            del item.details["files"]
        if not call.is_person or memory.id in dependencies.marked_elsewhere(view, call.folder):
            return item  # The files' text and digests are for the person, on the memory's branch.
        item.version += "@" + ",".join(dependencies.snapshot(call.folder, shown.files))
        if diff := dependencies.diff(view, call.folder, memory.id, flag.files):
            item.details["diff"] = diff
        return item
    if (current := stored.current(memory.subject)) and not current.has_ended(now_ms()):
        item.replaces = related(view.get(current.id))
    rivals = stored.where(f"subject = ? AND id != ? AND +{IS_OPEN}", memory.subject, memory.id)
    item.rivals = [related(view.get(rival.id)) for rival in rivals[:RIVALS_SHOWN_MAX]]
    alike = (each for each in map(stored.get, facts.resembles) if each)
    item.resembles = [related(view.get(m.id)) for m in alike if m.status in (*OPEN, "current")]
    return item


async def _load(call: Call, limit: int) -> list[Awaiting]:
    def load(view: View) -> list[Awaiting]:
        changed = json.dumps(dependencies.marked(view, call.folder))
        waiting = Stored(view.db).where(
            f"{IS_OPEN} OR id IN (SELECT value FROM json_each(?))", changed
        )
        first_seen = {memory.subject: memory.seq for memory in reversed(waiting)}
        # Rivals stand together. What was put off, or is signed already, comes last.
        waiting.sort(
            key=lambda m: (m.status == "deferred", m.status == "current", first_seen[m.subject])
        )
        pairs = zip(
            waiting, dependencies.described(view, call.folder, waiting[:limit]), strict=False
        )
        return [
            _awaiting(call, view, m, shown) for m, shown in pairs if shown.flag or m.status in OPEN
        ]

    return await call.read(load)


def _says_more(view: View, memory: Memory) -> bool:
    """Tell whether a candidate has parts besides its text, which an edit would keep."""
    text = text_of(view.get(memory.id))
    return any((text.next_step, text.files, memory.valid_from_ms, memory.valid_to_ms))


def _named(view: View, request: Review) -> Memory | None:
    stored = Stored(view.db)
    if id := as_event_id(request.id):
        return stored.get(id)
    same_key = stored.named("key = ?", digest(request.id))
    waiting = [memory for memory in same_key if memory.status in OPEN]
    signed = [memory for memory in same_key if memory.status == "current"]
    found = signed if request.action in ("retire", "confirm") else waiting or signed
    if request.action == "edit" and any(_says_more(view, memory) for memory in waiting):
        found = waiting + signed  # The person may not know of the candidate, and would sign it.
    if len(found) > 1:
        ids = ", ".join(memory.id for memory in found)
        raise Refused("ambiguous_key", f"The key {request.id!r} could mean {ids}. Use one id.")
    return next(iter(found or same_key[-1:]), None)


def _edited(event: Event, request: Review) -> tuple[MemoryProposed, MemoryText]:
    text = replace(text_of(event), request=None)
    if request.text is not None:
        text.text = required(request.text, "text")
    if request.key is not None:
        text.key = key_of(request.key)
    if request.next_step is not None:
        text.next_step = cleaned(request.next_step)
    return dated(proposal(event), request.valid_from, request.valid_to), text


def _repeated(first: Event) -> Reviewed:
    if isinstance(first.facts, MemoryReviewed):
        return Reviewed(status=deciders.REVIEWED_AS[first.facts.action], id=first.facts.memory)
    return Reviewed(status=deciders.REVIEWED_AS["edit"], id=first.id)


async def _review(call: Call, request: Review) -> Reviewed | None:
    if not (named := await call.read(lambda view: _named(view, request))):
        return None
    action, signed = request.action, signature(call, request.signer, request.reason)
    if action == "pause" or action == "resume":
        raise Refused("bad_transition", f"Only taste can {action}. A memory can be retired.")
    vouches = named.watches_files and action in ("accept", "edit", "confirm")
    commit = await asyncio.to_thread(repository.head_commit, call.folder) if vouches else None
    version, _ = _as_shown(request.version)
    # A candidate keeps the digests of its proposal, since its signer is shown no files.
    digests = (
        await call.read(lambda view: _vouched(call, view, named.id, request.version))
        if vouches and named.status == "current"
        else ()
    )

    def decide(batch: Batch) -> Reviewed:
        memory = deciders.reviewable(batch, named.id, action, version)
        id, replaced = memory.id, None
        if action in ("accept", "edit") and memory.status in OPEN:
            is_renamed = digest(request.key or "") != digest(text_of(batch.view.get(id)).key)
            if not (request.key and is_renamed):
                if version is None:
                    deciders.refuse_overtaken(batch, memory, request.replaces)
                current = Stored(batch.view.db).current(memory.subject)
                replaced = related(batch.view.get(current.id)) if current else None
        if action == "edit":
            facts, text = _edited(batch.view.get(memory.id), request)
            text.digests = digests or text.digests
            id = deciders.edit(batch, memory, facts, text, signed, commit, request.replaces).id
        else:
            batch.append(MemoryReviewed(memory.id, action, commit=commit), signed)
            if digests:
                batch.append(MemoryChecked(memory.id), FileDigests(digests))
        review = next(e for e, _ in batch.events if isinstance(e.facts, MemoryReviewed))
        return Reviewed(
            status=deciders.REVIEWED_AS[action], id=id, version=review.id, replaced=replaced
        )

    return await call.write(decide, repeated=_repeated)


async def confirm_memories(call: Call, request: ConfirmMemories) -> Confirmed:
    head = await asyncio.to_thread(repository.head_commit, call.folder)
    signed = signature(call, request.signer)
    digests = await call.read(
        lambda view: {id: _vouched(call, view, id, shown) for id, shown in request.versions.items()}
    )

    def decide(batch: Batch) -> Confirmed:
        for id, shown in request.versions.items():
            memory = deciders.reviewable(batch, id, "confirm", _as_shown(shown)[0])
            batch.append(MemoryReviewed(memory.id, "confirm", commit=head), replace(signed))
            if digests[id]:
                batch.append(MemoryChecked(memory.id), FileDigests(digests[id]))
        return Confirmed(confirmed=len(request.versions))

    return await call.write(decide, repeated=lambda _: Confirmed(confirmed=len(request.versions)))


HANDLERS: Handlers = {ConfirmMemories: confirm_memories}
INBOX_SECTION = InboxSection(10, _count, _load, _review, _count_changed)
