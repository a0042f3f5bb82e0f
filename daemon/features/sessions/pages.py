"""The list of sessions, and one session folded."""

from bisect import bisect_left
from typing import Any

from aura.daemon.core.pages import Page, Visit
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.folding import Turn, fold
from aura.daemon.features.sessions.queries import known_conversation
from aura.daemon.features.sessions.transcript import ASSETS, amount, context_of
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.sessions import HOST_NAMES
from aura.schema.settings import load_settings
from aura.schema.summaries import SummarySettings
from aura.schema.times import now_ms

SESSIONS_PER_PAGE = 50
ENTRIES_PER_PART = 20_000
LIVE_MS = 600_000  # A session this recent may have reasoning in progress.


async def _list(visit: Visit) -> dict[str, Any]:
    host, offset = visit.parameters.get("host", ""), visit.number("offset")
    limit = -1 if visit.export else SESSIONS_PER_PAGE
    sessions, total = await visit.call.read(lambda view: queries.listed(view, host, offset, limit))
    paging = {"offset": offset, "per_page": max(0, limit), "total": total}
    return {"sessions": sessions, "host": host, "hosts": HOST_NAMES, "amount": amount, **paging}


def _read_part(view: View, visit: Visit) -> dict[str, Any]:
    id = known_conversation(view, visit.parameters.get("id", "")) or ""
    session, seqs = queries.find(view, id), queries.entry_seqs(view, id)
    if session is None:
        raise Refused(
            "not_found",
            "Nothing of this session is here yet, or it was erased. Sessions lists the others.",
        )
    size = len(seqs) if visit.export else ENTRIES_PER_PART
    parts, part = -(-len(seqs) // size), visit.number("part")
    if target := view.find(visit.parameters.get("at", "").removeprefix("entry-")):
        part = bisect_left(seqs, target.seq) // size
    part = min(part, parts - 1)
    shown = seqs[part * size : (part + 1) * size]
    turns = fold(queries.entries(view, id, shown[0], shown[-1], size))
    holder = target and next((t for t in reversed(turns) if _holds(t, target.id)), None)
    is_live = not visit.export and now_ms() - session.last_ms < LIVE_MS
    return context_of(session, turns, part=part, parts=parts, target=holder, is_live=is_live)


def _holds(turn: Turn, id: str) -> bool:
    return any(each.id == id for item in turn.items for each in (item, *item.results))


async def _session(visit: Visit) -> dict[str, Any]:
    context = await visit.call.read(lambda view: _read_part(view, visit))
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
