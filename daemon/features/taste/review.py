"""Taste's part of the inbox, and the person's reviews of tastes, cards and agents' requests."""

from functools import partial

from aura.daemon.core.call import Call
from aura.daemon.core.inbox import InboxSection, signature
from aura.daemon.features.taste import queries, rules
from aura.daemon.features.taste.handlers import LEDGER_OF, add_evidence, both_scopes
from aura.daemon.features.taste.lifecycle import reviewed
from aura.daemon.features.taste.tables import item_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.review import Action, Awaiting, Related, Review, Reviewed, Signature
from aura.schema.taste import (
    TasteRequested,
    TasteReviewed,
    TasteScope,
    TasteView,
)
from aura.schema.times import iso


async def _count(call: Call) -> dict[str, int]:
    found = [await call.read(queries.counts, ledger) for ledger in LEDGER_OF.values()]
    return {kind: sum(each.get(kind, 0) for each in found) for kind in ("taste", "card", "request")}


def _candidate(shown: TasteView) -> Awaiting:
    details = {
        "track": shown.track,
        "example": shown.example,
        "avoid": shown.avoid,
        "tensions": shown.tensions,
        "influence": shown.influence,
        "tastes": "\n".join(taste.text for taste in shown.tastes),
        "stale": "One of its tastes changed." if shown.stale else "",
    }
    return Awaiting(
        kind="taste" if shown.title is None else "card",
        id=shown.id,
        version=shown.id,
        title=shown.title or "",
        text=shown.attitude,
        actions=("accept", "edit", "reject"),
        time=shown.confirmed,
        proposer=shown.proposer,
        scope=LEDGER_OF[shown.scope],
        reason=shown.reason,
        details={name: value for name, value in details.items() if value},
        evidence=shown.evidence,
    )


def _requests(view: View, scope: TasteScope) -> list[Awaiting]:
    found = []
    for event in queries.open_requests(view):
        assert isinstance(asked := event.facts, TasteRequested)
        item = queries.item_named(view, asked.item)
        now = queries.text_of(view.get(item.wording))
        text = queries.text_of(view.get(asked.wording)) if asked.wording else now
        details = {"action": asked.action, "example": text.example, "avoid": text.avoid}
        found.append(
            Awaiting(
                kind="request",
                id=event.id,
                version=item.head,
                title="",
                text=text.attitude,
                actions=("accept", "reject"),
                time=iso(event.occurred_ms),
                proposer=event.actor,
                scope=LEDGER_OF[scope],
                reason=(event.body_as(Signature) or Signature()).reason,
                details={name: value for name, value in details.items() if value},
                replaces=Related(item.head, "", now.attitude) if asked.wording else None,
            )
        )
    return found


async def _load(call: Call, limit: int) -> list[Awaiting]:
    candidates = (await both_scopes(call, "status = 'candidate'"))[:limit]
    await add_evidence(call, candidates)
    found = list(map(_candidate, candidates))
    for scope, ledger in LEDGER_OF.items():
        found += await call.read(partial(_requests, scope=scope), ledger)
    return sorted(found, key=lambda item: item.time)


def _answer(batch: Batch, event: Event, action: Action, signed: Signature) -> Reviewed:
    assert isinstance(asked := event.facts, TasteRequested)
    is_open = event.id in (each.id for each in queries.open_requests(batch.view))
    item = queries.item_named(batch.view, asked.item)
    (answer,) = rules.answer(item, asked, is_open, event.id, action, signed)
    id = batch.append(*answer).id
    if action == "reject":
        return Reviewed(status="rejected", id=event.id)
    return Reviewed(status="accepted", id=id)


def _decide(batch: Batch, event: Event, request: Review, signed: Signature) -> Reviewed:
    target = queries.worded(batch.view, event.id)
    events = rules.review(target, request, event.id, signed, batch.next_id)
    version = [batch.append(*each) for each in events][-1]
    assert isinstance(version.facts, TasteReviewed)
    return Reviewed(status=reviewed(target.item, version, version.facts).status, id=version.id)


async def _review(call: Call, request: Review) -> Reviewed | None:
    def find(view: View) -> Event | None:
        event = view.find(request.id)
        is_ours = event and (isinstance(event.facts, TasteRequested) or item_of(view.db, event.id))
        return event if is_ours else None

    scope = await call.scope_of(request.id)
    if not (event := await call.read(find, scope)):
        return None
    signed = signature(call, request.signer, request.reason)

    def decide(batch: Batch) -> Reviewed:
        if isinstance(event.facts, TasteRequested):
            return _answer(batch, event, request.action, signed)
        return _decide(batch, event, request, signed)

    return await call.write(decide, scope, repeated=lambda e: Reviewed(status="unchanged", id=e.id))


INBOX_SECTION = InboxSection(20, _count, _load, _review)
