"""From a request to a memory's wording, and from there to a candidate or a signed memory."""

import asyncio

from msgspec.structs import replace

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.evidence.citations import cite, require_sources
from aura.daemon.features.memory import branches, deciders, dependencies
from aura.daemon.features.memory.queries import resembling
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import conversation_of
from aura.schema.fences import visible
from aura.schema.memory import (
    MemoryFields,
    MemoryProposed,
    MemoryText,
    Remember,
    Remembered,
    WriteMemory,
)
from aura.schema.review import Related
from aura.schema.times import parse_time


def cleaned(text: str) -> str:
    return visible(text.replace("\r\n", "\n").strip().removeprefix("\ufeff"))


def required(text: str, what: str) -> str:
    if not text.strip():
        raise Refused("empty_text", f"The {what} is empty. Give one.")
    return cleaned(text)


def key_of(text: str) -> str:
    return " ".join(required(text, "key").split())


def dated(facts: MemoryProposed, valid_from: str | None, valid_to: str | None) -> MemoryProposed:
    """Set the dates that are given. An empty one clears the date."""
    starts, ends = facts.valid_from_ms, facts.valid_to_ms
    if valid_from is not None:
        starts = parse_time(valid_from) if valid_from else None
    if valid_to is not None:
        ends = parse_time(valid_to, end_of_day=True) if valid_to else None
    if starts is not None and ends is not None and ends < starts:
        raise Refused("bad_time", "The memory would end before it starts. Check both dates.")
    return replace(facts, valid_from_ms=starts, valid_to_ms=ends)


def _wording(call: Call, request: MemoryFields, reason: str) -> tuple[MemoryProposed, MemoryText]:
    text = MemoryText(
        key_of(request.key),
        required(request.text, "text"),
        cleaned(reason),
        cleaned(request.next_step),
        repository.relative_paths(call.folder, request.files) if request.files else (),
        repository.branch_of(call.folder) if request.layer == "mid" else "",
    )
    text.digests = dependencies.snapshot(call.folder, text.files)
    facts = MemoryProposed(request.layer, watches_files=bool(text.files))
    return dated(facts, request.valid_from, request.valid_to), text


def _advice(reply: Remembered, alike: list[Related]) -> str:
    notes = [reply.message]
    if reply.replaces:
        notes.append(f"It would replace memory {reply.replaces}.")
    if reply.rivals:
        notes.append(f"Other candidates for this key: {reply.rivals}.")
    if alike:
        keys = ", ".join(repr(each.title) for each in alike)
        notes.append(f"It resembles {keys}. If it is the same subject, propose it under that key.")
    return " ".join(notes)


async def remember(call: Call, request: Remember) -> Remembered:
    conversation = conversation_of(request.session)
    reason = required(request.reason, "reason")

    def prepare(view: View) -> tuple[MemoryProposed, MemoryText, list[Related]]:
        facts, text = _wording(call, request, reason)
        sources = require_sources(cite(view, request.source, conversation))
        alike = resembling(view, text.key, text.text, text.branch)
        resembles = tuple(each.id for each in alike)
        return (
            replace(facts, sources=sources, confidence=request.confidence, resembles=resembles),
            text,
            alike,
        )

    facts, text, alike = await call.read(prepare)
    names = await asyncio.to_thread(branches.names_of, call.folder) if text.branch else []
    reply = await call.write(
        lambda batch: deciders.propose(batch, facts, text, conversation, names),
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
        event = deciders.write(batch, facts, text, signed, commit, names, request.replaces)
        return Remembered(status="signed", id=event.id)

    return await call.write(decide, repeated=lambda first: Remembered(status="signed", id=first.id))


HANDLERS: Handlers = {Remember: remember, WriteMemory: write_memory}
