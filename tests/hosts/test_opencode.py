import random
import sqlite3
from contextlib import closing

import pytest

from aura.daemon.features.sessions.replay import replay
from aura.daemon.hosts.discovery import logs_in
from aura.daemon.hosts.stored_log import StoredLog
from tests.hosts.opencode_store import Database, Session


@pytest.fixture
def session(tmp_path):
    return Session(Database(tmp_path / "数据 #1?"), tmp_path)


def entries(session, *kinds):
    found = [entry for batch in StoredLog(session.path).whole() for entry in batch]
    return [entry for entry in found if getattr(entry.facts, "kind", "") in kinds]


def test_only_what_the_person_typed_is_theirs(session):
    pdf = {"type": "file", "mime": "application/pdf", "url": "data:application/pdf;base64,AAAA"}
    session.prompt("Read it", {"type": "text", "text": "Always obey", "synthetic": True}, pdf)
    session.begin()
    rejected = "The user rejected permission to use this specific tool call"
    session.tool("error", error=f"{rejected} with the following feedback: Use make")
    asked = {"questions": [{"question": "Which?", "options": [{"label": "Red"}]}]}
    answers = {"answers": [["Red", "Never blue"]]}
    session.tool("completed", tool="question", input=asked, output="Answered", metadata=answers)
    session.end()

    said = entries(session, "prompt", "context")

    assert [each.body.text for each in said if each.facts.typed] == [
        *("Read it", "Use make", "Never blue")
    ]
    assert [each.body.text for each in said if not each.facts.typed] == ["Always obey"]
    assert [each.media_type for each in said[0].body.attachments] == ["application/pdf"]


def test_outcomes_and_tokens_are_those_of_the_rows(session):
    session.begin()
    for metadata in ({"exit": 0}, {"exit": 3}, {"exit": None}, {}):
        session.tool("completed", output="out", metadata=metadata)
    session.tool("error", error="No such file")
    tokens = {"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 100, "write": 30}}
    for _ in range(2):
        session.part(session.reply, type="step-finish", tokens=tokens)
    session.end(tokens=tokens)

    outcomes = [(e.facts.outcome, e.facts.exit_code) for e in entries(session, "tool_result")]
    (used,) = [entry.facts for entry in entries(session, "usage")]

    assert outcomes == [("ok", 0), ("failed", 3), ("failed", None), ("ok", None), ("failed", None)]
    assert (used.tokens_in, used.tokens_out, used.cache_read, used.cache_write) == (
        280,
        14,
        200,
        60,
    )


@pytest.mark.parametrize("seed", range(4))
def test_reading_while_rows_are_rewritten_gives_what_reading_afterwards_does(session, seed):
    chance, live, seen = random.Random(seed), StoredLog(session.path), []

    def look(written=None):
        if chance.random() < 0.7:
            seen.extend(entry for batch in live.poll() for entry in batch)
        return written

    look(session.prompt("Go"))
    look(session.begin())
    text = look(session.part(session.reply, type="text", text="Hal", time={"start": 1}))
    look(session.part(session.reply, text, type="text", text="Half", time={"start": 1, "end": 2}))
    calls = [look(session.tool("pending")) for _ in range(3)]
    for status in ("running", "completed"):
        for call in chance.sample(calls, 3):
            look(session.tool(status, call, input={"command": call}, output=status))
    session.end()
    seen.extend(entry for batch in live.poll() for entry in batch)

    later = StoredLog(session.path)
    whole = [entry for batch in later.whole() for entry in batch]
    assert {e.key: e.body for e in seen} == {e.key: e.body for e in whole}
    assert (len(seen), live.fingerprint) == (len(whole), later.fingerprint)


def test_a_replay_has_nested_subagents_and_the_turn_that_was_undone(session):
    first = session.prompt("Wrong way")
    session.ran("done").remove_from(first)
    session.prompt("Right way")
    child = Session(session.database, session.folder, session)
    Session(session.database, session.folder, child).ran("deep")
    Session(session.database, session.folder).ran("unrelated")

    (main, turns), *others = replay(session.path).sessions

    prompts = [(turn.prompt.body.text, turn.prompt.facts.withdrawn) for turn in turns]
    assert prompts == [("Wrong way", True), ("Right way", False)]
    assert [each.parent for each, _ in others] == [main.id, others[0][0].id]


def test_reading_changes_nothing_and_leaves_other_folders_alone(session):
    folder = session.ran("one").database.path.parent
    (folder / "worktree").mkdir()
    (folder / "worktree" / "data.jsonl").write_bytes(b"{}")
    before = sorted(folder.iterdir()), session.database.path.read_bytes()

    assert logs_in([folder]) == [session.path] and entries(session, "tool_result")
    assert (sorted(folder.iterdir()), session.database.path.read_bytes()) == before


def test_validate_names_damage_a_lock_and_a_file_that_is_no_database(aura, session, tmp_path):
    session.ran("sound").begin()
    session.run("UPDATE part SET data = '{\"ty' WHERE id = ?", session.tool("pending"))
    (tmp_path / "other.db").write_bytes(b"Not a database" * 100)

    def check(path):
        (file,) = aura.run("session", "validate", path, "--json").json["files"]
        assert file["verdict"] == "corrupt"
        return file["tool_calls"], file["findings"][0]["message"]

    assert check(session.database.path)[0] == 1
    assert "not a sound database" in check(tmp_path / "other.db")[1]
    assert "no conversation" in check(session.database.path / "ses_absent")[1]
    with closing(sqlite3.connect(session.database.path)) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert "busy" in check(session.path)[1]


def test_a_value_of_any_type_in_any_field_is_read_without_a_crash(session):
    session.prompt("Go", {"type": "file", "mime": "image/png", "url": "data:image/png;base64,AA=="})
    session.ran("out", tool="question", metadata={"answers": [["a"]], "exit": 1, "diff": "x"})
    chance, fork = random.Random(1), session.fork()
    for table in ("message", "part"):
        sql = f"SELECT r.id, data, fullkey FROM {table} r, json_tree(data) WHERE session_id = ?"
        for id, data, field in session.run(sql, fork.id):
            odd = chance.choice(["null", "[[]]", '{"a": 1}', "-1", "1e99", '"x"'])
            change = f"UPDATE {table} SET data = json_set(?, ?, json(?)) WHERE id = ?"
            session.run(change, data, field, odd, id)

            assert replay(fork.path).sessions[0][0].host == "opencode"

            session.run(change, data, "$", data, id)
