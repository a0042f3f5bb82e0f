"""How each review changes the status of a taste or a card."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aura.schema.events import Event
from aura.schema.taste import TasteAction, TasteReviewed, TasteStatus

Kind = Literal["taste", "card"]

NEXT_STATUS: dict[Kind, dict[TasteStatus, dict[TasteAction, TasteStatus]]] = {
    "taste": {
        "candidate": {"adopt": "active", "edit": "active", "retire": "retired"},
        "active": {"edit": "active", "pause": "paused", "retire": "retired"},
        "paused": {"edit": "active", "resume": "active", "retire": "retired"},
        "retired": {},
    },
    "card": {
        "candidate": {
            "adopt": "active",
            "edit": "candidate",
            "retire": "retired",
            "split": "retired",
        },
        "active": {
            "confirm": "active",
            "edit": "active",
            "pause": "paused",
            "retire": "retired",
            "split": "retired",
        },
        "paused": {"edit": "paused", "resume": "active", "retire": "retired", "split": "retired"},
        "retired": {},
    },
}


class Item(Struct, frozen=True, gc=False):
    id: str
    seq: int
    kind: Kind
    head: str  # The event that made its newest version.
    wording: str  # The event that holds its text.
    confirmed_ms: int
    status: TasteStatus = "candidate"
    # What an undo would bring back.
    prior_status: TasteStatus | None = None
    prior_wording: str | None = None


def reviewed(item: Item, event: Event, review: TasteReviewed) -> Item:
    if review.action == "undo":
        status, wording = item.prior_status or item.status, item.prior_wording or item.wording
        return replace(
            item,
            head=event.id,
            status=status,
            wording=wording,
            prior_status=None,
            prior_wording=None,
        )
    confirms = review.action in ("adopt", "edit", "resume", "confirm")
    status = NEXT_STATUS[item.kind][item.status].get(review.action, item.status)
    status = "active" if review.revives else status
    return replace(
        item,
        head=event.id,
        status=item.status if review.stays_paused else status,
        wording=review.wording or item.wording,
        confirmed_ms=event.occurred_ms if confirms else item.confirmed_ms,
        prior_status=None if review.action == "split" else item.status,
        prior_wording=item.wording,
    )


def erased(item: Item, id: str) -> Item:
    """Erasing its text retires an item, and erasing its earlier text rules out an undo."""
    status = "retired" if id == item.wording else item.status
    return replace(item, status=status, prior_status=None, prior_wording=None)
