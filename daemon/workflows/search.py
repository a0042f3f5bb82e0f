"""Searching a workspace's ledger and the user's, and saying what each hit is."""

from aura.daemon.ledger.view import View
from aura.daemon.search.documents import FAILED, facet, kind_of, kinds
from aura.daemon.search.finding import find
from aura.daemon.search.postings import ALL_TIME, Filters
from aura.daemon.search.query import any_of, read_query
from aura.daemon.search.snippets import Highlighter
from aura.daemon.workflows.call import Call, Handlers
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_id
from aura.schema.search import Found, Hit, Search
from aura.schema.sessions import EntryBody, EntryCaptured
from aura.schema.times import iso, parse_time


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
    if request.session:  # The host's own id, or Aura's.
        ids = (conversation_id(request.session), request.session)
        choices.append([facet("conversation", id) for id in ids])
    since = parse_time(request.since) if request.since else ALL_TIME[0]
    until = parse_time(request.until, end_of_day=True) if request.until else ALL_TIME[1]
    if since > until:
        raise Refused("bad_time", "`since` is later than `until`, so nothing can match. Swap them.")
    return Filters(tuple(map(any_of, choices)), period_ms=(since, until))


def _hit(event: Event, highlighter: Highlighter) -> Hit:
    snippet, marks = highlighter.snippet(event.content())
    hit = Hit(event.id, snippet, kind_of(event), iso(event.occurred_ms), marks)
    hit.conversation = event.conversation
    if isinstance(event.facts, EntryCaptured) and isinstance(event.body, EntryBody):
        hit.host, hit.failed = event.facts.host, event.facts.failed
        hit.tool = event.body.tool or None
        hit.status = "echo" if event.facts.echo else None
    return hit


async def search(call: Call, request: Search) -> Found:
    if not request.query.strip():
        raise Refused("empty_query", "There is nothing to search for. Give one or more words.")
    filters = _filters(request)

    def look(view: View) -> Found:
        query = read_query(request.query)
        found, highlighter = find(view, query, filters, request.limit), Highlighter(query)
        hits = [_hit(match.event, highlighter) for match in found.best[: request.limit]]
        return Found(hits=hits, complete=found.complete)

    return await call.read(look)


HANDLERS: Handlers = {Search: search}
