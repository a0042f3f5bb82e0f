import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from msgspec import json

from aura.cli.client import Client
from aura.schema.archive import Log, Show
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Rebuild, Record, Verify
from aura.schema.memory import Remember
from aura.schema.search import Search
from aura.schema.taste import TasteAdd
from aura.schema.upkeep import Backup, Progress, Prune, Restore, Stats
from tests import logs
from tests.driver import Driver


def imported(aura, path, calls, session="old"):
    rng, log = random.Random(1), logs.Claude(session, aura.workspace).prompt("Look around.")
    for number in range(calls):
        noise = " ".join(rng.randbytes(4).hex() for _ in range(150))
        log.tool("Bash", {"command": f"step {number}"}, f"{session}output{number}x {noise}")
    return aura.ok("session", "import", log.save(path))["events"]


@contextmanager
def agent_writing(aura):
    """Yield the ids of the notes that an agent has had acknowledged, as it keeps on writing."""
    ids, done = [], threading.Event()

    def write():
        with Client(aura.workspace, home=aura.home.root) as agent:
            while not done.is_set():
                ids.append(agent.call(Record(text=f"meanwhile {len(ids)}")).id)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            while not ids and not writing.done():
                time.sleep(0.01)
            yield ids
        finally:
            done.set()
        writing.result()


def test_stats_add_up_and_prune_returns_the_space_of_what_nothing_cites(aura, tmp_path):
    imported(aura, tmp_path / "old.jsonl", 600)
    aura.agent.call(Remember(layer="high", key="k", text="t", source="call_8", reason="r"))
    before = aura.agent.call(Stats())
    assert next(s.rows for s in before.ledger if s.name == "text: tool_result") == 600
    assert next(s.bytes for s in before.ledger if s.name == "search index") > 600 * 8

    assert aura.refused("prune", "--yes")["code"] == "person_only"
    assert aura.person.call(Prune(before="2001-01-01")).erased == 0
    pruned = aura.ok("prune", "--before", "1d", terminal=True, typed="y\n")

    assert (pruned["erased"], pruned["cited"]) == (599, 1)
    assert aura.agent.call(Stats()).bytes == pruned["bytes_after"] < pruned["bytes_before"] * 0.7
    found = [bool(aura.agent.call(Search(query=f"oldoutput{n}x")).hits) for n in (6, 7)]
    assert (found, aura.agent.call(Verify()).ok) == ([False, True], True)
    assert imported(aura, tmp_path / "old.jsonl", 600) == 0


def test_prune_keeps_the_result_of_a_call_that_is_cited(aura, tmp_path):
    imported(aura, tmp_path / "old.jsonl", 3)
    (call, *_) = aura.agent.call(Search(query="Bash", kind="tool_call")).hits
    aura.agent.call(Remember(layer="high", key="k", text="t", source=call.id, reason="r"))

    pruned = aura.person.call(Prune(before="1d"))

    assert (pruned.erased, pruned.cited) == (2, 1)


def test_a_rebuild_among_writers_loses_none_of_them(aura, tmp_path):
    imported(aura, tmp_path / "old.jsonl", 800)

    with agent_writing(aura) as ids:
        for _ in range(2):
            aura.agent.call(Rebuild())

    assert aura.agent.call(Verify()).faults == []
    assert aura.agent.call(Search(query=f'"meanwhile {len(ids) - 1}"')).hits[0].id == ids[-1]


def test_slow_work_reports_progress_and_ends_when_its_caller_hangs_up(aura, tmp_path):
    imported(aura, tmp_path / "old.jsonl", 3000)
    target, stages = tmp_path / "out.jsonl", set()
    request = json.encode({"workspace": str(aura.workspace), "path": str(target)})
    token = json.decode(aura.home.credentials.read_bytes())["person"]

    with closing(HTTPConnection("127.0.0.1", aura.status().port)) as http:
        http.request(
            "POST",
            "/api/rebuild",
            json.encode({"workspace": str(aura.workspace)}),
            {"Authorization": f"Bearer {token}"},
        )
        while "Checking the chain" not in stages and "Replaying" not in stages:
            stages |= {work.stage for work in aura.agent.call(Progress()).work}
        # This one waits behind the rebuild, so it is abandoned before it can finish.
        with closing(HTTPConnection("127.0.0.1", aura.status().port)) as second:
            second.request(
                "POST", "/api/export_jsonl", request, {"Authorization": f"Bearer {token}"}
            )
            while len(aura.agent.call(Progress()).work) < 2 and not target.exists():
                pass
        assert http.getresponse().status == 200
    while aura.agent.call(Progress()).work:
        time.sleep(0.01)

    assert list(tmp_path.glob("*out.jsonl*")) == []
    assert aura.agent.call(Verify()).ok


