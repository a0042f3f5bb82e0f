"""Projections that are rebuilt in steps, while the ledger is written, erased and reopened."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from aura.daemon.app import APP
from aura.daemon.ledger import replica, storage
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.projection import Projection, Tables
from aura.daemon.ledger.replica import Rebuilding, Replica, drop_some_leftovers, wanted_replicas
from aura.daemon.ledger.storage import LedgerFiles
from aura.daemon.ledger.verify import verify
from aura.daemon.ledger.writer import Writer
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.sessions import EntryBody, EntryCaptured
from tests.ledger.test_writing import note, run_with_ledger

PERSON = Author("person", "cli")


class Stepped:
    """A ledger whose background work happens only when a test asks for a step."""

    def __init__(self, folder):
        self.files = LedgerFiles(folder / "ledger.db", folder / "checkpoint")
        self.projections, self.db = APP.tables.projections, None
        self.reopen()

    def reopen(self, upgraded=()):
        if self.db:
            self.db.close()  # Without closing the writer, as after a kill.
        self.projections = tuple(
            replace(each, version=f"{each.version}+") if each.name in upgraded else each
            for each in self.projections
        )
        self.db = storage.connect_writer(self.files.database)
        self.db.execute("PRAGMA synchronous = OFF")
        self.writer = Writer(self.db, self.files, Tables(self.projections))

    def write(self, decide):
        return self.writer.commit([(PERSON, decide)])[0]

    def add(self, word):
        def decide(batch):
            batch.append(MemoryProposed("high"), MemoryText("key", "A memory"))
            entry = EntryCaptured("reply", "dsh")
            return batch.append(entry, EntryBody(word), conversation="ab" * 8).id

        return self.write(decide)

    def replica(self, name):
        return Replica(self.db, next(each for each in self.projections if each.name == name))

    def step(self):
        for each in wanted_replicas(self.db, self.projections):
            self.writer.step(each.step)
            return True
        return self.writer.step(
            lambda: (
                drop_some_leftovers(self.db, self.projections)
                or any(each.scrub(self.db) for each in self.projections)
            )
        )


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "EVENTS_PER_STEP", 8)
    stepped = Stepped(tmp_path)
    yield stepped
    stepped.db.close()


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_steps_writes_erasures_and_upgrades_ends_like_a_replay(ledger, seed):
    rng, living, erased = random.Random(seed), {}, []
    names = ("memory", "sessions", "search")
    for action in rng.choices("aseuor", (30, 40, 4, 2, 3, 2), k=200):
        if action == "a":
            word = f"{rng.getrandbits(96):024x}0"
            living[ledger.add(word)] = word
        elif action == "s":
            ledger.step()
        elif action == "e" and living:
            id = rng.choice(list(living))
            assert ledger.write(lambda batch, id=id: batch.erase([id])) == 1
            erased.append(living.pop(id))
        elif action == "r":
            ledger.writer.step(ledger.replica(rng.choice(names)).restart)
        else:
            ledger.reopen(rng.sample(names, 2) if action == "u" else ())
    while ledger.step():
        pass

    assert all(each.is_installed(ledger.db) for each in ledger.projections)
    assert verify(ledger.files, ledger.projections).faults == []
    assert ledger.writer.finish_scrub()
    stored = ledger.files.database.read_bytes()
    assert erased and [word for word in erased if word[8:].encode() in stored] == []


def test_a_rebuild_goes_on_from_where_it_was_killed_and_memory_comes_first(ledger):
    for number in range(20):
        ledger.add(f"word{number}")
    ledger.reopen(upgraded=("search", "sessions", "memory"))
    order = [each.projection.name for each in wanted_replicas(ledger.db, ledger.projections)]
    for _ in range(2):
        ledger.writer.step(ledger.replica("search").step)

    ledger.reopen()

    assert (order, ledger.replica("search").position()) == (["memory", "sessions", "search"], 16)


def test_a_decider_cannot_read_a_projection_that_is_behind(ledger):
    for number in range(20):
        ledger.add(f"word{number}")
    ledger.reopen(upgraded=("sessions",))
    ledger.step()

    refusal = ledger.write(lambda batch: batch.view.db.execute("SELECT * FROM sessions"))

    assert isinstance(refusal, Rebuilding) and "(40% done)" in refusal.message


def test_no_column_has_the_name_of_a_table_of_its_projection():
    for projection in APP.tables.projections:
        with closing(sqlite3.connect(":memory:")) as db:
            projection.create(db)
            sql = "SELECT name FROM pragma_table_info(?)"
            columns = {name for table in projection.tables for (name,) in db.execute(sql, [table])}
        assert columns.isdisjoint(projection.tables), projection.name


def _sized(version, fails=lambda: False):
    def apply(db, events):
        if fails():
            raise sqlite3.OperationalError("no room")
        db.executemany("INSERT INTO sizes VALUES (?)", [(len(e.content()),) for e in events])

    schema = ("CREATE TABLE sizes (n)",)
    return Projection(name="sizes", version=version, tables=("sizes",), schema=schema, apply=apply)


def _count(view):
    return view.db.execute("SELECT count(*) FROM sizes").fetchone()[0]


def _notes(ledger):
    return ledger.write(PERSON, lambda batch: [note("text")(batch) for _ in range(5000)])


def test_an_import_waits_for_a_projection_that_others_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "EVENTS_PER_STEP", 50)
    run_with_ledger(tmp_path, _notes, _sized("1"))

    def ask_twice(ledger):
        authors = (PERSON, Author("host", "import"))
        writes = [ledger.write(author, lambda batch: _count(batch.view)) for author in authors]
        return asyncio.gather(*writes, return_exceptions=True)

    (refusal, counted), verified = run_with_ledger(tmp_path, ask_twice, _sized("2"))

    assert (refusal.code, counted, verified.faults) == ("rebuilding", 5000, [])


def test_a_rebuild_that_fails_says_why_and_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr("aura.daemon.ledger.ledger.RETRY_SECONDS", 0.05)
    run_with_ledger(tmp_path, _notes, _sized("1"))
    is_failing = [True]

    async def work(ledger):
        while not ledger.stalled:
            await asyncio.sleep(0.01)
        with pytest.raises(Rebuilding) as refusal:
            await ledger.read(_count, personal=True)
        assert "no room" in refusal.value.message
        is_failing.clear()
        while not await ledger.read(lambda view: view.has_table("sizes"), personal=True):
            await asyncio.sleep(0.05)
        return ledger.stalled, await ledger.read(_count, personal=True)

    assert run_with_ledger(tmp_path, work, _sized("2", lambda: is_failing))[0] == (None, 5000)
