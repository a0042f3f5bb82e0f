"""Putting a frozen ledger into a home, and asking for the state that it projects to."""

from pathlib import Path

import zstandard
from msgspec import json

from aura.daemon.core.links import Links
from aura.schema.archive import Log
from aura.schema.maps import ReadMap
from aura.schema.memory import State
from aura.schema.outbox import ListOutbox
from aura.schema.projects import ReadProject
from aura.schema.review import Inbox
from aura.schema.runs import ListRuns, ReadPlan
from aura.schema.search import Search
from aura.schema.taste import ListTaste
from aura.schema.todos import ListTodos

FROZEN = Path(__file__).parent


def thaw(aura, folder):
    aura.home.create()
    links = Links(aura.home)
    links.link(aura.workspace, "frozen")
    files = links.files(aura.workspace)
    files.database.write_bytes(zstandard.decompress((folder / "ledger.db.zst").read_bytes()))
    files.checkpoint.write_bytes((folder / "checkpoint").read_bytes())


def state_of(aura):
    """Return what a person is told. Ranking and wording may improve, so they are left out."""
    call = aura.person.call
    asked = {
        "memory": State(),
        "inbox": Inbox(),
        "taste": ListTaste(retired=True),
        "project": ReadProject(),
        "runs": ListRuns(),
        "todos": ListTodos(include_deleted=True),
    }
    overview = call(asked["project"])
    for map in (*overview.maps, *overview.related):
        asked |= {f"map {map.id}": ReadMap(map=map.id), f"plan {map.id}": ReadPlan(map=map.id)}
    state = {name: call(request) for name, request in asked.items()}
    state["outbox"] = call(ListOutbox()).messages
    state["events"] = [(e.id, e.type, e.erased) for e in call(Log(limit=500)).events]
    state["found"] = sorted(hit.id for hit in call(Search(query="结账", limit=100)).hits)
    return json.decode(json.encode(state))
