"""What is signed, now or in the past, and why."""

from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.evidence import citations
from aura.daemon.features.memory import dependencies, pins, queries
from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.memory.lineage import origin_of, restored_by_undo
from aura.daemon.features.memory.queries import Moment
from aura.daemon.features.memory.tables import Stored
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.memory import History, State, StateReply, Version, Why, WhyReply
from aura.schema.times import now_ms


async def state(call: Call, request: State) -> StateReply:
    def load(view: View) -> StateReply:
        at = queries.moment(view, request.as_of)
        offset, limit = (0, None) if request.key else (request.offset, request.limit)
        page, total = queries.in_force(view, at, request.layer, offset=offset, limit=limit)
        if request.key:
            subjects = queries.subjects_named(view, request.key)
            page = [memory for memory in page if memory.subject in subjects]
            total = len(page)
        if request.as_of:
            return StateReply(memories=queries.described(view, page), total=total)
        return StateReply(memories=dependencies.described(view, call.folder, page), total=total)

    return await call.read(load)


def history_of(
    view: View, memories: list[Memory], at: Moment | None = None, folder: Path | None = None
) -> History:
    """Describe the memories of one subject."""
    signed = sorted(memory.signed_seq for memory in memories if memory.signed_seq)
    is_past = at and at.seq is not None
    views = (
        queries.described(view, memories)
        if is_past or not folder
        else dependencies.described(view, folder, memories)
    )
    versions = [
        Version(
            shown,
            signed.index(memory.signed_seq) + 1 if memory.signed_seq else None,
            queries.reviews_of(view, memory.id, at),
            citations.shown(view, queries.proposal(view.get(memory.id)).sources),
            origin_of(view, memory),
            [] if at and at.seq else restored_by_undo(view, memory),
        )
        for memory, shown in zip(memories, views, strict=True)
    ]
    ms = at.ms if at else now_ms()
    for memory, version in zip(memories, versions, strict=True):
        if not is_past and (repin := pins.undoing(view, memory)):
            version.undo_would, version.restores = repin.action, []
        if memory.status == "current" and not memory.holds_at(ms):
            version.memory.status = "expired" if memory.has_ended(ms) else "upcoming"
    order = {memory.id: memory.signed_seq or memory.seq for memory in memories}
    versions.sort(key=lambda version: -order[version.memory.id])
    named = next((each.memory for each in versions if not each.memory.erased), versions[0].memory)
    return History(memories[0].subject, named.key, named.layer, named.branch, versions)


async def add_effects(call: Call, histories: list[History]) -> None:
    versions = {each.memory.id: each for history in histories for each in history.versions}
    for measure in call.library.app.all(lambda feature: feature.memory_effects) if versions else ():
        for effect in await measure(call):
            if effect.memory in versions:
                versions[effect.memory].effect = effect


async def why(call: Call, request: Why) -> WhyReply:
    request.key = await call.whole_id(request.key)

    def load(view: View) -> WhyReply:
        at = queries.moment(view, request.as_of)
        past = queries.memories_at(view, at) if at.seq is not None else None
        groups = [
            Stored(view.db).where("subject = ?", subject)
            if past is None
            else [memory for memory in past if memory.subject == subject]
            for subject in queries.subjects_named(view, request.key)
        ]
        if not any(groups):
            when = f" as of {request.as_of}" if request.as_of else ""
            raise Refused(
                "not_found", f"No memory has the key {request.key!r}{when}. See `aura state`."
            )
        return WhyReply(
            histories=[history_of(view, group, at, call.folder) for group in groups if group]
        )

    reply = await call.read(load)
    if not request.as_of:
        await add_effects(call, reply.histories)
    return reply


HANDLERS: Handlers = {State: state, Why: why}
