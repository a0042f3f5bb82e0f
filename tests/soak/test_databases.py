"""Other programs lock, damage and replace a ledger's files."""

import random
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from msgspec import to_builtins

from aura.daemon.app import APP
from aura.daemon.core.links import Links
from aura.daemon.features.upkeep.verification import check_ledger
from aura.daemon.ledger.storage import wal_of
from aura.schema.archive import Log
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Rebuild, Record, Verify
from aura.schema.memory import State
from aura.schema.package import Package
from aura.schema.review import Inbox
from aura.schema.search import Search
from aura.schema.upkeep import Backup, Restore, Stats
from tests.soak.checks import (
    SEED,
    assert_sound,
    files_of,
    kill,
    refusal,
    sign,
    stored_texts,
    times,
)
from tests.soak.looking import perform

PAGE_BYTES = 4096


def test_a_ledger_that_another_program_locked_is_still_read(fresh, neighbour, spawn, tally):
    spawn(fresh)
    sign(fresh, "storage", "Keep to SQLite")
    fresh.stop()
    with closing(sqlite3.connect(files_of(fresh).database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        spawn(fresh)

        assert "Keep to SQLite" in fresh.agent.call(Package()).markdown
        assert refusal(fresh.agent, Record(text="Refused")).code == "ledger_locked"
        neighbour.agent.call(Record(text="Unharmed"))

    fresh.agent.call(Record(text="Unlocked"))
    assert stored_texts(fresh)[1:] == ["Unlocked"]
    assert_sound(fresh)
    tally["locked ledgers"] += 1


def test_verify_does_not_take_a_lock_for_damage(fresh, spawn, tally, monkeypatch):
    monkeypatch.setattr("aura.daemon.ledger.storage.BUSY_WAIT_SECONDS", 0)
    spawn(fresh)
    fresh.agent.call(Record(text="Sound"))
    fresh.stop()
    with closing(sqlite3.connect(files_of(fresh).database)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")

        with pytest.raises(Refused, match="Close the other program"):
            assert_sound(fresh)
    tally["locked ledgers"] += 1


def damaged(data, rng):
    page = rng.randrange(len(data) // PAGE_BYTES) * PAGE_BYTES
    match rng.choice(("bytes", "bytes", "bytes", "zeros", "noise", "cut")):
        case "cut":
            return data[: rng.randrange(len(data))]
        case "zeros":
            return data[:page] + bytes(PAGE_BYTES) + data[page + PAGE_BYTES :]
        case "noise":
            return data[:page] + rng.randbytes(PAGE_BYTES) + data[page + PAGE_BYTES :]
    changed = bytearray(data)
    for place in rng.sample([at for at, byte in enumerate(data) if byte], rng.choice((1, 3, 20))):
        changed[place] ^= 1 << rng.randrange(8)
    return changed


def test_random_damage_is_explained_and_a_backup_mends_it(fresh, neighbour, spawn, tally, tmp_path):
    rng, backup = random.Random(SEED), str(tmp_path / "backups" / "one")
    spawn(fresh)
    for number in range(8):
        sign(fresh, f"key{number}", f"Decision {number} holds")
    fresh.person.call(Backup(path=backup))
    reads = (Package(), State(), Search(query="decision"), Log(limit=99), Inbox())
    sound = [fresh.agent.call(request) for request in reads]

    for _ in range(times(4, 300)):
        fresh.stop()
        database = files_of(fresh).database
        database.write_bytes(damaged(database.read_bytes(), rng))
        is_sound = False
        with suppress(Refused):
            is_sound = check_ledger(APP.tables, Links(fresh.home), fresh.workspace, Verify()).ok
        spawn(fresh)

        if is_sound:  # The damage fell on unused bytes.
            assert [fresh.agent.call(request) for request in reads] == sound
        for request in (*reads, Stats(), Record(text="More"), Forget(matching="More"), Rebuild()):
            status, reply = perform(fresh, request.operation.name, to_builtins(request), "person")
            assert status == 200 or (not is_sound and "`aura " in reply), reply
        neighbour.agent.call(Record(text="Unharmed"))
        copied = neighbour.person.call(Backup(path=str(tmp_path / "all"))).ledgers
        assert str(neighbour.workspace) in {each.workspace for each in copied}
        shutil.rmtree(tmp_path / "all")

        fresh.person.call(Restore(path=backup))
        assert_sound(fresh)
        sound = [fresh.agent.call(request) for request in reads]
        tally["damaged ledgers"] += 1


@pytest.mark.parametrize("change", ["an old copy is moved in", "the log is deleted"])
def test_no_write_is_acknowledged_into_a_file_that_lost_its_name(fresh, spawn, tally, change):
    spawn(fresh)
    fresh.agent.call(Record(text="First"))
    fresh.stop()
    database = files_of(fresh).database
    copy = shutil.copy(database, fresh.user_home)
    daemon = spawn(fresh)
    fresh.agent.call(Record(text="Second"))

    is_moved = "moved" in change
    shutil.move(copy, database) if is_moved else wal_of(database).unlink()

    assert refusal(fresh.agent, Record(text="Third")).code == "ledger_replaced"
    kill(daemon)
    faults = check_ledger(APP.tables, Links(fresh.home), fresh.workspace, Verify()).faults
    assert [fault.code for fault in faults] == ["tail_cut"] * is_moved
    assert stored_texts(fresh) == ["First"] + ["Second"] * (not is_moved)
    tally["files replaced under the daemon"] += 1


def test_another_programs_database_is_left_as_it_is(fresh, spawn):
    spawn(fresh)
    fresh.agent.call(Record(text="First"))
    fresh.stop()
    database = files_of(fresh).database
    database.unlink()
    with closing(sqlite3.connect(database)) as other:
        other.execute("CREATE TABLE recipes (name)")
    before = database.read_bytes()
    spawn(fresh)

    assert refusal(fresh.agent, Record(text="Second")).code == "ledger_damaged"
    assert database.read_bytes() == before


def test_forget_reaches_the_index_that_a_failed_rebuild_left(fresh, spawn):
    spawn(fresh)
    id = fresh.agent.call(Record(text="zanzibarquokka")).id
    with closing(sqlite3.connect(files_of(fresh).database)) as other:
        other.executescript("CREATE TABLE incoming_words AS SELECT 'zanzibarquokka' AS word")

    fresh.person.call(Forget(id=id))

    assert fresh.files_holding("zanzibarquokka") == []


def test_a_ledger_whose_link_was_lost_is_pointed_out(fresh, spawn):
    spawn(fresh)
    fresh.agent.call(Record(text="First"))
    database = files_of(fresh).database
    fresh.stop()
    fresh.home.links.unlink()
    spawn(fresh)

    assert [str(database) in notice for notice in fresh.status().notices] == [True]


def test_verify_finds_an_index_that_has_lost_events(fresh, spawn):
    spawn(fresh)
    fresh.agent.call(Record(text="Keyed", idempotency_key="key"))
    fresh.stop()
    database = files_of(fresh).database
    with closing(sqlite3.connect(database)) as db:
        sql = "SELECT rootpage FROM sqlite_master WHERE name = 'events_by_origin'"
        (page,) = db.execute(sql).fetchone()
    with database.open("r+b") as file:
        file.seek(page * PAGE_BYTES - 5)  # Inside the page's only key.
        file.write(b"\0\0\0")

    faults = check_ledger(APP.tables, Links(fresh.home), fresh.workspace, Verify()).faults

    assert [fault.code for fault in faults] == ["file_damaged"]


@pytest.mark.parametrize(
    ("sound", "changed"),
    [
        (b"words, content=", b"wards, content="),
        (b"words, content=", b"\xf7ords, content="),
        (b"tokenize='porter ascii'", b"tokenize='       ascii'"),
        (b"kept INTEGER NOT NULL", b"kapt INTEGER NOT NULL"),
    ],
)
def test_verify_finds_a_changed_definition_and_a_rebuild_mends_it(fresh, spawn, sound, changed):
    spawn(fresh)
    fresh.agent.call(Record(text="Zebra"))
    fresh.stop()
    database = files_of(fresh).database
    database.write_bytes(database.read_bytes().replace(sound, changed))

    faults = check_ledger(APP.tables, Links(fresh.home), fresh.workspace, Verify()).faults

    assert [fault.code for fault in faults] == ["projection_changed"]
    spawn(fresh)
    fresh.person.call(Rebuild())
    fresh.agent.call(Record(text="Zebras"))
    assert_sound(fresh)
