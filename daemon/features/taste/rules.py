"""Every decision about tastes and cards. State and a command go in, events come out."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from aura.daemon.features.memory.wording import cleaned, required
from aura.daemon.features.taste.lifecycle import NEXT_STATUS, Item
from aura.daemon.features.taste.quoting import comparable
from aura.schema.errors import Refused
from aura.schema.events import Body, Facts
from aura.schema.review import CANDIDATES_MAX, Action, Review, Signature, inbox_full
from aura.schema.taste import (
    CardEdit,
    CardProposed,
    CardSplit,
    CardText,
    RequestDismissed,
    TasteAction,
    TasteProposed,
    TasteRequested,
    TasteReview,
    TasteReviewed,
    TasteText,
)

NewEvents = list[tuple[Facts, Body]]

_MEANS: dict[Action, TasteAction] = {
    "accept": "adopt",
    "reject": "retire",
    "edit": "edit",
    "retire": "retire",
    "confirm": "confirm",
    "pause": "pause",
    "resume": "resume",
    "undo": "undo",
}


class Worded(NamedTuple):
    """A taste or a card with its present wording. A card also has the tastes that it groups."""

    item: Item
    facts: TasteProposed | CardProposed
    text: TasteText | CardText
    tastes: Sequence["Worded"] = ()


def _check(item: Item, named: str, action: TasteAction) -> None:
    """Refuse an action on a version that is not the newest, or that its status does not allow."""
    if named != item.head:
        raise Refused(
            "stale_review",
            f"Version {named} of this {item.kind} was superseded by {item.head}. Look at that "
            "one with `aura taste list`, and use its id.",
        )
    allowed = [*NEXT_STATUS[item.kind][item.status], *(["undo"] if item.prior_status else [])]
    if action not in allowed:
        advice = f"You can {', '.join(allowed)} it." if allowed else "Add a new one instead."
        raise Refused(
            "bad_transition",
            f"The {item.kind} {named} is {item.status}, so `{action}` does not apply. {advice}",
        )


def _check_room(waiting: int) -> None:
    if waiting >= CANDIDATES_MAX:
        raise inbox_full("taste")


def duplicate(known: Sequence[Worded], text: TasteText, signed: Signature | None) -> Item | None:
    """Return the taste that already says this. A candidate does not stop the person's own."""
    said = comparable(text.attitude)
    same = (each.item for each in reversed(known) if comparable(each.text.attitude) == said)
    return next((item for item in same if item.status != "candidate" or not signed), None)


def restate(same: Worded, text: TasteText, signed: Signature, new_id: str) -> NewEvents:
    """The person states a taste again, which resumes it and keeps a new example or `avoid`."""
    wording = _reworded(same, example=text.example or None, avoid=text.avoid or None)
    if wording[1] != _reworded(same)[1]:
        return [wording, (TasteReviewed(same.item.id, "edit", new_id), signed)]
    return [(TasteReviewed(same.item.id, "resume"), signed)] if same.item.status == "paused" else []


def add(
    earlier: Sequence[tuple[Facts, TasteText | None]],
    waiting: int,
    facts: TasteProposed,
    text: TasteText,
    new_id: str,
    signed: Signature | None = None,
    quoted: str | None = None,
) -> NewEvents:
    """Add a taste, which is active if it is signed or quoted, and otherwise a candidate.

    Quoting an `earlier` wording again must not undo its retirement, rewording or erasure. An
    erased wording has no text, and is known by the prompt that it came from.
    """
    said = comparable(text.attitude)
    if any(comparable(t.attitude) == said if t else quoted in f.cited() for f, t in earlier):
        quoted = None
    if signed or quoted:
        return [
            (facts, text),
            (TasteReviewed(new_id, "adopt", quoted=quoted), signed or Signature()),
        ]
    _check_room(waiting)
    return [(facts, text)]


def _reworded(taste: Worded, **changes: str | None) -> tuple[Facts, Body]:
    old = taste.text
    assert isinstance(taste.facts, TasteProposed) and isinstance(old, TasteText)
    fields = {"attitude": old.attitude, "example": old.example, "avoid": old.avoid}
    fields |= {name: cleaned(value) for name, value in changes.items() if value is not None}
    text = TasteText(required(fields["attitude"], "attitude"), fields["example"], fields["avoid"])
    return TasteProposed(taste.facts.track, taste.item.id, taste.facts.sources), text


