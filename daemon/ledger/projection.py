"""How features keep tables beside the log, and how those tables are replayed."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from aura.daemon.ledger.storage import insert_rows
from aura.daemon.ledger.view import View
from aura.schema.events import Event, Facts

ROWS_PER_COPY = 2048

Apply = Callable[[sqlite3.Connection, Sequence[Event]], None]


def _nothing(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    pass


class Projection(Struct, frozen=True, kw_only=True):
    """Tables that follow from the events alone, and commit with them.

    `apply` touches only the projection's own tables, gives the same rows however events are
    split into calls, and never refuses an event. `erase` gets events with their bodies just
    before those go, and must leave the rows that `apply` would have made without the bodies.
    """

    name: str
    version: str  # A ledger whose tables have another version rebuilds them when it opens.
    tables: tuple[str, ...]
    schema: tuple[str, ...]
    apply: Apply
    erase: Apply = _nothing
    # The event types that it follows, or None for all.
    follows: tuple[type[Facts], ...] | None = None
    # Rows that are equal exactly when two copies agree. By default, those of `tables`.
    contents: Callable[[sqlite3.Connection], Iterable[object]] | None = None
    # Steps, each committed apart, that drop what `erase` only marked as deleted.
    scrub: Callable[[sqlite3.Connection], Iterable[None]] | None = None

    def followed(self, events: Sequence[Event]) -> Sequence[Event]:
        if self.follows is None:
            return events
        return [event for event in events if isinstance(event.facts, self.follows)]

    def rows(self, db: sqlite3.Connection) -> Iterable[object]:
        if self.contents:
            yield from self.contents(db)
            return
        for table in self.tables:
            width = len(db.execute(f"SELECT * FROM {table} LIMIT 0").description)
            order = ", ".join(str(column + 1) for column in range(width))
            yield table
            yield from db.execute(f"SELECT * FROM {table} ORDER BY {order}")


class Operational(Struct, frozen=True, kw_only=True):
    """Tables such as offsets and caches, which rebuild, verify and export leave alone."""

    schema: tuple[str, ...]  # Run at every opening, so each says IF NOT EXISTS.
    erase: Apply = _nothing


class Features(Struct, frozen=True):
    projections: tuple[Projection, ...] = ()
    operational: tuple[Operational, ...] = ()


def apply_all(
    db: sqlite3.Connection, projections: Iterable[Projection], events: Sequence[Event]
) -> None:
    for projection in projections:
        if followed := projection.followed(events):
            projection.apply(db, followed)


def recreate(db: sqlite3.Connection, projection: Projection) -> None:
    for table in projection.tables:
        db.execute(f"DROP TABLE IF EXISTS {table}")
    for statement in projection.schema:
        db.execute(statement)


class Replica:
    """Projections replayed into a temporary database, which has no name on disk."""

    def __init__(self, projections: Sequence[Projection]) -> None:
        self.projections = projections
        self.position = 0
        self.db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self.db.execute("PRAGMA journal_mode = OFF")
        for projection in projections:
            recreate(self.db, projection)

    def close(self) -> None:
        self.db.close()

    def apply(self, events: Sequence[Event]) -> None:
        self.db.execute("BEGIN")
        apply_all(self.db, self.projections, events)
        self.db.execute("COMMIT")
        self.position = events[-1].seq

    def catch_up(self, view: View) -> None:
        for page in view.pages(after=self.position):
            self.apply(page)

    def install(self, db: sqlite3.Connection) -> None:
        """Replace a ledger's projections by these, inside the caller's transaction."""
        for projection in self.projections:
            recreate(db, projection)
            db.execute(
                "INSERT OR REPLACE INTO projections VALUES (?, ?)",
                (projection.name, projection.version),
            )
        # A full-text index is copied as the ordinary tables in which SQLite keeps it.
        stored = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        for (table,) in self.db.execute(stored).fetchall():
            db.execute(f"DELETE FROM {table}")
            rows = self.db.execute(f"SELECT * FROM {table}")
            while page := rows.fetchmany(ROWS_PER_COPY):
                insert_rows(db, table, page)
