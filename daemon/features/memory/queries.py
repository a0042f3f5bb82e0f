"""Reads memories and their text, now or in the past. Other features read memory through this."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from aura.daemon.features.memory.lifecycle import OPEN, Memory, Replay, evolve
from aura.daemon.features.memory.rules import Key, Worded, version_of
from aura.daemon.features.memory.tables import IS_DATED, TABLES, BranchName, Stored, on_branch
from aura.daemon.features.memory.wording import (
    digest,
)
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.events import Event
from aura.schema.memory import (
    NOTES,
    ChangedFiles,
    Flag,
    Layer,
    MemoryFlagged,
    MemoryProposed,
    MemoryReviewed,
    MemoryStatus,
    MemoryText,
    MemoryView,
)
from aura.schema.review import Related, Signature, Signed, signed
from aura.schema.times import iso, now_ms, parse_time

MANY = 2**31

IS_OPEN = "status IN ('pending', 'deferred')"


class Moment(NamedTuple):
    """A point in a ledger's past, or with no `seq` the present."""

    ms: int
    seq: int | None = None


def moment(view: View, as_of: str | None) -> Moment:
    if not as_of:
        return Moment(now_ms())
    if as_event_id(as_of):
        event = view.get(as_of)
        return Moment(event.occurred_ms if event.actor != "host" else event.recorded_ms, event.seq)
    return Moment(parse_time(as_of, end_of_day=True), view.last_seq())


def memories_at(view: View, at: Moment) -> list[Memory]:
    """Replay every memory up to a moment in the past."""
    names = [facts.event_type for facts in TABLES[0].follows or ()]
    where = f"e.type IN ({','.join('?' * len(names))}) AND e.seq <= ? AND e.occurred_ms <= ?"
    replay = Replay()
    for page in view.pages(where, [*names, at.seq, at.ms]):
        for event in page:
            evolve(replay, event)
    return list(replay.all.values())


def of_other_branches(view: View, names: Sequence[BranchName]) -> list[str]:
    own, values = on_branch(names)
    sql = f"SELECT id FROM memory_names WHERE (branch < ? OR branch > ?) AND NOT {own}"
    return [id for (id,) in view.db.execute(sql, [digest(""), digest(""), *values])]


def in_force(
    view: View,
    at: Moment,
    layer: Layer | None = None,
    *,
    offset: int = 0,
    limit: int | None = None,
) -> tuple[list[Memory], int]:
    """Return a page of the memories that hold at a moment, newest first, and their total."""
    if at.seq is not None:
        past = [m for m in memories_at(view, at) if m.holds_at(at.ms) and layer in (None, m.layer)]
        past.sort(key=lambda memory: -(memory.signed_seq or 0))
        return past[offset:][:limit], len(past)
    stored = Stored(view.db)
    left_out = list(outside_their_dates(view, at.ms))
    where = "status = 'current' AND layer IN (?, ?) AND id NOT IN (SELECT value FROM json_each(?))"
    values = (layer or "high", layer or "mid", json.dumps(left_out))
    order = f"signed_seq DESC LIMIT {min(limit or MANY, MANY)} OFFSET {min(offset, MANY)}"
    return stored.where(where, *values, order=order), stored.count(where, *values)


def outside_their_dates(view: View, ms: int | None = None) -> set[str]:
    """Return the signed memories that have ended, or have not begun."""
    dated = Stored(view.db).where(f"status = 'current' AND {IS_DATED}")
    return {memory.id for memory in dated if not memory.holds_at(ms or now_ms())}


def depending_on_files(view: View) -> list[Memory]:
    """Return the memories in force that name files, the last signed first."""
    found = Stored(view.db).where("status = 'current' AND watches_files", order="signed_seq DESC")
    return [memory for memory in found if memory.holds_at(now_ms())]


