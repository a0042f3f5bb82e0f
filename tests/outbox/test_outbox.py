import pytest

from aura.schema.errors import Refused
from aura.schema.outbox import MESSAGE_BYTES_MAX, CancelMessage, ListOutbox, SendMessage


def states(aura):
    return [message.state for message in aura.person.call(ListOutbox()).messages]


def test_a_message_can_be_cancelled_twice_and_only_by_a_person(aura):
    id = aura.ok("outbox", "send", "look at the tests", terminal=True)["id"]
    assert states(aura) == ["queued"]
    assert aura.refused("outbox", "cancel", id)["code"] == "person_only"

    for _ in range(2):
        aura.person.call(CancelMessage(id=id))

    assert states(aura) == ["cancelled"]
    assert aura.ok("verify")["ok"]


def test_a_message_that_a_host_would_cut_is_refused(aura):
    with pytest.raises(Refused, match="Shorten it"):
        aura.person.call(SendMessage(text="字" * (MESSAGE_BYTES_MAX // 3 + 1)))
