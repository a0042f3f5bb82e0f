"""Following and importing conversations that share one database."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from aura.schema.archive import Log, Show
from aura.schema.capture import ImportSession
from aura.schema.events import conversation_id
from aura.schema.hosts import ConnectHost, Exclude, HostStatus, Pause
from aura.schema.workbench import ListFileCalls
from tests.features.capture.transcripts import entries, outputs
from tests.hosts.opencode_store import Database, Session
from tests.waiting import eventually


def folder_of(aura):
    return aura.user_home / ".local" / "share" / "opencode"


def follow(aura):
    aura.person.call(ConnectHost(host="opencode", folder=str(folder_of(aura))))


def session_in(aura, **options):
    return Session(Database(folder_of(aura), **options), aura.workspace)


def other_project(aura):
    subprocess.run(["git", "init", "-q", other := aura.workspace.with_name("other")], check=True)
    return other


@pytest.mark.parametrize("has_events", [True, False])
def test_rows_land_unasked_and_once_and_only_from_this_workspace(fresh, has_events):
    follow(fresh)  # Before OpenCode has made its folder.
    session = session_in(fresh, has_events=has_events)
    Session(session.database, other_project(fresh)).ran("private")
    with closing(sqlite3.connect(session.database.path)) as running:
        running.execute("SELECT * FROM session").fetchall()  # Changes now stay in the journal.
        session.begin()
        call = session.tool("running", input={"command": "make"})
        eventually(lambda: entries(fresh, "tool_call", look=False))
        session.tool("completed", call, output="one")
        eventually(lambda: outputs(fresh, look=False) == ["one"])
    session.end()
    fresh.stop()
    session.fork().ran("forked")
    session.ran("two")

    assert outputs(fresh) == ["one", "two", "forked"]
    assert entries(fresh, "tool_result")[0].conversation == conversation_id(session.id)
    assert fresh.ok("session", "import", "--yes", terminal=True)["events"] == 0
    assert not fresh.files_holding("private")


def test_what_came_before_connecting_or_in_a_pause_stays_out_even_of_a_fork(fresh):
    session = session_in(fresh).ran("too early")
    session.update(title="A title that tells too early")
    follow(fresh)
    session.ran("first")
    fresh.person.call(Pause(paused=True))
    session.ran("off the record").update(title="Named off the record")
    fresh.person.call(Pause(paused=False))
    session.ran("second").fork().ran("third")

    assert outputs(fresh) == ["first", "second", "third"]
    assert not fresh.files_holding("too early") and not fresh.files_holding("off the record")
    assert fresh.ok("session", "import", session.database.path, terminal=True)["events"]
    assert sorted(outputs(fresh)) == ["first", "second", "third", "too early"]


def test_an_excluded_folder_stays_out_however_a_tool_reaches_it(fresh):
    other = other_project(fresh)
    follow(fresh)
    fresh.person.call(Exclude(workspace=str(other), excluded=True))
    session = session_in(fresh).ran("hidden", other)
    session.ran("hidden", tool="read", input={"filePath": str(other / "a")})
    session.ran("hidden", tool="apply_patch", input={"patchText": f"*** Add File: {other}/b\n+b"})
    session.ran("shown")
    Session(session.database, other).ran("hidden")

    assert outputs(fresh) == ["shown"]
    fresh.ok("session", "import", folder_of(fresh), terminal=True)
    assert not fresh.files_holding("hidden")
    assert fresh.agent.call(ImportSession(path=str(session.database.path))).events == 0


@pytest.mark.parametrize("has_events", [True, False])
def test_an_undone_turn_is_withdrawn_until_it_is_redone(fresh, has_events):
    def is_withdrawn():
        fresh.agent.call(HostStatus(look=True))
        latest = fresh.agent.call(Log(type="session.entry", limit=50)).events
        return next(e for e in latest if e.excerpt == "Never use tabs").facts.get("withdrawn")

    follow(fresh)
    session = session_in(fresh, has_events=has_events)
    prompt = session.prompt("Never use tabs")
    session.ran("done")
    assert not is_withdrawn()

    session.undo(prompt)
    assert is_withdrawn()
    session.undo(None)
    assert not is_withdrawn()
    if has_events:
        fresh.stop()
    session.remove_from(prompt)
    session.prompt("Go on")
    assert is_withdrawn()


def test_a_new_name_replaces_the_title_after_a_restart(fresh):
    follow(fresh)
    session = session_in(fresh).ran("one")
    session.update(title="Made by the model")
    assert outputs(fresh)
    fresh.stop()
    session.update(title="My own name")

    assert outputs(fresh)
    latest = fresh.agent.call(Log(type="session.described")).events[0]
    assert "My own name" in str(fresh.agent.call(Show(id=latest.id))) and latest.facts["is_named"]


def test_a_locked_database_is_reported_and_read_once_it_is_free(fresh):
    def problems():
        return [each for host in fresh.agent.call(HostStatus()).hosts for each in host.problems]

    follow(fresh)
    session = session_in(fresh)
    fresh.stop()
    session.ran("waited")
    with closing(sqlite3.connect(session.database.path)) as db:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        assert "busy" in eventually(problems)[0]

    eventually(lambda: outputs(fresh, look=False) == ["waited"] and not problems())


def test_connect_adds_one_file_that_doctor_runs_and_disconnect_removes(fresh):
    loader = fresh.user_home / ".config" / "opencode" / "plugins" / "aura.js"

    assert fresh.ok("connect", "opencode", "--yes", terminal=True)["changed"] == [str(loader)]
    assert fresh.ok("doctor")["ok"]
    assert "OPENCODE_DB names" in fresh.run("doctor", env={"OPENCODE_DB": ":memory:"}).out
    assert fresh.ok("disconnect", "opencode", "--yes", terminal=True)["changed"] == [str(loader)]
    assert not loader.exists()

    loader.parent.mkdir(exist_ok=True)
    loader.write_bytes(b"// Mine")
    assert fresh.run("connect", "opencode", "--yes", terminal=True).code == 1
    assert loader.read_bytes() == b"// Mine"


def test_a_file_leads_to_the_calls_that_changed_it(fresh):
    session, path = session_in(fresh), str(fresh.workspace / "cart.py")
    for tool in ("read", "edit"):
        session.ran("done", tool=tool, input={"filePath": path})
    session.ran("done", tool="apply_patch", input={"patchText": "*** Add File: cart.py\n+a"})
    fresh.person.call(ImportSession(path=str(session.path)))

    found = fresh.person.call(ListFileCalls(path="cart.py")).calls

    assert sorted(call.tool for call in found) == ["apply_patch", "edit"]
