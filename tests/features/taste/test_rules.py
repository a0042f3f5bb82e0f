"""Taste's decisions, given a state and a command."""

import pytest

from aura.daemon.features.taste import rules
from aura.daemon.features.taste.lifecycle import Item
from aura.schema.errors import Refused
from aura.schema.review import Review, Signature
from aura.schema.taste import (
    CardProposed,
    CardText,
    TasteProposed,
    TasteRequested,
    TasteReview,
    TasteReviewed,
    TasteText,
)

ADA, FACTS, TEXT = Signature("Ada"), TasteProposed("authored"), TasteText("Short names")


def given(status, id="t"):
    return rules.Worded(Item(id, 1, "taste", id, id, 0, status), FACTS, TEXT)


def test_a_quotation_activates_a_taste_only_the_first_time():
    first = rules.add([], 0, FACTS, TEXT, "new", quoted="prompt")
    again = rules.add([(FACTS, TasteText("short names."))], 0, FACTS, TEXT, "new", quoted="prompt")

    assert first[1][0] == TasteReviewed("new", "adopt", quoted="prompt")
    assert again == [(FACTS, TEXT)]


def test_rewording_a_paused_taste_leaves_it_paused():
    request = Review(id="t", action="edit", text="Long names")

    assert rules.review(given("paused"), request, "t", ADA, "new") == [
        (TasteProposed("authored", "t"), TasteText("Long names")),
        (TasteReviewed("t", "edit", "new", stays_paused=True), ADA),
    ]


@pytest.mark.parametrize(
    ("named", "action", "cause"), [("older", "pause", "superseded"), ("t", "resume", "is active")]
)
def test_a_review_needs_the_newest_version_and_a_fitting_status(named, action, cause):
    with pytest.raises(Refused, match=cause):
        rules.review(given("active"), Review(id=named, action=action), named, ADA, "new")


def test_an_agents_request_is_filed_once_and_answered_once():
    taste, request = given("active"), TasteReview(id="t", action="pause")
    asked = TasteRequested("t", "pause")

    assert rules.ask(taste, [], 0, request, "t", "new") == [(asked, Signature())]
    assert rules.ask(taste, [asked], 0, request, "t", "new") == []
    assert rules.answer(taste.item, asked, True, "r", "accept", ADA) == [
        (TasteReviewed("t", "pause", request="r"), ADA)
    ]
    with pytest.raises(Refused, match="was answered"):
        rules.answer(taste.item, asked, False, "r", "accept", ADA)


def test_a_card_groups_different_tastes():
    one, other, text = given("active"), given("active", "u"), CardText("Names", "Be brief")

    assert rules.make_card([one, other], text) == [(CardProposed("authored", ("t", "u")), text)]
    with pytest.raises(Refused, match="different tastes"):
        rules.make_card([one, one], text)