def signed_ids(view: View) -> list[str]:
    """Return the ids of all signed memories, the last signed first."""
    sql = "SELECT id FROM memories WHERE status = 'current' ORDER BY signed_seq DESC"
    return [id for (id,) in view.db.execute(sql)]


def waiting_ids(view: View) -> list[str]:
    return [id for (id,) in view.db.execute(f"SELECT id FROM memories WHERE {IS_OPEN}")]


def pinned_ids(view: View) -> set[str]:
    return {memory.id for memory in Stored(view.db).where("status = 'current' AND pinned")}


def in_force_since(view: View, seq: int, ms: int) -> set[str]:
    """Return the memories that were signed or brought back after an event, or began since."""
    stored = Stored(view.db)
    found = stored.where("status = 'current' AND layer IN ('high', 'mid') AND signed_seq > ?", seq)
    found += stored.where(f"status = 'current' AND {IS_DATED} AND valid_from_ms > ?", ms)
    undoings = "e.type = ? AND e.seq > ? AND json_extract(e.facts, '$.action') = 'undo'"
    for event in view.select(undoings, (MemoryReviewed.event_type, seq)):
        if isinstance(event.facts, MemoryReviewed) and (undone := stored.get(event.facts.memory)):
            subjects = (undone.subject, undone.edits)
            same = "subject IN (?, (SELECT subject FROM memories WHERE id = ?))"
            found += stored.where(f"{same} AND +status = 'current'", *subjects)
    return {memory.id for memory in found}


def among(view: View, ids: Sequence[str]) -> list[Memory]:
    """Return those of these events that are memories, in the same order."""
    found = Stored(view.db).where("id IN (SELECT value FROM json_each(?))", json.dumps(ids))
    by_id = {memory.id: memory for memory in found}
    return [by_id[id] for id in ids if id in by_id]


def statuses(view: View, ids: Sequence[str]) -> dict[str, MemoryStatus]:
    """Return the status of those of these events that are memories. An expired one is retired."""
    found, now = among(view, ids), now_ms()
    return {
        m.id: "retired" if m.status == "current" and not m.holds_at(now) else m.status
        for m in found
    }


def proposal(event: Event) -> MemoryProposed:
    assert isinstance(event.facts, MemoryProposed)
    return event.facts


def text_of(event: Event) -> MemoryText:
    return event.body_as(MemoryText) or MemoryText("", "")


def get(view: View, id: str) -> Memory | None:
    return Stored(view.db).get(id)


def current(view: View, subject: str | None) -> Memory | None:
    return Stored(view.db).current(subject or "")


def of_subject(view: View, subject: str | None) -> list[Memory]:
    return Stored(view.db).where("subject = ?", subject)


def all_signed(view: View) -> list[Memory]:
    return Stored(view.db).where("status = 'current'")


def count_waiting(view: View) -> int:
    return Stored(view.db).count(IS_OPEN)


def left_their_file(view: View) -> list[Memory]:
    """Return the signed memories whose imported rule was removed, until they are reviewed."""
    return Stored(view.db).where("status = 'current' AND removal = 'asked'")


def key_digests(view: View) -> set[str]:
    return {key for (key,) in view.db.execute("SELECT key FROM memory_names")}


def text_digests(view: View, *, rejected: bool = False) -> set[str]:
    """Return the digests of the texts that were proposed and not withdrawn, or were rejected."""
    status = "= 'rejected'" if rejected else "!= 'withdrawn'"
    sql = f"SELECT text FROM memory_names JOIN memories USING (id) WHERE status {status}"
    return {text for (text,) in view.db.execute(sql)}


def worded(view: View, memories: Sequence[Memory]) -> list[Worded]:
    events = view.by_seq(memory.seq for memory in memories)
    pairs = ((memory, events[memory.seq]) for memory in memories)
    return [Worded(memory, proposal(e), text_of(e), e.occurred_ms) for memory, e in pairs]


def with_key(view: View, key: str) -> list[Worded]:
    return worded(view, Stored(view.db).named("key = ?", digest(key)))


