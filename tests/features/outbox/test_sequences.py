"""Any order of sending, prompting, logging and cancelling, against a model of the outbox."""

import random

import pytest

from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import HostPrompted, HostStatus
from aura.schema.outbox import CancelMessage, ListOutbox, SendMessage
from tests.features.capture.transcripts import Transcript, follow


def test_a_conversation_gets_exactly_its_unconfirmed_messages(fresh):
    follow(fresh)
    rng, logs = random.Random(1), [Transcript(fresh) for _ in range(2)]
    waiting, confirmed, unlogged = {}, set(), []
    for number in range(150):
        log, action = rng.choice(logs), rng.choice(["send", "prompt", "log", "cancel"])
        if action == "send":
            to = rng.choice([conversation_id(log.session), None])
            waiting[fresh.person.call(SendMessage(text=str(number), conversation=to)).id] = to
        elif action == "prompt":
            text = fresh.agent.call(HostPrompted(host="claude-code", session=log.session)).context
            own = conversation_id(log.session)
            due = [id for id, to in waiting.items() if to in (None, own)]
            assert text.count("<aura-message") == len(due) and all(id in text for id in due)
            waiting |= dict.fromkeys(due, own)
            unlogged.append((log, text, due))
        elif action == "log" and unlogged:
            log, text, due = unlogged.pop(0)
            log.write(log.context(text))
            fresh.agent.call(HostStatus(look=True))
            confirmed |= {id for id in due if waiting.pop(id, None)}
        elif action == "cancel" and waiting:
            fresh.person.call(CancelMessage(id=(id := rng.choice(list(waiting)))))
            del waiting[id]

    assert {m.id for m in fresh.person.call(ListOutbox()).messages if m.waiting} == waiting.keys()
    with pytest.raises(Refused, match="already has"):
        fresh.person.call(CancelMessage(id=confirmed.pop()))
    assert fresh.ok("verify")["ok"]
