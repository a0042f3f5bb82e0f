import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from aura.schema.ledger import Forget, Verify
from aura.schema.memory import State, Why, WriteMemory
from aura.schema.noname import ImportNoname
from aura.schema.review import Inbox
from aura.schema.search import Search
from aura.schema.taste import ListTaste

# NoName's hashes of the first event below, as versions 1 and 2 define them.
HASHES = {
    1: "3da05ccbb6e7bfa622accc837d549249167eab15a3e5dcbabee2d62fabcecaa9",
    2: "754d7679789cf0909d783cf2fc3137f2c50ed2ca1b5b756384eb623f912d8358",
}


def day(number):
    return f"2026-01-{number:02}T00:00:00Z"


class Noname:
    def __init__(self, folder, hash_version=2):
        self.path = folder / ".noname/harness.db"
        self.path.parent.mkdir()
        self.add("harness_meta", key="schema_version", value="8")
        self.event("evt_1", "用 SQLite", HASHES[hash_version], hash_version)

    def add(self, table, **row):
        values = [json.dumps(v) if name.endswith("_json") else v for name, v in row.items()]
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(row)})")
            db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", values)

    def event(self, id, text, hash, version=2):
        row = {"session_id": "s", "seq": 1, "event_type": "decision", "occurred_at": day(1)}
        hashed = {"content_hash": hash, "hash_version": version}
        self.add("session_events", id=id, **row, payload_json={"text": text}, **hashed)

    def _wording(self, key, content, on):
        named = {"layer": "high", "logical_key": key, "content_json": content}
        return {**named, "source_event_ids_json": ["evt_1"], "created_at": day(on)}

    def propose(self, id, key, content, on=1):
        self.add("state_proposals", id=id, **self._wording(key, content, on))

    def review(self, proposal, action, on, key=None, content=None, valid_to=None):
        id = f"{proposal}_{action}"
        made = {"reviewer_id": "ada", "reason": f"why {action}", "reviewed_at": day(on)}
        self.add("proposal_reviews", id=f"rev_{id}", proposal_id=proposal, action=action, **made)
        if key:
            status = "retired" if action == "retire" else "active"
            signed = {"origin_proposal_id": proposal, "approved_by": "ada", "valid_to": valid_to}
            wording = self._wording(key, content, on)
            self.add("state_revisions", id=f"stt_{id}", status=status, **wording, **signed)

    def version(self, table, id, status, before=None, scope="project", **fields):
        made = {"actor_id": "ada", "recorded_at": day(2), "supersedes_id": before}
        self.add(table, id=id, track="authored", scope=scope, status=status, **made, **fields)

    def taste(self, id, attitude, *state, **scope):
        fields = {"content_json": {"attitude": attitude}, "source_event_ids_json": ["evt_1"]}
        self.version("taste_records", id, *state, **scope, **fields)

    def into(self, aura):
        done = aura.person.call(ImportNoname(path=str(self.path)))
        assert aura.agent.call(Verify()).ok
        return done


@pytest.fixture
def noname(aura):
    return Noname(aura.workspace)


def state(aura, as_of=None):
    return {each.key: each.text for each in aura.agent.call(State(as_of=as_of)).memories}


def test_memory_comes_with_its_history_signers_dates_and_evidence(aura, noname):
    noname.propose("a", "db", first := {"text": "Postgres", "next_step": "Install it"})
    noname.review("a", "accept", 2, "db", first)
    noname.propose("b", "db", "Sqlit", on=3)
    noname.review("b", "edit", 4, "db", "SQLite")
    noname.propose("c", "cache", {"engine": "Redis"})
    noname.review("c", "accept", 2, "cache", {"engine": "Redis"})
    noname.review("c", "retire", 5, "cache", {"engine": "Redis"})
    noname.propose("d", "freeze", "No deploys")
    noname.review("d", "accept", 2, "freeze", "No deploys", valid_to=day(9))
    for id, action in (("e", "reject"), ("f", "defer")):
        noname.propose(id, id, f"An idea to {action}")
        noname.review(id, action, 2)

    assert noname.into(aura).notes == []

    assert state(aura) == {"db": "SQLite"}
    assert state(aura, day(3)) == {
        "db": "Postgres",
        "cache": "engine: Redis",
        "freeze": "No deploys",
    }
    assert [item.text for item in aura.person.call(Inbox()).items] == ["An idea to defer"]
    newest = aura.agent.call(Why(key="db")).histories[0].versions[0]
    assert (newest.memory.signer, newest.memory.signed[:10]) == ("ada", "2026-01-04")
    assert (newest.reviews[-1].reason, newest.evidence[0].excerpt) == ("why edit", "用 SQLite")


