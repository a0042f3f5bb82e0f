"""Cards, with which a person groups tastes under a title and reviews them together."""

from collections.abc import Iterable

from msgspec.structs import replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.memory.proposals import required
from aura.daemon.features.taste import queries, rules
from aura.daemon.features.taste.handlers import both_scopes
from aura.daemon.features.taste.rules import Item
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.review import Reviewed
from aura.schema.taste import (
    CardCreate,
    CardEdit,
    CardProposed,
    CardQueue,
    Cards,
    CardSplit,
    CardText,
    TasteAction,
    TasteProposed,
    TasteReviewed,
)


def _grouping(view: View, tastes: Iterable[Item], item: str | None = None) -> CardProposed:
    tastes = list(tastes)
    wordings = [view.get(taste.wording).facts for taste in tastes]
    tracks = {facts.track for facts in wordings if isinstance(facts, TasteProposed)}
    if not tastes or len({*tastes}) < len(tastes) or any(each.kind == "card" for each in tastes):
        raise Refused(
            "bad_card", "A card groups one or more different tastes. See `aura taste list`."
        )
    return CardProposed(
        tracks.pop() if len(tracks) == 1 else "mixed", tuple(t.head for t in tastes), item
    )


def _card(view: View, item: Item) -> tuple[list[Item], CardText]:
    event = view.get(item.wording)
    assert isinstance(event.facts, CardProposed)
    text = replace(event.body_as(CardText) or CardText("", ""), request=None)
    return [queries.item_named(view, id) for id in event.facts.tastes], text


def _open_card(batch: Batch, id: str, action: TasteAction) -> Item:
    item = queries.item_named(batch.view, id)
    if item.kind != "card":
        raise Refused("bad_card", f"{id} is a taste and not a card. See `aura taste list`.")
    rules.check(item, as_event_id(id) or "", action)
    return item


def recarded(batch: Batch, item: Item, request: CardEdit) -> str:
    """Append a card's new wording, over the newest versions of its tastes, and return its id."""
    tastes, text = _card(batch.view, item)
    for name in ("title", "attitude", "tensions", "influence", "image"):
        if (value := getattr(request, name)) is not None:
            setattr(text, name, required(value, name) if name in ("title", "attitude") else value)
    living = [taste for taste in tastes if taste.status != "retired"]
    return batch.append(_grouping(batch.view, living or tastes, item.id), text).id


def _repeated(first: Event) -> Reviewed:
    return Reviewed(status="unchanged", id=first.id)


async def card_create(call: Call, request: CardCreate) -> Reviewed:
    scopes = {await call.scope_of(id) for id in request.tastes}
    if len(scopes) > 1:
        raise Refused("bad_card", "A card's tastes must all be this project's, or all your own.")
    named = (required(request.title, "title"), required(request.attitude, "attitude"))
    text = CardText(*named, request.tensions, request.influence, request.image)

    def decide(batch: Batch) -> Reviewed:
        facts = _grouping(batch.view, (queries.item_named(batch.view, id) for id in request.tastes))
        return Reviewed(status="candidate", id=batch.append(facts, text).id)

    return await call.write(decide, next(iter(scopes), "workspace"), repeated=_repeated)


async def card_edit(call: Call, request: CardEdit) -> Reviewed:
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> Reviewed:
        item = _open_card(batch, request.id, "edit")
        review = TasteReviewed(item.id, "edit", recarded(batch, item, request))
        return Reviewed(status=item.status, id=batch.append(review, signed).id)

    return await call.write(decide, await call.scope_of(request.id), repeated=_repeated)


async def card_split(call: Call, request: CardSplit) -> Cards:
    signed = signature(call, request.signer)

    def decide(batch: Batch) -> list[str]:
        view, item = batch.view, _open_card(batch, request.id, "split")
        tastes, text = _card(view, item)
        parts = [[queries.item_named(view, id) for id in part.tastes] for part in request.parts]
        shared_out = sorted(taste.id for part in parts for taste in part)
        if len(parts) < 2 or shared_out != sorted(taste.id for taste in tastes):
            raise Refused(
                "bad_split",
                "Give two or more parts, with each of the card's tastes in exactly one.",
            )
        batch.append(TasteReviewed(item.id, "split"), signed)
        return [
            batch.append(
                _grouping(view, grouped),
                CardText(required(part.title, "title"), part.attitude.strip() or text.attitude),
            ).id
            for part, grouped in zip(request.parts, parts, strict=True)
        ]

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
