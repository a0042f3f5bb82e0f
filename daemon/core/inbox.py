"""One inbox, and one `review` operation, for everything that awaits a person."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aura.daemon.core.call import Call, Handlers
from aura.schema.browser import login_name
from aura.schema.review import (
    Awaiting,
    Inbox,
    InboxReply,
    Review,
    Reviewed,
    ReviewSettings,
    Signature,
)
from aura.schema.settings import load_settings


class InboxSection(NamedTuple):
    """What one feature adds to the inbox."""

    order: int
    # Counts the waiting items by kind. Every page and package calls it, so it must be quick.
    tally: Callable[[Call], Awaitable[dict[str, int]]]
    # Lists the waiting items up to a limit, oldest first. It is skipped if nothing is counted.
    load: Callable[[Call, int], Awaitable[list[Awaiting]]]
    # Carry out a review, or return None if the id is not one of this section's.
    review: Callable[[Call, Review], Awaitable[Reviewed | None]]
    # Counts the signed items that need another review. The package does not use it.
    tally_signed: Callable[[Call], Awaitable[dict[str, int]]] | None = None


def _sections(call: Call) -> list[InboxSection]:
    sections = call.library.app.all(lambda feature: feature.inbox)
    return sorted(sections, key=lambda section: section.order)


def default_signer(call: Call) -> str:
    return load_settings(call.library.home, ReviewSettings).signer or login_name() or "person"


def signature(call: Call, signer: str, reason: str = "") -> Signature:
    return Signature(" ".join(signer.split()) or default_signer(call), reason.strip())


async def _tally(call: Call, section: InboxSection, *, signed: bool) -> dict[str, int]:
    found = await section.tally(call)
    return found | await section.tally_signed(call) if signed and section.tally_signed else found


async def counts(call: Call, *, signed: bool = True) -> dict[str, int]:
    found: dict[str, int] = {}
    for section in _sections(call):
        found |= await _tally(call, section, signed=signed)
    return found


async def inbox(call: Call, request: Inbox) -> InboxReply:
    items, waiting = list[Awaiting](), dict[str, int]()
    for section in _sections(call):
        waiting |= (tally := await _tally(call, section, signed=True))
        if any(tally.values()):
            items += await section.load(call, request.limit)
    items.sort(key=lambda item: item.deferred)
    return InboxReply(items=items[: request.limit], counts=waiting, total=sum(waiting.values()))


async def review(call: Call, request: Review) -> Reviewed:
    request.check_edit()
    request.id = await call.whole_id(request.id)
    request.replaces = request.replaces and await call.whole_id(request.replaces)
    for section in _sections(call):
        if reviewed := await section.review(call, request):
            return reviewed
    raise request.not_found()


HANDLERS: Handlers = {Inbox: inbox, Review: review}
