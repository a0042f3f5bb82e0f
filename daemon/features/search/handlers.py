"""Searching a workspace's ledger and the user's together."""

from math import inf, nextafter

from msgspec.structs import replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.features.index.documents import FAILED, JUDGED, facet, kind_of, kinds
from aura.daemon.features.index.lookup import Match
from aura.daemon.features.index.postings import ALL_TIME, Filters
from aura.daemon.features.index.query import Query, any_of, read_query
from aura.daemon.features.memory import queries as memory
from aura.daemon.features.search.fusion import by_words_and_meaning
from aura.daemon.features.search.hits import hits_for
from aura.daemon.features.taste import queries as taste
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import conversations_meant
from aura.schema.memory import MemoryProposed
from aura.schema.search import Found, Hit, Search, Standing
from aura.schema.times import parse_time

# The index weighs memory and taste as if they were in force. These factors adjust that by status.
OUTDATED_WEIGHT = 0.3
_WEIGHTS: dict[Standing, float] = {"current": 1.0, "unsigned": 0.5}
_STANDINGS: dict[str, Standing] = {
    "current": "current",
    "active": "current",
    "superseded": "superseded",
    "retired": "retired",
    "paused": "paused",
    "disputed": "disputed",
    "rejected": "rejected",
}

Ranked = tuple[list[tuple[float, Hit]], bool]


def _kinds_named(name: str) -> list[str]:
    name = name.strip().lower().replace("-", "_")
    if named := [kind for kind in kinds() if name in (kind, kind.partition("_")[0])]:
        return named
    raise Refused(
        "unknown_kind", f"Nothing has the kind {name!r}. Use one of: {', '.join(kinds())}, tool."
    )


def _filters(request: Search) -> Filters:
    choices: list[list[str]] = [[FAILED]] if request.failed else []
    if request.kind:
        choices.append([facet("kind", kind) for kind in _kinds_named(request.kind)])
    if request.tool:
        choices.append([facet("tool", request.tool.casefold())])
    if request.host:
        choices.append([facet("host", request.host)])
    if request.session:
        ids = conversations_meant(request.session)
        choices.append([facet("conversation", id) for id in ids])
    since = parse_time(request.since) if request.since else ALL_TIME[0]
    until = parse_time(request.until, end_of_day=True) if request.until else ALL_TIME[1]
    if since > until:
        raise Refused("bad_time", "`since` is later than `until`, so nothing can match. Swap them.")
    return Filters(tuple(map(any_of, choices)), period_ms=(since, until))


def _standings(view: View, ids: list[str]) -> dict[str, Standing]:
    found = {**taste.statuses(view, ids), **memory.statuses(view, ids)}
    return {id: _STANDINGS.get(status, "unsigned") for id, status in found.items()}


def _weigh(view: View, ids: list[str]) -> dict[str, float]:
    return {id: _WEIGHTS.get(each, OUTDATED_WEIGHT) for id, each in _standings(view, ids).items()}


def _with_successors(view: View, matches: list[Match], *, add: bool) -> list[Match]:
    """Put current memory just above what it superseded. With `add`, even if it does not match."""
    found = {match.event.id: match for match in matches}
    for match in matches:
        old = isinstance(match.event.facts, MemoryProposed) and memory.get(view, match.event.id)
        if not (old and old.status == "superseded" and (new := memory.current(view, old.subject))):
            continue
        if add and new.id not in found:
            found[new.id] = Match(0.0, view.get(new.id))
        if successor := found.get(new.id):
            successor.score = max(successor.score, nextafter(match.score, inf))
    return list(found.values())


def _look(library: Library, view: View, request: Search, query: Query, filters: Filters) -> Ranked:
    found = by_words_and_meaning(
        library, view, request.query, query, filters, request.limit, _weigh
    )
    matches, standings = found.best, {}
    if any(kind_of(match.event) in ("memory", "taste") for match in matches):
        unfiltered = not (request.session or request.since or request.until)
        matches = _with_successors(view, matches, add=unfiltered)
        standings = _standings(view, [match.event.id for match in matches])
    hits = hits_for(view, [match.event for match in matches], query, standings)
    return [(match.score, hit) for match, hit in zip(matches, hits, strict=True)], found.complete


async def search(call: Call, request: Search) -> Found:
    if not request.query.strip():
        raise Refused("empty_query", "There is nothing to search for. Give one or more words.")
    filters, own = _filters(request), await call.library.find(USER)

    def look(view: View) -> Found:
        query = read_query(request.query)
        hits, complete = _look(call.library, view, request, query, filters)
        if own:
            only_taste = replace(filters, required=(*filters.required, any_of([JUDGED])))
            hits += own.read_here(
                lambda v: _look(call.library, v, request, query, only_taste), personal=False
            )[0]
        hits.sort(key=lambda scored: -scored[0])
        best = [replace(hit, score=score) for score, hit in hits[: request.limit]]
        return Found(hits=best, complete=complete)

    return await call.read(look)


HANDLERS: Handlers = {Search: search}
