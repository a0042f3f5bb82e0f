"""A daemon that finds every projection changed, and is part of the way through rebuilding."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record, Verify
from aura.schema.memory import Remember
from aura.schema.package import Package
from aura.schema.review import Review
from aura.schema.search import Search
from tests.features.capture.test_hook import hook
from tests.features.capture.transcripts import Transcript, follow, outputs
from tests.features.upkeep.test_upkeep import imported
from tests.soak.checks import sign
from tests.soak.looking import ask
from tests.waiting import eventually


def outdate_projections(aura):
    path = aura.agent.call(Verify(known_faults=True)).path
    aura.stop()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE projections SET version = 'older'")


def start_held_back(aura):
    folders = (str(Path(__file__).with_name("held_back")), aura.env.get("PYTHONPATH"))
    env = {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    return aura.ok("daemon", "start", env=env)["pid"]


def progress(aura):
    return [each for each in aura.status().notices if "rebuilding its indexes" in each]


def let_it_finish(aura):
    (aura.user_home / "hold").unlink()
    eventually(lambda: not progress(aura))
    assert aura.agent.call(Verify()).faults == []


@pytest.fixture
def behind(fresh, tmp_path):
    imported(fresh, tmp_path / "old.jsonl", 1500)
    follow(fresh)
    sign(fresh, "storage", "Keep to SQLite")
    fresh.agent.call(Remember(layer="high", key="k", text="Use tabs", source="call_8", reason="r"))
    outdate_projections(fresh)
    (fresh.user_home / "hold").touch()
    start_held_back(fresh)
    eventually(lambda: any(re.search(r": sessions [1-9]", each) for each in progress(fresh)))
    return fresh


def test_signed_memory_is_served_and_the_rest_says_how_far_it_is(behind):
    assert "Keep to SQLite" in hook(behind)["hookSpecificOutput"]["additionalContext"]
    package = behind.agent.call(Package(task="step 7")).markdown
    assert "Keep to SQLite" in package and "is being rebuilt" in package
    now, inbox = (ask(behind, f"/views/{page}", holder="person")[1] for page in ("now", "inbox"))
    assert "Keep to SQLite" in now and "search 0%" in now and "failed verification" not in now
    assert "Use tabs" in inbox and "step 7" in inbox
    behind.person.call(Review(id="k", action="accept"))
    with pytest.raises(Refused, match=r"search index.*% done"):
        behind.agent.call(Search(query="oldoutput7x"))

    let_it_finish(behind)

    assert behind.agent.call(Search(query="oldoutput7x")).hits
    assert "Use tabs" in behind.agent.call(Package()).markdown


def test_capture_and_erasing_are_whole_through_a_kill(behind):
    before = progress(behind)
    psutil.Process(behind.status().pid).kill()
    behind.disconnect()
    start_held_back(behind)
    assert progress(behind) == before
    Transcript(behind).ran("meanwhile")
    behind.agent.call(Record(text="oldoutput7x again"))

    assert behind.person.call(Forget(matching="oldoutput7x")).erased == 2
    assert behind.files_holding("oldoutput7x") == []
    let_it_finish(behind)

    assert behind.files_holding("oldoutput7x") == []
    eventually(lambda: "meanwhile" in outputs(behind))
    assert behind.agent.call(Search(query="meanwhile")).hits
