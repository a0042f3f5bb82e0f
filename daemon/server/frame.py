"""The frame around every live page: navigation, workspace, and the ledger's verified state."""

import asyncio
from collections import Counter
from contextlib import suppress
from pathlib import Path

from markupsafe import Markup

from aura.daemon.core import inbox
from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import perform
from aura.daemon.core.links import USER
from aura.daemon.core.notices import all_notices
from aura.daemon.core.pages import Slot, Visit, draw, draw_page
from aura.daemon.core.progress import tracked
from aura.daemon.core.rebuilding import rebuild_progress
from aura.daemon.server.confinement import Confinement
from aura.schema.errors import Refused
from aura.schema.ledger import Fault, Verify
from aura.schema.times import now_ms

RECHECK_AFTER_MS = 3_600_000

_checking: dict[Path, asyncio.Task[None]] = {}


async def _check(call: Call) -> None:
    try:
        request = Verify(workspace=str(call.folder), quick=True)
        # If the ledger cannot be opened, the page says why.
        with suppress(Refused), tracked(request, call.library.stopping.is_set):
            await perform(call.library, call.author, request)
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
        if not (page := visit.call.library.app.pages.get(name)):
            raise Refused("not_found", f"There is no page {name[:40]!r}.")
        return await draw_page(visit, page)
    except Refused as refusal:
        return await draw(visit, "refused.html", {"refusal": refusal})


async def _drawn_slots(visit: Visit, shown: list[Slot]) -> list[tuple[str, Markup]]:
    """A slot that is refused is left out. That is no fault of the ledger."""
    drawn: list[tuple[str, Markup]] = []
    for slot in shown:
        with suppress(Refused):
            drawn.append((slot.place, await draw(visit, slot.template, await slot.load(visit))))
    return drawn


async def draw_frame(visit: Visit, name: str, confinement: Confinement | None) -> Markup:
    call, library = visit.call, visit.call.library
    revision = library.revision(call.root, USER)  # First, so that no later change is missed.
    _check_if_due(call)
    content, page = await _content(visit, name), library.app.pages.get(name)
    verified, verified_ms = library.verified.get(call.root, (None, None))
    faults, events = list(verified.faults if verified else ()), 0
    try:
        if ledger := await library.find(call.root):
            faults, events = faults or [*filter(None, [ledger.fault])], ledger.head.seq
    except Refused as refusal:
        faults = faults or [Fault(refusal.code, refusal.message)]
    notices, waiting, signer = await all_notices(call), 0, ""
    try:
        waiting = sum((await inbox.counts(call)).values())
        signer = inbox.default_signer(call) if call.is_person else ""
    except Refused as refusal:
        if not faults and refusal.message not in notices:
            notices.append(refusal.message)
    slots = library.app.all(lambda feature: feature.slots)
    shown = [slot for slot in slots if call.is_person or not slot.person_only]
    others = [] if confinement else library.links.roots()
    roots = sorted({call.root, *others}, key=lambda root: root.name.casefold())
    pages = [each for each in library.app.pages.values() if call.is_person or not each.person_only]
    context = {
        "page": page,
        "content": content,
        "navigation": [each for each in pages if each.order],
        "assets": [*(page.assets if page else ()), *(a for slot in shown for a in slot.assets)],
        "slots": await _drawn_slots(visit, shown),
        "root": call.root,
        "roots": roots,
        "namesakes": Counter(root.name for root in roots),
        "revision": revision,
        "waiting": waiting,
        "events": events,
        "faults": faults,
        "verified_ms": verified_ms,
        "notices": confinement.notices(notices) if confinement else notices,
        "rebuild": await rebuild_progress(call),
        "signer": signer,
    }
    return await draw(visit, "frame.html", context)