def ask(
    taste: Worded,
    asked: Container[Facts],
    waiting: int,
    request: TasteReview,
    named: str,
    new_id: str,
) -> NewEvents:
    """File an agent's request to change a taste, unless the same one is already `asked`."""
    item = taste.item
    if item.kind == "card":
        raise Refused("person_only", "Only the person reviews cards, on the Taste page.")
    _check(item, named, request.action)
    if TasteRequested(item.id, request.action) in asked:
        return []
    _check_room(waiting)
    wording = [] if request.attitude is None else [_reworded(taste, attitude=request.attitude)]
    facts = TasteRequested(item.id, request.action, new_id if wording else None)
    return [*wording, (facts, Signature(reason=request.reason.strip()))]


def _stays_paused(item: Item, action: TasteAction) -> bool:
    return action == "edit" and item.status == "paused"


def answer(
    item: Item, asked: TasteRequested, is_open: bool, id: str, action: Action, signed: Signature
) -> NewEvents:
    """Accept or reject the agent's request that has this id."""
    if not is_open:
        raise Refused(
            "already_reviewed",
            f"Request {id} was answered, or its taste has changed. See `aura taste list`.",
        )
    if action == "reject":
        return [(RequestDismissed(id), signed)]
    if action != "accept":
        raise Refused("bad_transition", "An agent's request can only be accepted or rejected.")
    paused = _stays_paused(item, asked.action)
    return [(TasteReviewed(item.id, asked.action, asked.wording, id, stays_paused=paused), signed)]


def review(
    target: Worded, request: Review, named: str, signed: Signature, new_id: str
) -> NewEvents:
    """Carry out the person's review of the version `named`."""
    item = target.item
    if request.action in ("pin", "unpin"):
        raise Refused("bad_transition", "Only a memory can be pinned. Taste has its own share.")
    if not (action := _MEANS.get(request.action)):
        raise Refused("bad_transition", "Taste is not deferred. Leave it in the inbox instead.")
    _check(item, named, action)
    if action != "edit":
        return [(TasteReviewed(item.id, action), signed)]
    if item.kind == "card":
        wording = _recarded(target, CardEdit(id=named, title=request.key, attitude=request.text))
    else:
        wording = _reworded(
            target, attitude=request.text, example=request.example, avoid=request.avoid
        )
    facts = TasteReviewed(item.id, action, new_id, stays_paused=_stays_paused(item, action))
    return [wording, (facts, signed)]


def make_card(tastes: Sequence[Worded], text: CardText, item: str | None = None) -> NewEvents:
    """Group the newest versions of some tastes, as a new card or a new wording of `item`."""
    items, tracks = [each.item for each in tastes], {each.facts.track for each in tastes}
    if not items or len({*items}) < len(items) or any(each.kind == "card" for each in items):
        raise Refused(
            "bad_card", "A card groups one or more different tastes. See `aura taste list`."
        )
    heads = tuple(each.head for each in items)
    return [(CardProposed(tracks.pop() if len(tracks) == 1 else "mixed", heads, item), text)]


def _check_card(card: Worded, named: str, action: TasteAction) -> None:
    if card.item.kind != "card":
        raise Refused("bad_card", f"{named} is a taste and not a card. See `aura taste list`.")
    _check(card.item, named, action)


def _recarded(card: Worded, request: CardEdit) -> tuple[Facts, Body]:
    assert isinstance(text := replace(card.text, request=None), CardText)
    for name in ("title", "attitude", "tensions", "influence", "image"):
        if (value := getattr(request, name)) is not None:
            setattr(text, name, required(value, name) if name in ("title", "attitude") else value)
    living = [taste for taste in card.tastes if taste.item.status != "retired"]
    return make_card(living or card.tastes, text, card.item.id)[0]


def edit_card(
    card: Worded, request: CardEdit, named: str, signed: Signature, new_id: str
) -> NewEvents:
    _check_card(card, named, "edit")
    return [_recarded(card, request), (TasteReviewed(card.item.id, "edit", new_id), signed)]


def split_card(
    card: Worded,
    parts: Sequence[Sequence[Worded]],
    request: CardSplit,
    named: str,
    signed: Signature,
) -> NewEvents:
    """Retire a card and make one for each part. `parts` holds the tastes that each part names."""
    _check_card(card, named, "split")
    shared_out = sorted(taste.item.id for part in parts for taste in part)
    if len(parts) < 2 or shared_out != sorted(taste.item.id for taste in card.tastes):
        raise Refused(
            "bad_split", "Give two or more parts, with each of the card's tastes in exactly one."
        )
    events: NewEvents = [(TasteReviewed(card.item.id, "split"), signed)]
    for part, tastes in zip(request.parts, parts, strict=True):
        title, attitude = required(part.title, "title"), part.attitude.strip() or card.text.attitude
        assert isinstance(text := replace(card.text, request=None, attitude=attitude), CardText)
        events += make_card(tastes, replace(text, title=title))
    return events
