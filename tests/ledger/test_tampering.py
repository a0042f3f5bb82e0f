"""Every kind of tampering, done to a real file, and what `verify` then says."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from aura.daemon.app import APP
from aura.daemon.core.links import Links
from aura.daemon.ledger.chain import HEADER_FIELDS, body_hash, genesis, link_hash, parse_head
from aura.daemon.ledger.checkpoint import Checkpoint, stored_head, write_checkpoint
from aura.daemon.ledger.codec import compress
from aura.daemon.ledger.storage import EVENT_COLUMNS, LedgerFiles
from aura.daemon.ledger.verify import verify
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record
from aura.schema.memory import Remember
from aura.schema.package import Package
from tests.driver import Driver


def fill(aura):
    ids = [
        aura.agent.call(Record(text=f"note {n}", session="s", idempotency_key=f"k{n}")).id
        for n in range(1, 7)
    ]
    aura.agent.call(Remember(layer="high", key="k", text="t", source=ids[0], reason="r"))
    aura.stop()
    return Links(aura.home).files(aura.workspace.resolve())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return fill(Driver(tmp_path_factory.mktemp("original")))


@pytest.fixture
def files(original, tmp_path):
    return LedgerFiles(*(tmp_path / shutil.copy(path, tmp_path) for path in original))


def edit(files, script):
    with closing(sqlite3.connect(files.database)) as db:
        db.executescript(script)


def rehash(files):
    """Do what a careful forger would, and return the new head."""
    with closing(sqlite3.connect(files.database)) as db, db:
        previous = genesis(stored_head(db).ledger).hash
        for row in db.execute(f"SELECT {EVENT_COLUMNS} FROM events ORDER BY seq").fetchall():
            previous = link_hash(previous, row[:14])
            db.execute("UPDATE events SET hash = ? WHERE seq = ?", (previous, row[0]))
        return stored_head(db)


def first_fault(files, **options):
    verified = verify(files, **options)
    assert not verified.ok
    return verified.faults[0].code, verified.faults[0].seq


def test_an_untouched_ledger_verifies(files):
    verified = verify(files, APP.tables.projections)

    assert (verified.ok, verified.events, verified.unprotected) == (True, 7, 0)


@pytest.mark.parametrize("column", [*HEADER_FIELDS[1:], "hash"])
@pytest.mark.parametrize("value", ["{0} || 'x'", "x'00'", "77", "CAST(x'ff' AS TEXT)"])
def test_a_change_to_any_column_names_that_event(files, column, value):
    edit(files, f"UPDATE events SET {column} = {value.format(column)} WHERE seq = 3")

    assert first_fault(files) == ("event_changed", 3)


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("UPDATE bodies SET salt = zeroblob(16) WHERE seq = 2", ("body_changed", 2)),
        ("UPDATE bodies SET data = 'text' WHERE seq = 2", ("body_changed", 2)),
        ("UPDATE bodies SET data = (SELECT data FROM bodies) WHERE seq = 2", ("body_changed", 2)),
        ("UPDATE bodies SET data = NULL WHERE seq = 2", ("body_changed", 2)),
        ("UPDATE bodies SET data = NULL, salt = NULL WHERE seq = 2", ("body_missing", 2)),
        ("DELETE FROM bodies WHERE seq = 5", ("body_missing", 5)),
        ("DELETE FROM events WHERE seq = 1", ("event_missing", 1)),
        ("DELETE FROM events WHERE seq = 4", ("event_missing", 4)),
        ("UPDATE events SET seq = 99 WHERE seq = 4", ("event_missing", 4)),
        ("UPDATE events SET seq = -1 WHERE seq = 4", ("event_inserted", -1)),
        (
            "UPDATE events SET seq = 0 WHERE seq = 2; UPDATE events SET seq = 2 WHERE seq = 3;"
            "UPDATE events SET seq = 3 WHERE seq = 0",
            ("event_changed", 2),
        ),
        (
            "UPDATE events SET seq = -seq - 1 WHERE seq >= 4;"
            "UPDATE events SET seq = -seq WHERE seq < 0;"
            "CREATE TEMP TABLE e AS SELECT * FROM events WHERE seq = 3;"
            "UPDATE e SET seq = 4, id = x'01'; INSERT INTO events SELECT * FROM e",
            ("event_changed", 4),
        ),
        ("DELETE FROM events WHERE seq > 5; DELETE FROM bodies WHERE seq > 5", ("tail_cut", 6)),
        ("DELETE FROM events; DELETE FROM bodies", ("tail_cut", 1)),
        ("UPDATE meta SET value = hex(zeroblob(16)) WHERE key = 'ledger'", ("event_changed", 1)),
        ("DROP TABLE events", ("ledger_damaged", None)),
    ],
)
def test_verify_names_the_first_bad_event(files, script, fault):
    edit(files, script)

    assert first_fault(files) == fault


def test_a_rewrite_with_fresh_hashes_is_caught_by_the_checkpoint(files):
    body, salt = b'{"text":"forged"}', bytes(16)
    edit(
        files,
        f"UPDATE bodies SET salt = x'{salt.hex()}', data = x'{compress(body).hex()}' WHERE seq = 2;"
        f"UPDATE events SET body_hash = x'{body_hash(salt, body).hex()}' WHERE seq = 2",
    )
    rehash(files)

    assert first_fault(files) == ("history_rewritten", 7)


def test_a_well_hashed_event_added_to_a_closed_ledger_is_caught(files):
    edit(
        files,
        "CREATE TEMP TABLE e AS SELECT * FROM events WHERE seq = 3;"
        "UPDATE e SET seq = 8, id = x'01'; INSERT INTO events SELECT * FROM e;"
        "INSERT INTO bodies SELECT 8, salt, data FROM bodies WHERE seq = 3",
    )
    rehash(files)

    assert first_fault(files) == ("event_inserted", 8)


def test_only_a_value_kept_elsewhere_catches_a_rewrite_of_the_checkpoint_too(files):
    with closing(sqlite3.connect(files.database)) as db:
        kept = stored_head(db)
    edit(files, "UPDATE events SET actor = 'person' WHERE seq = 2")
    write_checkpoint(files.checkpoint, Checkpoint(rehash(files), closed=True))

    assert verify(files).ok
    assert first_fault(files, against=kept) == ("history_rewritten", 7)


def test_a_deleted_ledger_or_checkpoint_is_caught(files):
    kept = files.checkpoint.read_bytes()
    files.checkpoint.unlink()
    assert first_fault(files) == ("checkpoint_missing", None)

    files.checkpoint.write_bytes(kept)
    files.database.unlink()
    assert first_fault(files) == ("ledger_missing", 1)


@pytest.mark.parametrize(
    "script", ["UPDATE memories SET status = 'current'", "DROP TABLE memories"]
)
def test_an_edited_projection_is_caught_unless_quick_and_rebuild_mends_it(fresh, script):
    edit(fill(fresh), script)

    assert fresh.ok("verify", "--quick")["ok"]
    ran = fresh.run("verify", "--json")
    assert (ran.code, ran.json["faults"][0]["code"]) == (1, "projection_changed")
    assert not fresh.ok("daemon", "status")["running"]

    assert fresh.ok("rebuild")["events"] == 7
    assert fresh.ok("verify")["ok"]
    assert fresh.ok("state")["memories"] == []


def test_rebuild_does_not_turn_a_changed_event_into_state(fresh):
    edit(fill(fresh), "UPDATE events SET actor = 'person' WHERE seq = 2")

    assert fresh.refused("rebuild")["code"] == "event_changed"


@pytest.mark.parametrize("while_running", [False, True])
def test_the_daemon_never_moves_the_checkpoint_over_a_cut_tail(fresh, while_running):
    files = fill(fresh)
    if while_running:
        fresh.ok("log")
    edit(files, "DELETE FROM events WHERE seq > 5; DELETE FROM bodies WHERE seq > 5")

    assert fresh.refused("record", "more")["code"] == "tail_cut"
    with pytest.raises(Refused, match="aura reanchor"):
        fresh.agent.call(Package())
    fresh.stop()
    assert first_fault(files) == ("tail_cut", 6)


def test_reanchoring_an_old_copy_erases_again_and_is_recorded(fresh, tmp_path):
    secret = fresh.agent.call(Record(text="zanzibarquux")).id
    files = fill(fresh)
    backup = shutil.copy(files.database, tmp_path / "backup")
    fresh.person.call(Forget(id=secret))
    fresh.stop()
    shutil.copy(backup, files.database)

    assert fresh.refused("reanchor", "--yes")["code"] == "person_only"
    assert fresh.ok("reanchor", "--yes", terminal=True)["erased_again"] == 1
    assert fresh.ok("verify")["ok"]
    assert fresh.ok("log", "--type", "ledger.reanchored")["events"][0]["actor"] == "person"
    assert fresh.files_holding("zanzibarquux") == []


def test_a_deleted_ledger_is_not_silently_begun_again(fresh):
    fill(fresh).database.unlink()

    assert fresh.refused("record", "more")["code"] == "ledger_missing"
    assert fresh.run("verify").code == 1
    fresh.ok("reanchor", "--yes", terminal=True)
    fresh.ok("record", "more")
    assert fresh.ok("verify")["events"] == 2


def test_a_printed_checkpoint_still_holds_after_more_events(aura):
    aura.ok("record", "one")
    kept = aura.run("checkpoint").out
    aura.ok("record", "two")

    assert aura.ok("verify", "--against", kept.upper())["events"] == 2
    assert aura.run("verify", "--against", kept.replace(":1:", ":2:")).code == 1
    assert aura.refused("verify", "--against", "nonsense")["code"] == "bad_checkpoint"


def test_a_check_of_the_newest_events_counts_only_those_and_its_checkpoint_hides_no_fault(files):
    whole = verify(files)
    edit(files, "UPDATE events SET actor = 'person' WHERE seq = 4")

    newest = verify(files, newest=3)

    assert (newest.ok, newest.events, newest.checkpoint) == (True, 3, whole.checkpoint)
    for options in ({"newest": 4}, {"newest": 100}, {"against": parse_head(newest.checkpoint)}):
        assert [(f.code, f.seq) for f in verify(files, **options).faults] == [("event_changed", 4)]
    edit(files, "DELETE FROM events WHERE seq = 7; DELETE FROM bodies WHERE seq = 7")
    assert [fault.code for fault in verify(files, newest=1).faults] == ["tail_cut"]


def test_a_newer_format_is_refused_and_left_alone(fresh):
    files = fill(fresh)
    edit(files, "PRAGMA user_version = 2")
    before = files.database.read_bytes()

    for command in (["verify"], ["record", "more"]):
        error = fresh.refused(*command)
        assert error["code"] == "newer_format"
        assert "Upgrade Aura" in error["message"]
    fresh.stop()
    assert files.database.read_bytes() == before
