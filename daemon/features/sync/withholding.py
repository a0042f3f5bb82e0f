"""Keeps from agents what a machine signed before the person withdrew their trust in it."""

from collections.abc import Container, Iterator
from itertools import chain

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


def _only_from(view: View, trusted: Container[str]) -> Iterator[str]:
    """Yield the events whose text no machine among `trusted` has signed."""
    every = [(e, queries.version_of(e)) for e in queries.records(view, "topic IS NOT NULL")]
    theirs = [(event, facts) for event, facts in every if machine_of(facts.id) not in trusted]
    ours = [(event, facts) for event, facts in every if machine_of(facts.id) in trusted]
    wordings = {facts.wording for _, facts in theirs} - {facts.wording for _, facts in ours}
    yield from filter(None, wordings)
    yield from (id for event, facts in theirs for id in (event.id, facts.signature) if id)
    # One arrival can cause several reviews, and each has its signer's name.
    names = {_signer(event) for event, _ in theirs} - {_signer(event) for event, _ in ours}
    arrived = view.every("e.actor = 'aura' AND e.actor != 'host'")
    yield from (event.id for event in arrived if _signer(event) and _signer(event) in names)
    machines = {machine_of(facts.id) for _, facts in theirs}
    for event in view.select("e.type = ?", [TrustChanged.event_type], limit=-1):
        if getattr(event.facts, "machine", "") in machines:
            yield event.id


def _is_entry(event: Event) -> bool:
    return isinstance(event.facts, EntryCaptured)


def set_withheld(batch: Batch, ids: set[str]) -> None:
    if ids != batch.view.withheld:
        batch.append(BodiesWithheld(tuple(sorted(ids))))


def withhold(batch: Batch, trusted: Container[str]) -> None:
    """Withhold what only others have signed. Its repeats stay as they were; see `with_repeats`."""
    view = batch.view
    machines = view.db.execute("SELECT DISTINCT machine FROM sync_records").fetchall()
    if all(id in trusted for (id,) in machines):
        return set_withheld(batch, set())
    repeats = (id for id, event in view.by_id(view.withheld).items() if _is_entry(event))
    set_withheld(batch, {*_only_from(view, trusted), *repeats})


def with_repeats(view: View) -> set[str]:
    """Return what is withheld, with the entries of conversations that repeated it since it came.

    This searches for each wording, and so must not run on the writer's thread.
    """
    own = [event for event in view.by_id(view.withheld).values() if not _is_entry(event)]
    newest = view.select("e.type = ?", [EntryCaptured.event_type], limit=1, newest_first=True)
    found = {event.id for event in own}
    for wording in (e for e in own if newest and e.seq < newest[0].seq and queries.words_of(e)):
        copies = chain(*copies_of(view, [wording], newest[0].seq))
        found.update(each.id for each in copies if _is_entry(each) and each.seq > wording.seq)
    return found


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
