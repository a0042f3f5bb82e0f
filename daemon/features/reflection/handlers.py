"""Measures a reflection, hands out its pages, and records how far it has come.

A page's name holds all the state of a reading: its stage, the last event that is done, and the
last event that the person agreed to. A page that was handed out but not finished comes again.
"""

import re
from bisect import bisect_right
from itertools import accumulate, islice

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.dispatch import perform
from aura.daemon.features.reflection import instructions
from aura.daemon.features.reflection.reading import (
    PAGE_BYTES_MAX,
    Known,
    line_bytes,
    pages_of_words,
)
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.extraction import Extract
from aura.schema.reflection import (
    MeasureReflection,
    Reflect,
    Reflected,
    ReflectionPage,
    ReflectionSize,
    request_to_reflect,
)

# A longer history takes several reflections, so that the cost of one is bounded.
PAGES_MAX = 40
LEADS_READ_MAX = 40

_PAGE = re.compile(r"(start|leads|words)-(\d{1,15})-(\d{1,15})")


def _reflected_through(view: View) -> int:
    latest = view.select("e.type = ?", [Reflected.event_type], limit=1, newest_first=True)
    return next((e.facts.through for e in latest if isinstance(e.facts, Reflected)), 0)


async def _leads(call: Call, after: int) -> list[str]:
    """Return the best leads that have recurred since an event, as far as they fit a page."""
    asking = Extract(workspace=str(call.folder), prompts=1, leads=LEADS_READ_MAX)
    found = (await perform(call.library, call.author, asking)).leads

    def recurring(view: View) -> list[str]:
        return [
            lead.for_model()
            for lead in found
            if any(event.seq > after for event in view.by_id(lead.sources).values())
        ]

    texts = await call.read(recurring)
    return texts[: bisect_right(list(accumulate(map(line_bytes, texts))), PAGE_BYTES_MAX)]


def _page(heading: str, lines: list[str], next_page: str) -> ReflectionPage:
    ending = instructions.GO_ON.format(page=next_page)
    return ReflectionPage(text="\n".join([heading, *lines, "", ending]), next=next_page)


def _first_page(known: Known, next_page: str) -> ReflectionPage:
    listed = ["", instructions.KNOWN, *lines] if (lines := known.lines()) else []
    ending = instructions.BEGIN.format(page=next_page)
    return ReflectionPage(text="\n".join([instructions.TASK, *listed, "", ending]), next=next_page)


def _measure(view: View, leads: list[str], after: int) -> ReflectionSize:
    known, until = Known(view), view.last_seq()
    words = list(islice(pages_of_words(view, known, after, until), PAGES_MAX))
    through = words[-1].through if words else until
    first = f"start-{after}-{through}"
    pages = [_page(instructions.LEADS, leads, first)] if leads else []
    pages += [_page(instructions.WORDS, page.lines, first) for page in words]
    pages += [_first_page(known, first)] if pages else []
    return ReflectionSize(
        prompts=sum(page.prompts for page in words),
        leads=len(leads),
        pages=len(pages),
        bytes=sum(line_bytes(page.text) for page in pages),
        has_more=through < until,
        page=first,
        request=request_to_reflect(first),
    )


async def measure(call: Call, request: MeasureReflection) -> ReflectionSize:
    after = 0 if request.again else await call.read(_reflected_through)
    leads = await _leads(call, after)
    return await call.read(lambda view: _measure(view, leads, after))


def _words(view: View, after: int, until: int) -> ReflectionPage:
    known = Known(view)
    if words := next(pages_of_words(view, known, after, until), None):
        return _page(instructions.WORDS, words.lines, f"words-{words.through}-{until}")
    has_more = any(pages_of_words(view, known, until, view.last_seq()))
    return ReflectionPage(text=instructions.DONE + instructions.MORE * has_more)


def _no_such_page() -> Refused:
    return Refused(
        "not_found",
        "There is no such page. Give the name that the last page ended with, or give none to "
        "start after the last finished page.",
    )


async def reflect(call: Call, request: Reflect) -> ReflectionPage:
    if not request.page:
        size = await measure(call, MeasureReflection())
        if not size.pages:
            return ReflectionPage(text=instructions.NOTHING_NEW)
        text = instructions.ASK.format(size=size, page=size.page)
        return ReflectionPage(text=text, next=size.page)
    if not (named := _PAGE.fullmatch(request.page.strip())):
        raise _no_such_page()
    stage, after, until = named[1], int(named[2]), int(named[3])
    if not after <= until <= await call.read(View.last_seq):
        raise _no_such_page()
    leads = [] if stage == "words" else await _leads(call, after)
    if stage == "start":
        following = f"{'leads' if leads else 'words'}-{after}-{until}"
        return await call.read(lambda view: _first_page(Known(view), following))
    if leads:
        return _page(instructions.LEADS, leads, f"words-{after}-{until}")
    page = await call.read(lambda view: _words(view, after, until))
    if (done := after if page.next else until) != await call.read(_reflected_through):
        await call.write(lambda batch: batch.append(Reflected(done)))
    return page


HANDLERS: Handlers = {Reflect: reflect, MeasureReflection: measure}
