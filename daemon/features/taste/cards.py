"""Cards, with which a person groups tastes under a title and reviews them together."""

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.memory.wording import required
from aura.daemon.features.taste import queries, rules
from aura.daemon.features.taste.handlers import both_scopes
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.review import Reviewed
from aura.schema.taste import (
    CardCreate,
    CardEdit,
    CardQueue,
    Cards,
    CardSplit,
    CardText,
)


def _repeated(first: Event) -> Reviewed:
    return Reviewed(status="unchanged", id=first.id)


async def card_create(call: Call, request: CardCreate) -> Reviewed:
    scopes = {await call.scope_of(id) for id in request.tastes}
    if len(scopes) > 1:
        raise Refused("bad_card", "A card's tastes must all be this project's, or all your own.")
    named = (required(request.title, "title"), required(request.attitude, "attitude"))
    text = CardText(*named, request.tensions, request.influence, request.image)

    def decide(batch: Batch) -> Reviewed:
        (card,) = rules.make_card([queries.worded(batch.view, id) for id in request.tastes], text)
        return Reviewed(status="candidate", id=batch.append(*card).id)

    return await call.write(decide, next(iter(scopes), "workspace"), repeated=_repeated)


async def card_edit(call: Call, request: CardEdit) -> Reviewed:
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> Reviewed:
        card, named = queries.worded(batch.view, request.id), as_event_id(request.id) or ""
        events = rules.edit_card(card, request, named, signed, batch.next_id)
        return Reviewed(status=card.item.status, id=[batch.append(*e) for e in events][-1].id)

    return await call.write(decide, await call.scope_of(request.id), repeated=_repeated)


async def card_split(call: Call, request: CardSplit) -> Cards:
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> list[str]:
        card, named = queries.worded(batch.view, request.id), as_event_id(request.id) or ""
        parts = [[queries.worded(batch.view, id) for id in part.tastes] for part in request.parts]
        events = rules.split_card(card, parts, request, named, signed)
        return [batch.append(*event).id for event in events][1:]

    made = await call.write(decide, await call.scope_of(request.id), repeated=lambda _: [])
    return Cards(
        cards=[card for card in await both_scopes(call, "kind = 'card'") if card.id in made]
    )


async def card_queue(call: Call, request: CardQueue) -> Cards:
    cards = await both_scopes(call, "kind = 'card' AND status IN ('candidate', 'active')")
    cards.sort(key=lambda card: (1, card.confirmed) if card.status == "active" else (0, card.item))
    return Cards(cards=cards[: request.limit])


HANDLERS: Handlers = {
    CardCreate: card_create,
    CardEdit: card_edit,
    CardSplit: card_split,
    CardQueue: card_queue,
}
