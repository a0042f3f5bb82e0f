"""A ledger that has only the search index, and no daemon."""

from contextlib import closing

import pytest

from aura.daemon.features.index import parts
from aura.daemon.features.index.lookup import find
from aura.daemon.features.index.postings import Filters
from aura.daemon.features.index.query import read_query
from aura.daemon.features.index.tables import TABLES
from aura.daemon.ledger import storage
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.projection import Tables
from aura.daemon.ledger.replica import drop_some_leftovers
from aura.daemon.ledger.storage import LedgerFiles
from aura.daemon.ledger.view import View
from aura.daemon.ledger.writer import Writer
from aura.schema.sessions import EntryBody, EntryCaptured


class Indexed:
    def __init__(self, folder, db):
        self.files = LedgerFiles(folder / "ledger.db", folder / "checkpoint")
        db.execute("PRAGMA synchronous = OFF")
        self.writer = Writer(db, self.files, Tables(TABLES))
        self.view = View(db, personal=True)

    def write(self, decide):
        (result,) = self.writer.commit([(Author("person", "cli"), decide)])
        assert not isinstance(result, Exception), result
        return result

    def add(self, *texts, kind="reply", host="dsh", header=(), **facts):
        entry, header = EntryCaptured(kind, host, **facts), dict(header)
        return self.write(lambda b: [b.append(entry, EntryBody(t), **header).id for t in texts])

    def scrub_step(self):
        db = self.view.db
        return self.writer.step(lambda: parts.scrub(db) or drop_some_leftovers(db, TABLES))

    def find(self, query, **filters):
        return find(self.view, read_query(query), Filters(**filters), 10)

    def ids(self, query, **filters):
        return [match.event.id for match in self.find(query, **filters).best]


@pytest.fixture
def index(tmp_path):
    with closing(storage.connect_writer(tmp_path / "ledger.db")) as db:
        yield Indexed(tmp_path, db)
