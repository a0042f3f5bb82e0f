"""The list of sessions, and one session folded."""

from collections.abc import Callable
from typing import Any, TypeVar

from aura.daemon.core import told
from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.folding import Turn
from aura.daemon.features.sessions.parts import Parts, drop_later
from aura.daemon.features.sessions.queries import known_conversation
from aura.daemon.features.sessions.transcript import ASSETS, amount, context_of
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.sessions import HOST_NAMES, EntryCaptured
from aura.schema.settings import load_settings
from aura.schema.summaries import SummarySettings
from aura.schema.times import now_ms

SESSIONS_PER_PAGE = 50
TELLINGS_SHOWN_MAX = 10
LIVE_MS = 600_000  # A session this recent may have reasoning in progress.

T = TypeVar("T")


async def _list(visit: Visit) -> dict[str, Any]:
    host, offset = visit.parameters.get("host", ""), visit.number("offset")
    limit = -1 if visit.export else SESSIONS_PER_PAGE
    sessions, total = await visit.call.read(lambda view: queries.listed(view, host, offset, limit))
    paging = {"offset": offset, "per_page": max(0, limit), "total": total}
    return {"sessions": sessions, "host": host, "hosts": HOST_NAMES, "amount": amount, **paging}


async def read_parts(visit: Visit, read: Callable[[View, Parts], T]) -> T:
    """Read from the parts of the session that a visit names."""

    def with_parts(view: View) -> T:
        id = known_conversation(view, visit.parameters.get("id", ""))
        if not (id and (session := queries.find(view, id))):
            raise Refused(
                "not_found",
                "Nothing of this session is here yet, or it was erased. Sessions lists the others.",
                may_come=True,
            )
        return read(view, Parts(view, session))

    try:
        return await visit.call.read(with_parts)
    finally:
        drop_later()


def _context(view: View, parts: Parts, visit: Visit) -> dict[str, Any]:
    session = parts.session
    if visit.export:
        return context_of(session, parts.whole())
    target = view.find(visit.parameters.get("at", "").removeprefix("entry-"))
    target = target and queries.current(view, target)
    if target and isinstance(target.facts, EntryCaptured) and target.facts.kind == "tool_result":
        target = parts.call_of(target)
    part = (
        parts.holding(queries.place_of(target))
        if target
        else min(visit.number("part"), parts.count - 1)
    )
    turns = parts.turns(part)
    return context_of(
        session,
        turns,
        part=part,
        parts=parts.count,
        tellings=told.latest(view, session.id, TELLINGS_SHOWN_MAX),
        target=target and next((t for t in reversed(turns) if _holds(t, target.id)), None),
        is_live=now_ms() - session.last_ms < LIVE_MS,
        original=session.forked_from and queries.find(view, session.forked_from),
    )


def _holds(turn: Turn, id: str) -> bool:
    return any(each.id == id for item in turn.items for each in (item, *item.results))


async def _session(visit: Visit) -> dict[str, Any]:
    context = await read_parts(visit, lambda view, parts: _context(view, parts, visit))
    settings = load_settings(visit.call.library.home, SummarySettings)
    return context | {"has_model": settings.is_configured and visit.call.is_person}


async def _exported_list(visit: Visit) -> list[dict[str, str]]:
    return [{}] if visit.export and visit.export.sessions else []


async def _exported_sessions(visit: Visit) -> list[dict[str, str]]:
    ids = await visit.call.read(queries.all_ids) if await _exported_list(visit) else []
    return [{"id": id} for id in ids]


PAGES = (
    Page(
        "sessions/sessions.html",
        "Sessions",
        _list,
        order=40,
        assets=ASSETS[:1],
        offline=_exported_list,
    ),
    Page(
        "sessions/session.html",
        "Session",
        _session,
        under="sessions",
        assets=ASSETS,
        offline=_exported_sessions,
    ),
)