def rejections(view: View, text: str) -> list[tuple[Worded, Signed]]:
    same = [m for m in Stored(view.db).named("text = ?", digest(text)) if m.status == "rejected"]
    return [(each, reviews_of(view, each.memory.id)[-1]) for each in worded(view, same)]


def key_state(view: View, subject: str | None) -> Key:
    where = f"subject = ? AND (status = 'current' OR {IS_OPEN})"
    live = worded(view, Stored(view.db).where(where, subject))
    signed = next((each for each in live if each.memory.status == "current"), None)
    return Key(subject, signed, [each for each in live if each.memory.status in OPEN])


def key_named(view: View, layer: Layer, text: MemoryText, names: Sequence[BranchName] = ()) -> Key:
    """Return what a text's key holds. Without the branch's `names`, any of its name will do."""
    own, values = on_branch(names if names and text.branch else [BranchName(text.branch)])
    same = Stored(view.db).named(f"key = ? AND {own}", digest(text.key), *values)[::-1]
    return key_state(view, next((each.subject for each in same if each.layer == layer), None))


def related(event: Event) -> Related:
    text = text_of(event)
    return Related(event.id, text.key, text.text)


def _own_reason(view: View, memory: Memory, text: MemoryText) -> str:
    """Leave out the proposer's reason, which the first release copied into a person's edit."""
    if not (memory.edits and text.reason):
        return text.reason
    edited = view.get(memory.edits).body_as(MemoryText)
    return text.reason if edited and edited.reason != text.reason else ""


def described(view: View, memories: Sequence[Memory]) -> list[MemoryView]:
    wanted = (seq for m in memories for seq in (m.seq, m.signed_seq, m.flag_seq) if seq)
    events, stored = view.by_seq(wanted), Stored(view.db)
    found = []
    for memory in memories:
        event, signing = events[memory.seq], events.get(memory.signed_seq or 0)
        text, flagging = text_of(event), events.get(memory.flag_seq or 0)
        current = memory if memory.status == "current" else stored.current(memory.subject)
        found.append(
            MemoryView(
                id=memory.id,
                layer=memory.layer,
                status=memory.status,
                key=text.key,
                text=text.text,
                reason=_own_reason(view, memory, text),
                branch=text.branch,
                files=text.files,
                sources=event.facts.cited(),
                proposer=proposal(event).author or event.actor,
                proposed=iso(event.occurred_ms),
                version=version_of(memory, current),
                signer=(signing.body_as(Signature) or Signature()).signer if signing else None,
                signed=iso(signing.occurred_ms) if signing else None,
                valid_from=None if memory.valid_from_ms is None else iso(memory.valid_from_ms),
                valid_to=None if memory.valid_to_ms is None else iso(memory.valid_to_ms),
                flag=_flag(flagging) if flagging else None,
                pinned=memory.has_pin,
                erased=event.body is None,
                **{name: getattr(text, name) for name in NOTES},
            )
        )
    return found


def _flag(event: Event) -> Flag:
    assert isinstance(event.facts, MemoryFlagged)
    changed = event.body_as(ChangedFiles) or ChangedFiles(())
    return Flag(changed.files, event.facts.commit, event.facts.since_commit)


def reviews_of(view: View, id: str, at: Moment | None = None) -> list[Signed]:
    where = "e.seq IN (SELECT seq FROM memory_reviews WHERE memory = ?)"
    return [
        signed(event, event.facts.action)
        for event in view.select(where, [id])
        if isinstance(event.facts, MemoryReviewed)
        and not (at and at.seq and (event.seq > at.seq or event.occurred_ms > at.ms))
    ]


def subjects_named(view: View, key_or_id: str) -> list[str]:
    stored = Stored(view.db)
    memory = stored.get(as_event_id(key_or_id) or "")
    found = [memory] if memory else stored.named("key = ?", digest(key_or_id))
    return list(dict.fromkeys(each.subject for each in found))
