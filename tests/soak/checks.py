"""What must hold after any fault."""

import os
import re
from contextlib import closing

import pytest

from aura.daemon.app import APP
from aura.daemon.core.links import Links
from aura.daemon.features.upkeep.verification import check_ledger
from aura.daemon.ledger.storage import connect_inspector
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.ledger import Record, Verify
from aura.schema.memory import Remember
from aura.schema.review import Review
from tests.waiting import eventually

FULL = bool(os.environ.get("AURA_SOAK"))
SEED = int(os.environ.get("AURA_SOAK_SEED", "1"))

only_in_soak = pytest.mark.skipif(not FULL, reason="It is slow, so only `make soak` runs it")

_ADVICE = re.compile(
    r"`aura |(^|[.;,] )(Check|Close|Correct|Free|Give|Keep|Make|Pass|Send|Try|Upgrade|Use) "
)


def times(short, full):
    return full if FULL else short


def kill(process):
    process.kill()
    eventually(lambda: not process.is_running())


def sign(aura, key, text):
    source = aura.agent.call(Record(text=f"Evidence for {key}")).id
    proposal = Remember(layer="high", key=key, text=text, source=source, reason="Seen")
    return aura.person.call(Review(id=aura.agent.call(proposal).id, action="accept")).id


def files_of(aura):
    return Links(aura.home).files(aura.workspace)


def assert_sound(aura):
    """The chain verifies, the checkpoint agrees, and each projection equals a replay."""
    verified = check_ledger(APP.tables, Links(aura.home), aura.workspace, Verify())
    assert verified.faults == []


def stored_events(aura, files=None):
    with closing(connect_inspector((files or files_of(aura)).database)) as db:
        return [event for page in View(db, personal=True).pages() for event in page]


def stored_texts(aura, type="note.recorded"):
    return [e.content() for e in stored_events(aura) if e.facts.event_type == type and e.body]


def assert_helpful(code, message):
    """A failure is one that Aura foresaw, and says what to do next."""
    assert code != "internal" and _ADVICE.search(message), (code, message)


def refusal(client, request):
    with pytest.raises(Refused) as raised:
        client.call(request)
    assert_helpful(raised.value.code, raised.value.message)
    return raised.value
