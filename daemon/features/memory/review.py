"""Memory's part of the inbox, and the person's reviews of it."""

import asyncio
import json
import re

from msgspec.structs import replace

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import InboxSection, signature
from aura.daemon.features.evidence import citations
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory import dependencies, pins, queries, rules, together
from aura.daemon.features.memory.lifecycle import OPEN, Memory
from aura.daemon.features.memory.nearest import NEAREST_MAX, Neighbours
from aura.daemon.features.memory.queries import IS_OPEN, proposal, related
from aura.daemon.features.memory.tables import Stored
from aura.daemon.features.memory.wording import digest, key_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.memory import (
    Confirmed,
    ConfirmMemories,
    MemoryAction,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
    MemoryView,
    notes_of,
)
from aura.schema.review import Awaiting, Related, Review, Reviewed
from aura.schema.times import now_ms

RIVALS_SHOWN_MAX = 5
# In a candidate's version, this is followed by the ends of the ids of the nearest that were shown.
_NEAR = "~"
REVIEWED_AS: dict[MemoryAction, str] = {
    "accept": "accepted",
    "reject": "rejected",
    "defer": "deferred",
    "edit": "edited",
    "retire": "retired",
    "confirm": "confirmed",
    "pin": "pinned",
    "unpin": "unpinned",
    "undo": "undone",
}


async def _count(call: Call) -> dict[str, int]:
    return {"memory": await call.read(queries.count_waiting)}


async def _count_changed(call: Call) -> dict[str, int]:
    return {"changed": len(await call.read(lambda view: dependencies.marked(view, call.folder)))}


def _details(shown: MemoryView, facts: MemoryProposed) -> dict[str, str]:
    details = {
        "layer": shown.layer,
        **notes_of(shown),
        "pin": "asked for" if shown.pinned and shown.status in OPEN else None,
        "branch": shown.branch,
        "files": "\n".join(shown.files),
        "valid_from": shown.valid_from,
        "valid_to": shown.valid_to,
        "confidence": None if facts.confidence is None else f"{facts.confidence:.0%}",
    }
    return {name: value for name, value in details.items() if value}


def _as_shown(version: str | None) -> tuple[str | None, tuple[str, ...]]:
    """Split a version into the memory's own, and the digests of its files as they were shown."""
    version = version and version.partition(_NEAR)[0]
    if shown := re.fullmatch(r"(.*)@([0-9a-z,]+)", version or ""):
        return shown[1], tuple(shown[2].split(","))
    return version, ()


def _vouched(call: Call, view: View, id: str, version: str | None) -> tuple[str, ...]:
    """Return the digests that a person vouches for: those shown, or else the present ones."""
    event, (_, shown) = view.find(id), _as_shown(version)
    files = event.body.files if event and isinstance(event.body, MemoryText) else ()
    return shown if len(shown) == len(files) else dependencies.snapshot(call.folder, files)


def _awaiting(
    call: Call,
    view: View,
    memory: Memory,
    shown: MemoryView,
    near: Neighbours,
    similar: dict[str, dict[str, float]],
) -> Awaiting:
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
    item.resembles = near.nearest(queries.text_of(view.get(memory.id)), similar.get(memory.id, {}))
    item.version += _NEAR + "-".join(sorted(each.id[-8:] for each in item.resembles))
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
        if not waiting:
            return []
        near, names = Neighbours(view, call.root), dict[str, str]()
        similar = near.like_each(Meanings(call.library, view), [m.id for m in waiting[:limit]])
        items = [
            _awaiting(call, view, m, s, near, similar)
            for m, s in pairs
            if s.flag or m.status in OPEN
        ]
        for item in (item for item in items if item.kind == "memory"):
            item.batch = together.batch_of(view, proposal(view.get(item.id)), names)
        return items

    return await call.read(load)


