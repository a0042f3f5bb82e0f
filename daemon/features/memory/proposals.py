"""Handles requests to propose a memory, and to write and sign one in a single step."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.evidence.citations import cite, require_sources
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory import branches, dependencies, pins, queries, rules
from aura.daemon.features.memory.nearest import Neighbours
from aura.daemon.features.memory.tables import BranchName
from aura.daemon.features.memory.wording import cleaned, key_of, required
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import conversation_of
from aura.schema.memory import (
    NOTES,
    MemoryFields,
    MemoryProposed,
    MemoryText,
    Remember,
    Remembered,
    WriteMemory,
)
from aura.schema.review import Related


def _wording(call: Call, request: MemoryFields, reason: str) -> tuple[MemoryProposed, MemoryText]:
    text = MemoryText(
        key_of(request.key),
        required(request.text, "text"),
        cleaned(reason),
        files=repository.relative_paths(call.folder, request.files) if request.files else (),
        branch=repository.branch_of(call.folder) if request.layer == "mid" else "",
    )
    text = replace(text, **{name: cleaned(getattr(request, name)) for name in NOTES})
    text.digests = dependencies.snapshot(call.folder, text.files)
    facts = MemoryProposed(request.layer, watches_files=bool(text.files), pin=request.pin)
    return rules.dated(facts, request.valid_from, request.valid_to), text


def propose(
    batch: Batch,
    facts: MemoryProposed,
    text: MemoryText,
    conversation: str | None = None,
    names: Sequence[BranchName] = (),
) -> Remembered:
    """File a candidate. Proposals of one batch cannot see each other, so their keys must differ."""
    view, text, id = batch.view, batch.as_stored(text), batch.next_id
    key = queries.key_named(view, facts.layer, text, names)
    rejections, waiting = queries.rejections(view, text.text), queries.count_waiting(view)
    for event in rules.propose(
        key, facts, text, batch.now_ms, rejections, waiting + len(batch.events)
    ):
        batch.append(*event, conversation=conversation)
    if same := rules.duplicate(key, facts, text):
        if same.status == "current":
            return Remembered(status="unchanged", id=same.id, message="It is already signed.")
        message = "It already awaits a person's signature."
        return Remembered(status="already_pending", id=same.id, message=message)
    return Remembered(
        status="proposed",
        id=id,
        message="It becomes memory once a person signs it.",
        replaces=key.current.memory.id if key.current else None,
        rivals=len(key.candidates),
    )


def _resembling(call: Call, view: View, text: MemoryText) -> list[Related]:
    near = Neighbours(view, call.root)
    return near.nearest(text, near.like_text(Meanings(call.library, view), text))


def _advice(reply: Remembered, alike: list[Related]) -> str:
    notes = [reply.message]
    if reply.replaces:
        notes.append(f"It would replace memory {reply.replaces}.")
    if reply.rivals:
        notes.append(f"Other candidates for this key: {reply.rivals}.")
    if alike:
        notes.append("If one of these has the same subject, propose yours under that key:")
    return "\n".join([" ".join(notes), *(each.as_nearest() for each in alike)])


async def remember(call: Call, request: Remember) -> Remembered:
    conversation = conversation_of(request.session)
    reason = required(request.reason, "reason")

    def prepare(view: View) -> tuple[MemoryProposed, MemoryText, list[Related]]:
        facts, text = _wording(call, request, reason)
        sources = require_sources(cite(view, request.source, conversation))
        alike = _resembling(call, view, text)
        return replace(facts, sources=sources, confidence=request.confidence), text, alike

    facts, text, alike = await call.read(prepare)
    names = await asyncio.to_thread(branches.names_of, call.folder) if text.branch else []
    reply = await call.write(
        lambda batch: propose(batch, facts, text, conversation, names),
        repeated=lambda first: Remembered(status="proposed", id=first.id),
    )
    if reply.status == "proposed":
        reply.resembles, reply.message = alike, _advice(reply, alike)
    return reply


async def write_memory(call: Call, request: WriteMemory) -> Remembered:
    def prepare(view: View) -> tuple[MemoryProposed, MemoryText]:
        facts, text = _wording(call, request, request.reason)
        return replace(facts, sources=cite(view, request.source)), text

    facts, text = await call.read(prepare)
    commit = await asyncio.to_thread(repository.head_commit, call.folder) if text.files else None
    names = await asyncio.to_thread(branches.names_of, call.folder) if text.branch else []
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> Remembered:
        key = queries.key_named(batch.view, facts.layer, text, names)
        command = rules.Signing(
            signed, batch.now_ms, batch.next_id, commit, replaces=request.replaces
        )
        for event in rules.write(key, facts, text, command):
            batch.append(*event)
        pins.refuse_overfull(batch)
        return Remembered(status="signed", id=command.new_id)

    reply = await call.write(
        decide, repeated=lambda first: Remembered(status="signed", id=first.id)
    )
    reply.resembles = await call.read(lambda view: _resembling(call, view, text))
    reply.message = "\n".join(each.as_nearest() for each in reply.resembles)
    return reply


HANDLERS: Handlers = {Remember: remember, WriteMemory: write_memory}
