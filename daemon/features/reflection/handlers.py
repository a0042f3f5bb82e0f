"""Measures a reflection, hands out its pages, and records how far it has come.

A page's name holds all the state of a reading: its stage, the last event that is done, and the
last event that the person agreed to. A page that was handed out but not finished comes again.
"""

import re
from itertools import islice

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.reflection import instructions
from aura.daemon.features.reflection.reading import Known, pages_of_words, size_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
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

_PAGE = re.compile(r"(start|words)-(\d{1,15})-(\d{1,15})")


def _reflected_through(view: View) -> int:
    latest = view.select("e.type = ?", [Reflected.event_type], limit=1, newest_first=True)
    return next((e.facts.through for e in latest if isinstance(e.facts, Reflected)), 0)


def _leads(view: View, known: Known, after: int) -> list[str]:
    return []


def _page(parts: list[str], next_page: str) -> ReflectionPage:
    ending = instructions.GO_ON.format(page=next_page)
    return ReflectionPage(text="\n".join([*parts, "", ending]), next=next_page)


def _first_page(known: Known, leads: list[str], after: int, until: int) -> ReflectionPage:
    parts = [instructions.TASK]
    for heading, lines in ((instructions.KNOWN, known.lines()), (instructions.LEADS, leads)):
        parts += ["", heading, *lines] if lines else []
    return _page(parts, f"words-{after}-{until}")


def _measure(view: View, again: bool) -> ReflectionSize:
    known, after, until = Known(view), 0 if again else _reflected_through(view), view.last_seq()
    pages = list(islice(pages_of_words(view, known, after, until), PAGES_MAX))
    through = pages[-1].through if pages else until
    leads = _leads(view, known, after)
    texts = [_first_page(known, leads, after, through).text] if pages or leads else []
    texts += [_page([instructions.WORDS, *page.lines], "").text for page in pages]
    return ReflectionSize(
        prompts=sum(page.prompts for page in pages),
        leads=len(leads),
        pages=len(texts),
        bytes=sum(map(size_of, texts)),
        has_more=through < until,
        page=(first := f"start-{after}-{through}"),
        request=request_to_reflect(first),
    )


async def measure(call: Call, request: MeasureReflection) -> ReflectionSize:
    return await call.read(lambda view: _measure(view, request.again))


def _read(view: View, stage: str, after: int, until: int) -> ReflectionPage:
    if not after <= until <= view.last_seq():
        raise _no_such_page()
    known = Known(view)
    if stage == "start":
        return _first_page(known, _leads(view, known, after), after, until)
    if words := next(pages_of_words(view, known, after, until), None):
        return _page([instructions.WORDS, *words.lines], f"words-{words.through}-{until}")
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
    page = await call.read(lambda view: _read(view, stage, after, until))
    done = after if page.next else until

    def advance(batch: Batch) -> None:
        if done > _reflected_through(batch.view):
            batch.append(Reflected(done))

    if stage == "words" and done:
        await call.write(advance)
    return page


HANDLERS: Handlers = {Reflect: reflect, MeasureReflection: measure}