def _signed_beside(call: Call, view: View, versions: dict[str, str | None]) -> list[Related]:
    """Return the signed memories nearest to candidates, and refuse if a version lacks one."""
    # By words alone, or a model that loaded after the showing would make the version stale.
    near, found = Neighbours(view, call.root), []
    for each in queries.worded(view, queries.among(view, list(versions))):
        _, was_shown, shown = (versions[each.memory.id] or "").partition(_NEAR)
        signed = [other for other in near.nearest(each.text) if not other.waits]
        # An older one that a full list lacks was weighed, and lost to nearer ones. Refusing for
        # it would stop whoever signs a run of similar candidates faster than the page redraws.
        weighed_up_to = each.memory.id if len(shown.split("-")) >= NEAREST_MAX else ""
        unseen = [s for s in signed if s.id[-8:] not in shown and s.id > weighed_up_to]
        if was_shown and each.memory.status in OPEN and unseen:
            raise Refused(
                "stale_review",
                f"A memory near to {each.memory.id} was signed after you were shown it. Nothing "
                "was signed. Look at it again, then review.",
            )
        found += signed
    return found


def _named(view: View, request: Review) -> Memory | None:
    if id := as_event_id(request.id):
        return queries.get(view, id)
    return rules.meant_by_key(queries.with_key(view, request.id), request)


def _target(
    view: View, id: str, action: MemoryAction, version: str | None
) -> tuple[rules.Worded, str | None]:
    """Return the memory that a review is about, and the version that it must still have."""
    stored, (seen, _) = Stored(view.db), _as_shown(version)
    if not (memory := stored.get(id)):
        raise Refused("not_found", f"There is no memory {id} here. See `aura state`.")
    if action == "undo" and memory.status == "edited":  # Undo the edit, which is another memory.
        memory = next(iter(stored.where("edits = ? AND status = 'current'", id)), memory)
    if action == "undo" and as_event_id(seen or ""):  # It names the review that it takes back.
        reviews = queries.reviews_of(view, memory.id)
        before_pins = [each for each in reviews if each.action not in ("pin", "unpin")]
        latest = reviews[-1:] + ([] if pins.undoing(view, memory) else before_pins[-1:])
        seen = None if any(each.id == seen for each in latest) else seen
    return queries.worded(view, [memory])[0], seen


def _repeated(first: Event) -> Reviewed:
    if isinstance(first.facts, MemoryReviewed):
        return Reviewed(status=REVIEWED_AS[first.facts.action], id=first.facts.memory)
    return Reviewed(status=REVIEWED_AS["edit"], id=first.id)


async def _review_batch(call: Call, request: Review) -> Reviewed:
    ids, action = list(dict.fromkeys(request.members or ())), request.action
    if not ids:
        raise Refused("nothing_chosen", "No candidate is chosen. Choose at least one.")
    if (action != "accept" and action != "reject") or not all(map(request.versions.get, ids)):
        raise Refused("bad_request", "A batch takes accept or reject, and each member's version.")
    versions: dict[str, str | None] = {id: request.versions[id] for id in ids}
    if action == "accept":
        await call.read(lambda view: _signed_beside(call, view, versions))
    head = await asyncio.to_thread(repository.head_commit, call.folder)
    signed = signature(call, request.signer, request.reason)

    def reply(first: str) -> Reviewed:
        return Reviewed(status=REVIEWED_AS[action], id=first, count=len(ids))

    def decide(batch: Batch) -> Reviewed:
        first, subjects = batch.next_id, set[str]()
        for id, version in versions.items():
            target, seen = _target(batch.view, id, action, version)
            if action == "accept" and target.memory.subject in subjects:
                raise Refused(
                    "ambiguous_key",
                    f"Two of these have the key {target.text.key!r}. Nothing was signed. "
                    "Leave one of them out.",
                )
            subjects.add(target.memory.subject)
            commit = head if target.memory.watches_files and action == "accept" else None
            command = rules.Signing(signed, batch.now_ms, commit=commit, seen=seen)
            key = queries.key_state(batch.view, target.memory.subject)
            for event in rules.review(target, key, action, command):
                batch.append(*event)
        pins.refuse_overfull(batch)
        return reply(first)

    return await call.write(decide, repeated=lambda first: reply(first.id))


