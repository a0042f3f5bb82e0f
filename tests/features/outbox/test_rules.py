"""The outbox's rules, given messages and without a ledger."""

import pytest

from aura.daemon.features.outbox import rules
from aura.schema.errors import Refused
from aura.schema.outbox import (
    MESSAGE_BYTES_MAX,
    MESSAGES_WAITING_MAX,
    Message,
    MessageCancelled,
    MessageHandedOver,
    MessageQueued,
)


def message(id, state="queued", text="Hello", wakes=False):
    return Message(id, "c", "text", None, wakes, state, 0, text)


def handed(*waiting, at_once=False):
    return [facts for _, facts in rules.hand_over(list(waiting), at_once=at_once)[1]]


def test_the_largest_message_takes_the_last_place():
    queued = rules.queue("a" * MESSAGE_BYTES_MAX, MESSAGES_WAITING_MAX - 1, "run", "r", True)
    assert queued == MessageQueued("run", "r", True)


@pytest.mark.parametrize(
    ("text", "waiting", "code"),
    [
        (" \n", 0, "empty_text"),
        ("é" * (MESSAGE_BYTES_MAX // 2 + 1), 0, "too_large"),
        ("Hello", MESSAGES_WAITING_MAX, "outbox_full"),
    ],
    ids=["blank", "large", "full"],
)
def test_a_message_is_refused(text, waiting, code):
    with pytest.raises(Refused) as refused:
        rules.queue(text, waiting, "text", None, False)
    assert refused.value.code == code


def test_new_messages_go_first_and_what_does_not_fit_waits():
    long = "a" * MESSAGE_BYTES_MAX
    old, new = message("old", "handed_over", long), message("new", text=long)
    assert handed(old, new) == [MessageHandedOver("new")]


def test_an_erased_message_is_cancelled_instead_of_handed_over():
    assert handed(message("gone", text=None)) == [MessageCancelled("gone")]


def test_only_a_message_that_wakes_goes_at_once():
    assert handed(message("a"), message("b", wakes=True), at_once=True) == [MessageHandedOver("b")]


def test_a_message_is_cancelled_once_and_never_after_delivery():
    assert rules.cancel(message("a")) == MessageCancelled("a")
    assert rules.cancel(message("a", "cancelled")) is None
    with pytest.raises(Refused, match="already has this message"):
        rules.cancel(message("a", "confirmed"))
