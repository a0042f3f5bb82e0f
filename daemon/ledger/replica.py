"""Projections replayed beside the live ones, to compare with them or to take their place."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence

from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.projection import Projection, apply_all
from aura.daemon.ledger.storage import insert_rows
from aura.daemon.ledger.view import View
from aura.schema.catalog import event_types
from aura.schema.events import Facts

ROWS_PER_STEP = 512

_INCOMING, _OUTGOING = "incoming_", "outgoing_"
_TABLE = re.compile(r"(CREATE (?:VIRTUAL )?TABLE )(\w+)")
_INDEX = re.compile(r"(CREATE (?:UNIQUE )?INDEX \w+)(\s+ON )(\w+)")
# A full-text index is copied, and emptied, as the ordinary tables in which SQLite keeps it.
_STORED_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"


class Replica:
    """It lives in a temporary database, which has no name on disk."""

    def __init__(self, projections: Sequence[Projection]) -> None:
        self.projections = projections
        self.position = 0
        self.db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self.db.execute("PRAGMA journal_mode = OFF")
        for projection in projections:
            projection.create(self.db)

    def close(self) -> None:
        self.db.close()

    def catch_up(self, view: View) -> None:
        last = view.last_seq()
        for page in view.pages(*self._followed(), after=self.position):
            self.db.execute("BEGIN")
            apply_all(self.db, self.projections, page)
            self.db.execute("COMMIT")
            self.position = page[-1].seq
            advance("Replaying", self.position, last)
        self.position = last

    def _followed(self) -> tuple[str, list[str]]:
        """An upgrade that changes one feature's tables need not read every event."""
        followed = tuple(each for p in self.projections for each in p.follows or (Facts,))
        if Facts in followed:
            return "1", []
        names = [name for (name, _), facts in event_types().items() if issubclass(facts, followed)]
        return f"e.type IN ({','.join('?' * len(names))})", names

    def install(self, db: sqlite3.Connection) -> Iterator[None]:
        """Replace a ledger's projections by these. The caller may commit at each step.

        The live tables serve until one step swaps them all. Nothing may be erased meanwhile.
        """
        yield from drop_leftovers(db)
        suffix = os.urandom(3).hex()  # An index keeps its name when its table is renamed.
        for projection in self.projections:
            for statement in projection.schema:
                statement = _TABLE.sub(rf"\1{_INCOMING}\2", statement)
                db.execute(_INDEX.sub(rf"\1_{suffix}\2{_INCOMING}\3", statement))
        for (table,) in self.db.execute(_STORED_TABLES).fetchall():
            db.execute(f"DELETE FROM {_INCOMING}{table}")
            rows = self.db.execute(f"SELECT * FROM {table}")
            while page := rows.fetchmany(ROWS_PER_STEP):
                insert_rows(db, _INCOMING + table, page)
                yield
        self._swap(db)
        yield
        yield from drop_leftovers(db)

    def _swap(self, db: sqlite3.Connection) -> None:
        present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        for projection in self.projections:
            for table in projection.tables:
                if table in present:
                    db.execute(f"ALTER TABLE {table} RENAME TO {_OUTGOING}{table}")
                db.execute(f"ALTER TABLE {_INCOMING}{table} RENAME TO {table}")
            projection.mark_installed(db)
        for page in View(db, personal=True).pages(after=self.position):
            apply_all(db, self.projections, page)


def drop_leftovers(db: sqlite3.Connection) -> Iterator[None]:
    """Drop the tables on their way in or out, in steps: dropping one at once zeroes it all."""
    passing = f"(name GLOB '{_INCOMING}*' OR name GLOB '{_OUTGOING}*')"
    for (table,) in db.execute(f"{_STORED_TABLES} AND {passing}").fetchall():
        columns = db.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (table,))
        key = ", ".join(name for (name,) in columns) or "rowid"
        # The first rows stay, since a full-text index cannot be dropped without its own.
        later = f"SELECT {key} FROM {table} ORDER BY {key} LIMIT {ROWS_PER_STEP} OFFSET 2"
        while db.execute(f"DELETE FROM {table} WHERE ({key}) IN ({later})").rowcount:
            yield
    named = f"SELECT name FROM sqlite_master WHERE type = 'table' AND {passing} ORDER BY rootpage"
    for (table,) in db.execute(named).fetchall():
        db.execute(f"DROP TABLE IF EXISTS {table}")
