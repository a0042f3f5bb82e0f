"""Reports what takes up a ledger's space, and frees space by pruning old tool output."""

import asyncio
import sqlite3
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.features.archive.handlers import citations
from aura.daemon.features.sessions.queries import last_result
from aura.daemon.ledger.progress import advance
from aura.daemon.ledger.projection import PART_PREFIX
from aura.daemon.ledger.view import View
from aura.schema.sessions import EntryCaptured
from aura.schema.times import iso, parse_time
from aura.schema.upkeep import Prune, Pruned, Share, Sizes, Stats

EVENTS_PER_STEP = 50_000

_KIND = "json_extract(facts, '$.kind')"
# The limit keeps the inner query apart. Otherwise SQLite would copy each body in order to sort it.
_BODIES = f"""
    SELECT kind, count(*), sum(size) FROM (
        SELECT CASE type WHEN '{EntryCaptured.event_type}' THEN {_KIND} ELSE type END AS kind,
            length(data) + length(salt) AS size
        FROM events JOIN bodies USING (seq)
        WHERE seq > ? AND seq <= ? AND typeof(data) != 'null' LIMIT -1
    ) GROUP BY kind"""
_OLD_OUTPUT = f"""
    SELECT lower(hex(id)) FROM events JOIN bodies USING (seq) WHERE seq > ? AND seq <= ?
    AND +type = '{EntryCaptured.event_type}' AND {_KIND} = 'tool_result' AND occurred_ms < ?
    AND data IS NOT NULL"""


def _size(path: Path) -> int:
    try:
        return path.stat().st_size if path.is_file() else sum(map(_size, path.iterdir()))
    except OSError:  # The file was replaced while it was being measured.
        return 0


def _ledger_size(library: Library, root: Path) -> int:
    files = library.links.files(root)
    return sum(map(_size, library.home.ledgers.glob(f"{files.database.stem}.*"))) if files else 0


def _table_bytes(db: sqlite3.Connection, table: str) -> int:
    columns = db.execute("SELECT name, type FROM pragma_table_info(?)", (table,)).fetchall()
    sizes = " + ".join(
        "4" if kind == "INTEGER" else f'coalesce(length("{name}"), 0)' for name, kind in columns
    )
    return int(db.execute(f"SELECT total({sizes}) FROM {table}").fetchone()[0])


def _shares(view: View, total: int) -> tuple[int, list[Share]]:
    """Add up the stored values. SQLite's own page statistics are not in every build."""
    db, last = view.db, view.last_seq()
    sizes: Counter[str] = Counter()
    rows: Counter[str] = Counter()
    for start in range(0, last, EVENTS_PER_STEP):
        advance("Measuring", start, last)
        for kind, count, size in db.execute(_BODIES, (start, start + EVENTS_PER_STEP)):
            sizes[f"text: {kind}"] += size
            rows[f"text: {kind}"] += count
    stored = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
    for (table,) in db.execute(f"{stored} AND name != 'bodies'").fetchall():
        part = "search index" if table.startswith(("search", PART_PREFIX)) else "other tables"
        sizes["headers and hashes" if table == "events" else part] += _table_bytes(db, table)
    page, pages, free = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_size", "page_count", "freelist_count")
    )
    sizes["free pages"] = free * page
    sizes["indexes and page overhead"] = max(0, pages * page - sizes.total())
    sizes["write-ahead log and undo files"] = max(0, total - sizes.total())
    return last, [Share(name, size, rows.get(name)) for name, size in sizes.most_common() if size]


def _home_shares(library: Library) -> list[Share]:
    shares = [
        Share(str(root), _ledger_size(library, root)) for root in (*library.links.roots(), USER)
    ]
    shares.append(Share("other files", _size(library.home.root) - sum(s.bytes for s in shares)))
    return sorted((share for share in shares if share.bytes > 0), key=lambda share: -share.bytes)


async def stats(call: Call, request: Stats) -> Sizes:
    total = _ledger_size(call.library, call.root)
    events, shares = await call.read(partial(_shares, total=total)) if total else (0, [])
    home = await asyncio.to_thread(_home_shares, call.library)
    return Sizes(events=events, bytes=sum(s.bytes for s in shares), ledger=shares, home=home)


def _cited(view: View, after: int = 0) -> set[str]:
    return {id for event in citations(view, after=after) for id in event.facts.cited()}


def _needed(view: View, elsewhere: Iterable[str] = (), after: int = 0) -> set[str]:
    """Return the events that must be kept: those that are cited, and the results of cited calls."""
    cited = {*_cited(view, after), *elsewhere}
    return cited | {id for event in view.by_id(cited).values() if (id := last_result(view, event))}


def _old_output(view: View, before_ms: int) -> tuple[list[str], int]:
    last, ids = view.last_seq(), list[str]()
    for start in range(0, last, EVENTS_PER_STEP):
        advance("Choosing", start, last)
        ids += [
            id
            for (id,) in view.db.execute(_OLD_OUTPUT, (start, start + EVENTS_PER_STEP, before_ms))
        ]
    return ids, last


async def prune(call: Call, request: Prune) -> Pruned:
    before_ms = parse_time(request.before, destructive=True)
    old, seq = await call.read(partial(_old_output, before_ms=before_ms))
    cited = await call.read(partial(_needed, elsewhere=await call.read(_cited, "user")))
    ids = [id for id in old if id not in cited]
    before, erased = _ledger_size(call.library, call.root), 0
    if not request.preview and (ledger := await call.library.find(call.root)):
        async with ledger.upkeep:
            # An agent may cite one of them while this runs.
            erased = await ledger.erase(call.author, ids, spared=partial(_needed, after=seq))
            advance("Returning the space", 0, 0)
            await ledger.compact()
    after = _ledger_size(call.library, call.root)
    return Pruned(
        matched=len(ids),
        cited=len(old) - len(ids),
        erased=erased,
        bytes_before=before,
        bytes_after=after,
        cutoff=iso(before_ms),
    )


HANDLERS: Handlers = {Stats: stats, Prune: prune}
