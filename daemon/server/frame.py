"""The frame around every live page: navigation, workspace, and the ledger's verified state."""

import asyncio
from collections import Counter
from contextlib import suppress
from pathlib import Path

from markupsafe import Markup

from aura.daemon.server.pages import Visit, draw, draw_page, pages, slots
from aura.daemon.workflows import inbox
from aura.daemon.workflows.call import Call
from aura.daemon.workflows.integrity import verify
from aura.daemon.workflows.links import USER
from aura.daemon.workflows.notices import all_notices
from aura.daemon.workflows.working import tracked
from aura.schema.errors import Refused
from aura.schema.ledger import Fault, Verify
from aura.schema.times import now_ms

RECHECK_AFTER_MS = 3_600_000

_checking: dict[Path, asyncio.Task[None]] = {}


async def _check(call: Call) -> None:
    try:
        request = Verify(quick=True)
        # If the ledger cannot be opened, the page says why.
        with suppress(Refused), tracked(request, call.library.stopping.is_set):
            await verify(call, request)
    finally:
        del _checking[call.root]


def _check_if_due(call: Call) -> None:
    """Verify in the background, so that no page waits for a long ledger."""
    result, when = call.library.verified.get(call.root, (None, 0))
    is_new = result is not None and result.path is None
    due = call.library.links.files(call.root) and (is_new or now_ms() - when > RECHECK_AFTER_MS)
    if due and call.root not in _checking:
        _checking[call.root] = asyncio.create_task(_check(call))


async def _content(visit: Visit, name: str) -> Markup:
    try:
        if name not in pages():
            raise Refused("not_found", f"There is no page {name[:40]!r}.")
        return await draw_page(visit, pages()[name])
    except Refused as refusal:
        return await draw(visit, "parts/refused.html", {"refusal": refusal})


async def draw_frame(visit: Visit, name: str) -> Markup:
    call, library = visit.call, visit.call.library
    revision = library.revision(call.root, USER)  # First, so that no later change is missed.
    _check_if_due(call)
    content, page = await _content(visit, name), pages().get(name)
    verified, verified_ms = library.verified.get(call.root, (None, None))
    faults, waiting, events = list(verified.faults if verified else ()), 0, 0
    shown = [slot for slot in slots() if call.is_person or not slot.person_only]
    drawn = []
    try:
        if ledger := await library.find(call.root):
            faults, events = faults or [*filter(None, [ledger.fault])], ledger.head.seq
        waiting = sum((await inbox.counts(call)).values())
        drawn = [(s.place, await draw(visit, s.template, await s.load(visit))) for s in shown]
    except Refused as refusal:
        faults = faults or [Fault(refusal.code, refusal.message)]
    roots = sorted({call.root, *library.links.roots()}, key=lambda root: root.name.casefold())
    context = {
        "page": page,
        "content": content,
        "navigation": [each for each in pages().values() if each.order],
        "assets": [*(page.assets if page else ()), *(a for slot in shown for a in slot.assets)],
        "slots": drawn,
        "root": call.root,
        "roots": roots,
        "namesakes": Counter(root.name for root in roots),
        "revision": revision,
        "waiting": waiting,
        "events": events,
        "faults": faults,
        "verified_ms": verified_ms,
        "notices": await all_notices(call),
        "signer": inbox.default_signer(call) if call.is_person else "",
    }
    return await draw(visit, "frame.html", context)
