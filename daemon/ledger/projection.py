"""How features keep tables beside the log."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from aura.schema.events import Event, Facts

PART_PREFIX = "part_"

Apply = Callable[[sqlite3.Connection, Sequence[Event]], None]


def _nothing(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    pass


class Projection(Struct, frozen=True, kw_only=True):
    """Tables that follow from the events alone, and commit with them.

    `apply` touches only the projection's own tables, gives the same rows however events are
    split into calls, and never refuses an event. `erase` gets events with their bodies just
    before those go, and must leave the rows that `apply` would have made without the bodies.
    `apply` uses only `execute` and `executemany`, and no column has the name of one of the
    tables, because a rebuild redirects those names to a replica.
    """

    name: str
    version: str  # A ledger whose tables have another version rebuilds them in the background.
    tables: tuple[str, ...]
    schema: tuple[str, ...]
    apply: Apply
    erase: Apply = _nothing
    # The event types that it follows, or None for all.
    follows: tuple[type[Facts], ...] | None = None
    # Rows that are equal exactly when two copies agree. By default, those of `tables`.
    contents: Callable[[sqlite3.Connection], Iterable[object]] | None = None
    # Tables that only earlier versions had, which an upgrade drops.
    former_tables: tuple[str, ...] = ()
    # Names the tables that `apply` and `scrub` have created and still use. Their names begin with
    # `PART_PREFIX`, and the ledger drops every such table that no projection names. Apart from
    # their names, they all have one definition.
    parts: Callable[[sqlite3.Connection], Iterable[str]] = lambda db: ()
    # Deleted rows leave stray bytes in the pages of a table, so tables that keep words from bodies
    # are replaced after an erasure. This takes one short step, and returns whether it found one.
    scrub: Callable[[sqlite3.Connection], bool] = lambda db: False

    def create(self, db: sqlite3.Connection) -> None:
        for statement in self.schema:
            db.execute(statement)

    def mark_installed(self, db: sqlite3.Connection) -> None:
        db.execute("INSERT OR REPLACE INTO projections VALUES (?, ?)", (self.name, self.version))

    def is_installed(self, db: sqlite3.Connection) -> bool:
        sql = "SELECT 1 FROM projections WHERE name = ? AND version = ?"
        return bool(db.execute(sql, (self.name, self.version)).fetchone())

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


class Tables(Struct, frozen=True):
    projections: tuple[Projection, ...] = ()
    operational: tuple[Operational, ...] = ()


def installed(db: sqlite3.Connection, projections: Iterable[Projection]) -> list[Projection]:
    """Return those projections whose live tables have this version, and so are not behind."""
    stored = dict(db.execute("SELECT name, version FROM projections"))
    return [each for each in projections if stored.get(each.name) == each.version]


def apply_all(
    db: sqlite3.Connection, projections: Iterable[Projection], events: Sequence[Event]
) -> None:
    present = {type(event.facts) for event in events}
    for projection in projections:
        if any(issubclass(each, projection.follows or Facts) for each in present):
            projection.apply(db, projection.followed(events))
