"""The Search page, to which the box in the header leads."""

from typing import Any

from msgspec import to_builtins

from aura.daemon.core.pages import Page, Visit
from aura.schema.search import HITS_MAX, QUERY_CHARS_MAX, Hit, Search
from aura.schema.sessions import HOST_NAMES

HITS_PER_STEP = 25

_FIELDS = ("q", "kind", "tool", "failed", "session", "host", "since", "until")


def _pieces(hit: Hit) -> list[str]:
    """Cut a snippet so that every second piece is a match."""
    cuts = [0, *(place for mark in hit.marks for place in mark), len(hit.snippet)]
    return [hit.snippet[start:end] for start, end in zip(cuts, cuts[1:], strict=False)]


async def _search(visit: Visit) -> dict[str, Any]:
    chosen = {name: visit.parameters.get(name, "").strip() for name in _FIELDS}
    limit = min(HITS_MAX, visit.number("limit") or HITS_PER_STEP)
    request = Search(
        query=chosen["q"][:QUERY_CHARS_MAX],
        limit=limit,
        kind=chosen["kind"],
        tool=chosen["tool"],
        failed=bool(chosen["failed"]),
        session=chosen["session"],
        host=next((host for host in HOST_NAMES if host == chosen["host"]), None),
        since=visit.time("since"),
        until=visit.time("until"),
    )
    found = await visit.perform(request) if request.query else None
    is_full = found and len(found.hits) == limit < HITS_MAX
    hits = await visit.call.read(lambda view: view.by_id(h.id for h in found.hits)) if found else {}
    return {
        "facts": {id: to_builtins(event.facts) for id, event in hits.items()},
        "chosen": chosen,
        "found": found,
        "hosts": HOST_NAMES,
        "filtered": any(chosen[name] for name in _FIELDS[1:]),
        "pieces": _pieces,
        "more": limit + HITS_PER_STEP if is_full else None,
    }


PAGES = (Page("search/search.html", "Search", _search, assets=("search/search.css",)),)
