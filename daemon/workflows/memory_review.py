"""Memory's part of the inbox, and the person's reviews of it."""

import asyncio
import re

from msgspec.structs import replace

from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.daemon.memory import deciders, queries
from aura.daemon.memory.queries import IS_OPEN, proposal, related, text_of
from aura.daemon.memory.rules import OPEN, Memory
from aura.daemon.memory.tables import Stored
from aura.daemon.memory.wording import digest
from aura.daemon.workflows import evidence, repository
from aura.daemon.workflows.call import Call, Handlers
from aura.daemon.workflows.dependencies import flag_changed
from aura.daemon.workflows.inbox import InboxSection, signature
from aura.daemon.workflows.proposing import cleaned, dated, key_of, required
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.memory import (
    Confirmed,
    ConfirmMemories,
    Flag,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
    MemoryView,
)
from aura.schema.review import Awaiting, Review, Reviewed

RIVALS_SHOWN_MAX = 5

_IS_FLAGGED = "status = 'current' AND watches_files AND flag_seq IS NOT NULL"


async def _count(call: Call) -> dict[str, int]:
    def count(view: View) -> dict[str, int]:
        stored = Stored(view.db)
        return {"memory": stored.count(IS_OPEN), "changed": stored.count(_IS_FLAGGED)}

    return await call.read(count)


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


def _add_diff(call: Call, item: Awaiting, files: tuple[str, ...], flag: Flag) -> None:
    """Show the change up to HEAD, or up to the marking commit if HEAD is on another branch."""
    for commit in filter(None, (repository.head_commit(call.folder), flag.commit)):
        if diff := repository.diff(call.folder, flag.since_commit, commit, files):
            item.details["diff"], item.version = diff, f"{item.version}@{commit}"
            return


def _as_shown(version: str | None, head: str | None) -> tuple[str | None, str | None]:
    """Return the version and the commit that the person saw, and so vouches for."""
    if shown := re.fullmatch(r"(.*)@([0-9a-f]{40,64})", version or ""):
        return shown[1], shown[2]
    return version, head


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
        evidence=evidence.shown(view, facts.sources),
    )
    if flag := shown.flag:
        item.kind, item.actions = "changed", ("confirm", "edit", "retire")
        item.details["changed"] = "\n".join(flag.files)
        if flag.files == shown.files:
            del item.details["files"]
        if call.is_person:  # The files' text is not in the ledger, and is not the agents' to see.
            _add_diff(call, item, shown.files, flag)
        return item
    if current := stored.current(memory.subject):
        item.replaces = related(view.get(current.id))
    rivals = stored.where(f"subject = ? AND id != ? AND +{IS_OPEN}", memory.subject, memory.id)
    item.rivals = [related(view.get(rival.id)) for rival in rivals[:RIVALS_SHOWN_MAX]]
    alike = (each for each in map(stored.get, facts.resembles) if each)
    item.resembles = [related(view.get(m.id)) for m in alike if m.status in (*OPEN, "current")]
    return item


async def _load(call: Call, limit: int) -> list[Awaiting]:
    await flag_changed(call)

    def load(view: View) -> list[Awaiting]:
        waiting = Stored(view.db).where(f"{IS_OPEN} OR {_IS_FLAGGED}")
        first_seen = {memory.subject: memory.seq for memory in reversed(waiting)}
        # Rivals stand together. What was put off, or is signed already, comes last.
        waiting.sort(
            key=lambda m: (m.status == "deferred", m.status == "current", first_seen[m.subject])
        )
        pairs = zip(waiting, queries.described(view, waiting[:limit]), strict=False)
        return [_awaiting(call, view, *pair) for pair in pairs]

    return await call.read(load)


def _named(view: View, request: Review) -> Memory | None:
    stored = Stored(view.db)
    if id := as_event_id(request.id):
        return stored.get(id)
    same_key = stored.named("key = ?", digest(request.id))
    waiting = [memory for memory in same_key if memory.status in OPEN]
    signed = [memory for memory in same_key if memory.status == "current"]
    found = signed if request.action in ("retire", "confirm") else waiting or signed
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
    head = await asyncio.to_thread(repository.head_commit, call.folder) if vouches else None
    version, commit = _as_shown(request.version, head)

    def decide(batch: Batch) -> Reviewed:
        memory = deciders.reviewable(batch, named.id, action, version)
        id = memory.id
        if action == "edit":
            facts, text = _edited(batch.view.get(memory.id), request)
            id = deciders.edit(batch, memory, facts, text, signed, commit).id
        else:
            batch.append(MemoryReviewed(memory.id, action, commit=commit), signed)
        return Reviewed(status=deciders.REVIEWED_AS[action], id=id)

    return await call.write(decide, repeated=_repeated)


async def confirm_memories(call: Call, request: ConfirmMemories) -> Confirmed:
    head = await asyncio.to_thread(repository.head_commit, call.folder)
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> Confirmed:
        for id, shown in request.versions.items():
            version, commit = _as_shown(shown, head)
            memory = deciders.reviewable(batch, id, "confirm", version)
            batch.append(MemoryReviewed(memory.id, "confirm", commit=commit), replace(signed))
        return Confirmed(confirmed=len(request.versions))

    return await call.write(decide, repeated=lambda _: Confirmed(confirmed=len(request.versions)))


HANDLERS: Handlers = {ConfirmMemories: confirm_memories}
INBOX_SECTION = InboxSection(10, _count, _load, _review)