def test_backup_and_restore_while_an_agent_writes(fresh, tmp_path):
    kept = fresh.agent.call(Record(text="before the backup")).id
    with agent_writing(fresh) as ids:
        fresh.ok("backup", tmp_path / "backup", terminal=True)
        later = fresh.agent.call(Record(text="after the backup")).id
        replaced = fresh.person.call(Restore(path=str(tmp_path / "backup"))).replaced
        written = len(ids)
        while len(ids) < written + 3:
            time.sleep(0.01)

    assert fresh.ok("verify")["ok"]
    assert all(fresh.agent.call(Show(id=id)).text for id in (kept, ids[0], ids[-1]))
    assert fresh.refused("show", later)["code"] == "not_found"
    assert len(fresh.agent.call(Log(type="ledger.reanchored")).events) == 1
    assert len(list(fresh.home.ledgers.glob("*.db"))) == 1

    fresh.ok("restore", replaced, "--yes", terminal=True)
    assert fresh.ok("show", later)["text"] == "after the backup"


def test_what_was_forgotten_after_a_backup_stays_forgotten(fresh, tmp_path):
    imported(fresh, tmp_path / "a.jsonl", 2, "early")
    fresh.person.call(Backup(path=str(tmp_path / "backup")))
    imported(fresh, tmp_path / "b.jsonl", 2, "late")
    assert fresh.person.call(Forget(matching="output1x")).erased == 2

    fresh.person.call(Restore(path=str(tmp_path / "backup")))
    imported(fresh, tmp_path / "b.jsonl", 2, "late")

    words = ("earlyoutput0x", "earlyoutput1x", "lateoutput0x", "lateoutput1x")
    assert [bool(fresh.agent.call(Search(query=w)).hits) for w in words] == [True, False] * 2
    assert fresh.ok("verify")["ok"]


def test_a_backup_moves_everything_to_a_new_machine(fresh, tmp_path):
    fresh.ok("record", "here")
    fresh.person.call(TasteAdd(attitude="No emoji", scope="user"))
    fresh.ok("config", "review.signer", "Ada", terminal=True)
    head = fresh.ok("checkpoint")
    fresh.ok("backup", tmp_path / "backup", terminal=True)
    (tmp_path / "new").mkdir()
    new = Driver(tmp_path / "new", fresh.workspace)
    try:
        assert (
            new.ok("restore", tmp_path / "backup", "--all", "--yes", terminal=True)["replaced"]
            is None
        )
        assert (new.ok("checkpoint"), "No emoji" in new.run("package").out) == (head, True)
        assert new.ok("config", "review.signer")["settings"][0]["value"] == "Ada"
    finally:
        new.stop()


@pytest.mark.parametrize("script", ["UPDATE events SET actor = 'person'", "DELETE FROM events"])
def test_a_changed_backup_is_refused_and_nothing_is_lost(fresh, tmp_path, script):
    fresh.ok("record", "here")
    (copied,) = fresh.person.call(Backup(path=str(tmp_path / "backup"))).ledgers
    with closing(sqlite3.connect(tmp_path / "backup" / copied.file)) as db, db:
        db.execute(script)

    with pytest.raises(Refused, match="not as it was backed up"):
        fresh.person.call(Restore(path=str(tmp_path / "backup")))
    with pytest.raises(Refused, match="Name a new folder"):
        fresh.person.call(Backup(path=str(tmp_path / "backup")))

    assert (fresh.ok("verify")["events"], len(list(fresh.home.ledgers.glob("*.db")))) == (1, 1)
