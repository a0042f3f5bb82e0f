"""Projections that are rebuilt in steps, while the ledger is written, erased and reopened."""

import random
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from aura.daemon.ledger import replica, storage
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.projection import Features
from aura.daemon.ledger.replica import Rebuilding, Replica, drop_some_leftovers, wanted_replicas
from aura.daemon.ledger.storage import LedgerFiles
from aura.daemon.ledger.verify import verify
from aura.daemon.ledger.writer import Writer
from aura.daemon.workflows.features import features
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.sessions import EntryBody, EntryCaptured

PERSON = Author("person", "cli")


class Stepped:
    """A ledger whose background work happens only when a test asks for a step."""

    def __init__(self, folder):
        self.files = LedgerFiles(folder / "ledger.db", folder / "checkpoint")
        self.projections, self.db = features().projections, None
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
        self.writer = Writer(self.db, self.files, Features(self.projections))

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
        return self.writer.step(lambda: drop_some_leftovers(self.db, self.projections))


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
    for projection in features().projections:
        with closing(sqlite3.connect(":memory:")) as db:
            projection.create(db)
            sql = "SELECT name FROM pragma_table_info(?)"
            columns = {name for table in projection.tables for (name,) in db.execute(sql, [table])}
        assert columns.isdisjoint(projection.tables), projection.name
