"""Tastes and cards with their text and versions."""

from collections.abc import Sequence

from aura.daemon.features.taste.lifecycle import Item
from aura.daemon.features.taste.rules import Worded
from aura.daemon.features.taste.tables import item_of, items
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event, Facts
from aura.schema.review import Related, signed
from aura.schema.taste import (
    CardProposed,
    CardText,
    TasteProposed,
    TasteReviewed,
    TasteScope,
    TasteText,
    TasteView,
)
from aura.schema.times import iso

_COUNTS = """
    SELECT kind, count(*) FROM tastes WHERE status = 'candidate' GROUP BY kind
    UNION ALL SELECT 'request', count(*) FROM taste_requests"""


def find(view: View, id: str) -> Item | None:
    """Return the taste or card of which an event is a wording or a version."""
    return item_of(view.db, id)


def item_named(view: View, id: str) -> Item:
    if item := item_of(view.db, as_event_id(id) or ""):
        return item
    raise Refused("not_found", f"There is no taste or card {id[:80]!r}. See `aura taste list`.")


def worded(view: View, id: str) -> Worded:
    item = item_named(view, id)
    event = view.get(item.wording)
    if isinstance(facts := event.facts, CardProposed):
        tastes = [worded(view, taste) for taste in facts.tastes]
        return Worded(item, facts, event.body_as(CardText) or CardText("", ""), tastes)
    assert isinstance(facts, TasteProposed)
    return Worded(item, facts, text_of(event))


def living_tastes(view: View) -> list[Worded]:
    return [worded(view, t.id) for t in items(view.db, "kind = 'taste' AND status != 'retired'")]


def all_wordings(view: View) -> list[tuple[Facts, TasteText | None]]:
    events = view.every("e.type = ?", [TasteProposed.event_type])
    return [(event.facts, event.body_as(TasteText)) for event in events]


def counts(view: View) -> dict[str, int]:
    """Count the tastes, cards and requests that await the person."""
    return dict(view.db.execute(_COUNTS).fetchall())


def count_waiting(view: View) -> int:
    return sum(counts(view).values())


def statuses(view: View, ids: Sequence[str]) -> dict[str, str]:
    """Return the status of those of these events that word a taste or a card."""
    found: dict[str, str] = {}
    for id in ids:
        if not (item := item_of(view.db, id)):
            continue
        reviews = [e.facts for e in events_of(view, item) if isinstance(e.facts, TasteReviewed)]
        was_signed = any(
            id == (r.wording or r.item) for r in reviews if r.action in ("adopt", "edit")
        )
        found[id] = (
            item.status if id == item.wording else "superseded" if was_signed else "candidate"
        )
    return found


def open_requests(view: View) -> list[Event]:
    return view.select("e.seq IN (SELECT seq FROM taste_requests)")


def text_of(event: Event) -> TasteText:
    return event.body_as(TasteText) or TasteText("")


def events_of(view: View, item: Item) -> list[Event]:
    return view.select("e.seq IN (SELECT seq FROM taste_events WHERE item = ?)", [item.id])


def _shown_as(review: TasteReviewed) -> str:
    if review.request and review.action == "edit":
        return "accept"  # The words are the agent's, and the person only signed them.
    return "quoted" if review.quoted else review.action


def described(view: View, item: Item, scope: TasteScope) -> TasteView:
    events = events_of(view, item)
    wording = view.get(item.wording)
    assert isinstance(wording.facts, TasteProposed | CardProposed)
    shown = TasteView(
        id=item.head,
        item=item.id,
        wording=item.wording,
        scope=scope,
        track=wording.facts.track,
        status=item.status,
        attitude="",
        proposer=wording.actor,
        confirmed=iso(item.confirmed_ms),
        versions=[
            signed(event, _shown_as(event.facts))
            for event in events
            if isinstance(event.facts, TasteReviewed)
        ],
        erased=wording.body is None,
    )
    if item.prior_status and (prior := view.get(item.prior_wording or item.wording)):
        before = prior.body.attitude if isinstance(prior.body, TasteText | CardText) else ""
        shown.restores = Related(prior.id, item.prior_status, before)
    if isinstance(wording.facts, CardProposed):
        _fill_card(view, shown, wording.facts, wording.body_as(CardText) or CardText("", ""))
    else:
        text, shown.sources = text_of(wording), wording.facts.sources
        shown.attitude, shown.example = text.attitude, text.example
        shown.avoid, shown.reason = text.avoid, text.reason
    return shown


def _fill_card(view: View, shown: TasteView, facts: CardProposed, text: CardText) -> None:
    shown.title, shown.attitude, shown.image = text.title, text.attitude, text.image
    shown.tensions, shown.influence = text.tensions, text.influence
    for version in facts.tastes:
        taste = item_named(view, version)
        shown.stale |= taste.head != version or taste.status != "active"
        shown.tastes.append(
            Related(version, taste.status, text_of(view.get(taste.wording)).attitude)
        )


def listed(view: View, scope: TasteScope, condition: str) -> list[TasteView]:
    return [described(view, item, scope) for item in items(view.db, condition)]
