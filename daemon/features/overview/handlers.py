"""Asking every workspace the same thing, and joining the answers."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from aura.daemon.core import inbox
from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.overview.usage import LAST_MS, Spent, report, spent_in, zone_at
from aura.daemon.features.search.handlers import search
from aura.daemon.features.taste import queries as taste
from aura.schema.errors import Refused
from aura.schema.overview import InboxAll, SearchAll, Usage, UsageReply
from aura.schema.review import InboxReply
from aura.schema.search import Found
from aura.schema.times import parse_time

T = TypeVar("T")


async def everywhere(
    call: Call, ask: Callable[[Call], Awaitable[T]]
) -> tuple[dict[Path, T], list[str]]:
    """Return each workspace's answer, and why any gave none. The caller's own comes first.

    One damaged ledger does not hide the others, but a request that all of them refuse is refused.
    """
    answers, refusals = dict[Path, T](), dict[Path, Refused]()
    for root in dict.fromkeys((call.root, *call.library.links.roots())):
        there = call if root == call.root else Call(call.library, call.author, str(root))
        try:
            if there.root == root:  # Or else it has moved, and is asked where it now is.
                answers[root] = await ask(there)
        except Refused as refusal:
            refusals[root] = refusal
    if not answers:
        raise refusals[call.root]
    return answers, [f"{root} was left out. {each.message}" for root, each in refusals.items()]


async def search_all(call: Call, request: SearchAll) -> Found:
    answers, unread = await everywhere(call, lambda there: search(there, request))
    hits = {}
    for root, found in answers.items():
        for hit in found.hits:
            is_users = hit.kind == "taste" and await call.scope_of(hit.id) == "user"
            hit.workspace = None if is_users else str(root)
            hits[hit.workspace, hit.id] = hit
    best = sorted(hits.values(), key=lambda hit: -hit.score)[: request.limit]
    return Found(hits=best, complete=all(each.complete for each in answers.values()), unread=unread)


async def inbox_all(call: Call, request: InboxAll) -> InboxReply:
    """Every inbox also shows the taste that would hold everywhere, which is taken only once."""
    answers, unread = await everywhere(call, lambda there: inbox.inbox(there, request))
    users = Counter(await call.read(taste.counts, "user"))
    items, counts = {}, users.copy()
    for root, reply in answers.items():
        counts += Counter(reply.counts) - users
        for item in reply.items:
            item.workspace = None if item.scope == "user" else str(root)
            items[item.workspace, item.id] = item
    oldest = sorted(items.values(), key=lambda item: (item.deferred, item.time))[: request.limit]
    return InboxReply(items=oldest, counts=dict(counts), total=counts.total(), unread=unread)


async def usage(call: Call, request: Usage) -> UsageReply:
    since = parse_time(request.since) if request.since else 0
    until = parse_time(request.until, end_of_day=True) if request.until else LAST_MS
    if since > until:
        raise Refused("bad_time", "`since` is later than `until`, so nothing can match. Swap them.")

    async def ask(there: Call) -> list[Spent]:
        return await there.read(lambda view: spent_in(view, since, until))

    here = request.only_here
    answers, unread = ({call.root: await ask(call)}, []) if here else await everywhere(call, ask)
    projects = {str(root): spent for root, spent in answers.items()}
    reply = await asyncio.to_thread(report, projects, zone_at(request.offset_minutes))
    reply.unread = unread
    return reply


HANDLERS: Handlers = {SearchAll: search_all, InboxAll: inbox_all, Usage: usage}
