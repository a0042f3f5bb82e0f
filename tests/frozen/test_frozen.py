"""Every later version must open, verify and project the ledgers that earlier ones wrote."""

import pytest
import zstandard
from msgspec import json

from aura.schema.ledger import Rebuild, Record
from aura.schema.memory import Why
from tests.frozen.thawing import FROZEN, state_of, thaw


def known_part(now, then):
    """Leave out the fields that replies have gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: known_part(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def as_stored(state):
    """Leave out the nearest candidates, which the inbox works out each time it is read."""
    for item in state["inbox"]["items"]:
        item["version"] = item["version"].partition("~")[0]
        if "resembles" in item:
            item["resembles"] = [each for each in item["resembles"] if not each.get("waits")]
    return state


def move_reason_to_origin(aura, then):
    """The first release showed an agent's reason as that of the person who edited the memory."""
    edited = then["memory"]["memories"][1]
    (changed,) = (item for item in then["inbox"]["items"] if item["id"] == edited["id"])
    reason, edited["reason"] = changed.pop("reason"), ""
    (history,) = aura.person.call(Why(key=edited["id"])).histories
    origin = history.versions[0].origin
    assert (origin.proposer, origin.reason) == ("agent", reason)


@pytest.mark.parametrize("name", ["format-1", "version-0.2.0"])
def test_a_frozen_ledger_verifies_and_projects_to_the_same_state(fresh, name):
    thaw(fresh, folder := FROZEN / name)
    head = (folder / "checkpoint").read_text(encoding="utf-8").split()[0]
    then = as_stored(json.decode(zstandard.decompress((folder / "state.json.zst").read_bytes())))
    if name == "format-1":
        move_reason_to_origin(fresh, then)

    assert fresh.ok("verify", "--quick")["checkpoint"] == head
    assert known_part(as_stored(state_of(fresh)), then) == then
    assert fresh.ok("verify")["checkpoint"] == head
    fresh.agent.call(Rebuild())
    assert known_part(as_stored(state_of(fresh)), then) == then
    fresh.agent.call(Record(text="Written by a later version"))
    assert fresh.ok("verify", "--against", head)["events"] == len(then["events"]) + 1
