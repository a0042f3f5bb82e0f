"""Keeps from agents what a machine signed before the person withdrew their trust in it."""

from collections.abc import Container, Iterator

from aura.daemon.features.erasing.copies import copies_of
from aura.daemon.features.memory import lineage, pins, rules
from aura.daemon.features.memory import queries as memories
from aura.daemon.features.sync import queries
from aura.daemon.features.sync.rules import machine_of
from aura.daemon.features.taste import queries as tastes
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.ledger import BodiesWithheld
from aura.schema.memory import MemoryReviewed
from aura.schema.review import Review, Signature
from aura.schema.sessions import EntryCaptured
from aura.schema.sync import TrustChanged


def _signer(event: Event) -> str | None:
    return event.body.signer if isinstance(event.body, Signature) else None


def _with_repeats(view: View, wording: Event) -> Iterator[str]:
    """Yield a wording's id, and those of the entries of conversations that repeated it later."""
    yield wording.id
    for found in copies_of(view, [wording], view.last_seq()) if wording.body else ():
        yield from (
            e.id for e in found if isinstance(e.facts, EntryCaptured) and e.seq > wording.seq
        )


def _only_from(view: View, trusted: Container[str]) -> Iterator[str]:
    """Yield the events whose text no machine among `trusted` has signed."""
    every = [(e, queries.version_of(e)) for e in queries.records(view, "topic IS NOT NULL")]
    theirs = [(event, facts) for event, facts in every if machine_of(facts.id) not in trusted]
    ours = [(event, facts) for event, facts in every if machine_of(facts.id) in trusted]
    wordings = {facts.wording for _, facts in theirs} - {facts.wording for _, facts in ours}
    for wording in view.by_id(filter(None, wordings)).values():
        yield from _with_repeats(view, wording)
    yield from (id for event, facts in theirs for id in (event.id, facts.signature) if id)
    # One arrival can cause several reviews, and each has its signer's name.
    names = {_signer(event) for event, _ in theirs} - {_signer(event) for event, _ in ours}
    for page in view.pages("e.actor = 'aura' AND e.actor != 'host'") if names else ():
        yield from (event.id for event in page if _signer(event) and _signer(event) in names)
    machines = {machine_of(facts.id) for _, facts in theirs}
    for event in view.select("e.type = ?", [TrustChanged.event_type], limit=-1):
        if getattr(event.facts, "machine", "") in machines:
            yield event.id


def withhold(batch: Batch, trusted: Container[str]) -> None:
    view = batch.view
    machines = view.db.execute("SELECT DISTINCT machine FROM sync_records").fetchall()
    ids = set() if all(id in trusted for (id,) in machines) else set(_only_from(view, trusted))
    if ids != view.withheld:
        batch.append(BodiesWithheld(tuple(sorted(ids))))


def _brought_back(view: View, request: Review) -> list[str | None]:
    id = as_event_id(request.id) or ""
    if item := tastes.find(view, id):
        return [item.prior_wording]
    named = memories.get(view, id) or (
        None if id else rules.meant_by_key(memories.with_key(view, request.id), request)
    )
    if named and named.status == "edited":  # It stands for the edit.
        named = memories.current(view, named.subject)
    undone = [named] if named and not pins.undoing(view, named) else []
    if (first := view.find(id)) and isinstance(first.facts, MemoryReviewed):  # A whole batch.
        reviews = view.select("e.seq >= ? AND e.batch = ?", [first.seq, first.batch])
        undone = memories.among(view, [getattr(each.facts, "memory", "") for each in reviews])
    restored = (each.id for memory in undone for each in lineage.restored_by_undo(view, memory))
    return [*(memory.id for memory in undone), *restored]


def refuse_undo(view: View, request: Review) -> None:
    """Refuse an undo that would put in force what agents may not read."""
    if view.withheld and not view.withheld.isdisjoint(_brought_back(view, request)):
        raise Refused(
            "not_trusted",
            "That would bring back words from a machine that you no longer trust. Trust it "
            "again, or sign the words yourself.",
        )