async def _undo_batch(call: Call, request: Review) -> Reviewed | None:
    first = await call.read(lambda view: view.find(as_event_id(request.id) or ""))
    if not (first and isinstance(first.facts, MemoryReviewed)):
        return None
    signed = signature(call, request.signer, request.reason)
    return await call.write(
        lambda batch: together.undo_all(batch, first, signed), repeated=_repeated
    )


async def _review(call: Call, request: Review) -> Reviewed | None:
    if request.members is not None:
        return await _review_batch(call, request)
    if not (named := await call.read(lambda view: _named(view, request))):
        is_undo = request.action == "undo" and as_event_id(request.id)
        return await _undo_batch(call, request) if is_undo else None
    action, signed = request.action, signature(call, request.signer, request.reason)
    if action == "pause" or action == "resume":
        raise Refused("bad_transition", f"Only taste can {action}. A memory can be retired.")
    vouches = named.watches_files and action in ("accept", "edit", "confirm")
    commit = await asyncio.to_thread(repository.head_commit, call.folder) if vouches else None
    # A candidate keeps the digests of its proposal, since its signer is shown no files.
    digests = (
        await call.read(lambda view: _vouched(call, view, named.id, request.version))
        if vouches and named.status == "current"
        else ()
    )
    beside = []
    if named.status in OPEN and action in ("accept", "edit"):
        beside = await call.read(lambda v: _signed_beside(call, v, {named.id: request.version}))

    def decide(batch: Batch) -> Reviewed:
        view, (target, seen) = batch.view, _target(batch.view, named.id, action, request.version)
        new_key = key = queries.key_state(view, target.memory.subject)
        if request.key and digest(name := key_of(request.key)) != digest(target.text.key):
            new_key = queries.key_named(view, named.layer, replace(target.text, key=name))
        command = rules.Signing(
            signed, batch.now_ms, batch.next_id, commit, digests, seen, request.replaces
        )
        if action == "edit":
            id, events = command.new_id, rules.edit(target, key, new_key, request, command)
        else:
            id, events = target.memory.id, rules.review(target, key, action, command)
        repin = pins.undoing(view, target.memory) if action == "undo" else None
        for event in [(repin, signed)] if repin else events:
            batch.append(*event)
        reply = Reviewed(status=REVIEWED_AS[repin.action if repin else action], id=id)
        if action == "accept" and request.replaces:
            other = request.replaces.strip().lower()
            reply.replaced = together.replace_other(batch, target, other, signed)
        elif action == "undo" and target.memory.status == "current" and not repin:
            together.bring_back(batch, target.memory, signed)
        pins.refuse_overfull(batch)
        reply.version = [
            event.id
            for event, _ in batch.events
            if isinstance(event.facts, MemoryReviewed) and event.facts.memory == target.memory.id
        ][-1]
        old = new_key.current
        if action in ("accept", "edit") and old and old.memory.id != target.memory.id:
            reply.replaced = reply.replaced or Related(old.memory.id, old.text.key, old.text.text)
        reply.resembles = [each for each in beside if each != reply.replaced]
        return reply

    return await call.write(decide, repeated=_repeated)


async def confirm_memories(call: Call, request: ConfirmMemories) -> Confirmed:
    head = await asyncio.to_thread(repository.head_commit, call.folder)
    signed = signature(call, request.signer)
    digests = await call.read(
        lambda view: {id: _vouched(call, view, id, shown) for id, shown in request.versions.items()}
    )

    def decide(batch: Batch) -> Confirmed:
        for id, shown in request.versions.items():
            target, seen = _target(batch.view, id, "confirm", shown)
            key = queries.key_state(batch.view, target.memory.subject)
            command = rules.Signing(
                signed, batch.now_ms, commit=head, digests=digests[id], seen=seen
            )
            for event in rules.review(target, key, "confirm", command):
                batch.append(*event)
        return Confirmed(confirmed=len(request.versions))

    return await call.write(decide, repeated=lambda _: Confirmed(confirmed=len(request.versions)))


HANDLERS: Handlers = {ConfirmMemories: confirm_memories}
INBOX_SECTION = InboxSection(10, _count, _load, _review, _count_changed)
