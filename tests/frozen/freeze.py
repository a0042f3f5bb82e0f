"""Freezes a ledger that has every event type: `unshare -rm python -m tests.frozen.freeze NAME`.

It works on a private /srv, so that no path of the machine gets in. A frozen ledger never changes:
for a new format or new event types, freeze another beside it.
"""

import getpass
import os
import socket
import subprocess
import sys
from pathlib import Path

import zstandard
from msgspec import json

from aura.schema.capture import ImportSession
from aura.schema.catalog import event_types
from aura.schema.ledger import Forget, Record
from aura.schema.memory import WriteMemory
from aura.schema.settings import SetConfig
from aura.schema.upkeep import Backup, Restore
from tests.driver import Driver
from tests.features.maps.test_ariadne import HISTORY, log_of
from tests.frozen.thawing import FROZEN, state_of, thaw
from tests.logs import Claude, conversation
from tests.soak.checks import files_of, stored_events
from tests.soak.tour import Tour, numbered
from tests.waiting import eventually

PLACE = Path("/srv")
NO_LONGER_WRITTEN = {"memory.flagged"}  # The first frozen ledger has it.


def driver_in(folder):
    folder.mkdir()
    aura = Driver(folder)
    os.environ.update(aura.env)
    return aura


def install_marker(site):
    (info := site / "echo-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: echo\nVersion: 1\n", encoding="utf-8")
    (info / "entry_points.txt").write_text("[aura.markers]\necho = echo:echo\n", encoding="utf-8")
    code = "def echo(marker, state):\n    state['last'] = marker.body\n    return marker.body\n"
    (site / "echo.py").write_text(code, encoding="utf-8")
    os.environ["PYTHONPATH"] = str(site)


def fill(aura):
    call = aura.person.call
    call(SetConfig(key="review.signer", value="Ada"))
    first = call(Record(text="Erased before the end")).id
    call(Backup(path=str(PLACE / "backup")))
    call(Forget(id=call(Record(text="Erased, then lost", idempotency_key="lost")).id))
    call(Restore(path=str(PLACE / "backup")))
    for log in (log_of(*HISTORY[6:]), conversation(Claude())):
        log.save(path := PLACE / "log.jsonl")
        call(ImportSession(path=str(path)))
    tour = Tour(aura, numbered("Café 笔记")).take()
    tour.reply("[[echo:say:hello]]")
    eventually(lambda: any(e.facts.event_type == "marker.applied" for e in stored_events(aura)))
    call(WriteMemory(layer="high", key="money", text="Amounts are whole cents", pin=True))
    call(Forget(id=first))


def check(events):
    missing = {name for name, _ in event_types()} - {event.facts.event_type for event in events}
    assert missing == NO_LONGER_WRITTEN, f"No event has the types {missing}"
    text = json.encode(events).decode()
    for ours in (FROZEN.parents[1], sys.prefix, socket.gethostname(), f'"{getpass.getuser()}"'):
        assert str(ours) not in text, f"The ledger holds {ours}"


def main(name):
    subprocess.run(["mount", "-t", "tmpfs", "frozen", PLACE], check=True)
    install_marker(PLACE / "site")
    aura = driver_in(PLACE / "shop")
    try:
        fill(aura)
    finally:
        aura.stop()
    database, checkpoint = files_of(aura)
    check(stored_events(aura))
    (folder := FROZEN / name).mkdir()
    (folder / "ledger.db.zst").write_bytes(zstandard.compress(database.read_bytes(), 19))
    (folder / "checkpoint").write_bytes(checkpoint.read_bytes())
    thaw(aura := driver_in(PLACE / "thawed"), folder)
    try:
        (folder / "state.json.zst").write_bytes(zstandard.compress(json.encode(state_of(aura)), 19))
    finally:
        aura.stop()


if __name__ == "__main__":
    main(sys.argv[1])