def test_taste_and_cards_come_with_their_versions_and_scope(fresh):
    noname = Noname(fresh.workspace)
    noname.taste("t1", "Short", "active")
    noname.taste("t2", "Shorter", "active", "t1")
    noname.taste("t3", "Shorter", "paused", "t2")
    noname.taste("u1", "Tabs", "candidate", scope="user")
    noname.taste("u2", "Tabs", "active", "u1", scope="user")
    card = {"title": "Brevity", "attitude": "Less", "taste_ids_json": ["t2"]}
    noname.version("taste_cards", "c1", "candidate", **card)
    noname.version("taste_cards", "c2", "active", "c1", **card)
    noname.version("taste_cards", "c3", "candidate", **{**card, "taste_ids_json": ["t2", "u2"]})

    done = noname.into(fresh)

    listed = fresh.person.call(ListTaste())
    assert {(t.attitude, t.status, t.scope, len(t.versions)) for t in listed.tastes} == {
        ("Shorter", "paused", "project", 3),
        ("Tabs", "active", "user", 1),
    }
    assert [(card.title, card.status, card.stale) for card in listed.cards] == [
        ("Brevity", "active", True)
    ]
    assert done.everywhere == 1 and "c3" in done.notes[0]


@pytest.mark.parametrize("version", [1, 2])
def test_evidence_that_fails_its_hash_is_left_behind_and_named(aura, version):
    noname = Noname(aura.workspace, version)
    noname.event("evt_2", "forged", HASHES[version], version)
    noname.event("evt_3", "forged", "", 3)
    for id, content in (("evd_1", "quoted span"), ("evd_2", "forged")):
        hash = sha256(b"quoted span").hexdigest()
        noname.add("evidence_spans", id=id, event_id="evt_1", content=content, content_hash=hash)

    done = noname.into(aura)

    assert (done.counts, done.hashes_checked) == ({"events": 1}, 4)
    assert all(id in " ".join(done.notes) for id in ("evt_2", "evt_3", "evd_2"))
    found = aura.agent.call(Search(query="forged span")).hits
    assert [hit.snippet for hit in found] == ["用 SQLite quoted span"]


def test_importing_again_adds_only_what_is_new_and_revives_nothing(aura, noname):
    noname.propose("a", "db", "SQLite")
    noname.into(aura)
    aura.person.call(Forget(matching="用 SQLite"))
    noname.review("a", "accept", 2, "db", "SQLite")

    done = noname.into(aura)

    assert (done.counts, done.known, state(aura)) == ({"signatures": 1}, 2, {"db": "SQLite"})
    assert aura.agent.call(Search(query="用")).hits == []


def test_no_memory_replaces_one_that_it_did_not_replace_in_noname(aura, noname):
    aura.person.call(WriteMemory(layer="high", key="db", text="DuckDB"))
    for id, key in (("a", "db"), ("b", "port"), ("c", "Port")):
        noname.propose(id, key, id)
        noname.review(id, "accept", 2, key, id)

    noname.into(aura)

    assert state(aura) == {"db": "DuckDB", "port": "b", "Port (2)": "c"}
    assert [(item.title, item.text) for item in aura.person.call(Inbox()).items] == [("db", "a")]


def test_it_needs_a_person_who_confirms_and_leaves_the_file_alone(aura, noname):
    before = noname.path.read_bytes()

    assert aura.refused("import", "noname", "--yes")["code"] == "person_only"
    assert aura.run("import", "noname", terminal=True, typed="n\n").code == 1
    assert aura.ok("verify")["events"] == 0
    assert "Brought 1 event." in aura.run("import", "noname", terminal=True, typed="y\n").out
    assert noname.path.read_bytes() == before


def test_another_file_or_a_newer_schema_is_refused(aura, noname):
    def refusal(path):
        return aura.refused("import", "noname", path, "--yes", terminal=True)["code"]

    noname.add("harness_meta", key="schema_version", value="9")

    assert refusal(noname.path) == "newer_format"
    assert refusal(__file__) == "bad_database"
    assert refusal("absent.db") == "bad_path"
