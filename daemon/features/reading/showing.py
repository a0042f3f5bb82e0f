"""An event in full. An entry comes with those around it, and a failure with what mended it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.archive.handlers import shown_alone
from aura.daemon.features.extraction.fixes import fix_of
from aura.daemon.features.reading.pieces import called, item_of, said
from aura.daemon.features.reading.work import facts_of, relative
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.file_changes import FileChanges
from aura.daemon.features.sessions.folding import one_line
from aura.daemon.features.sessions.titles import titles
from aura.daemon.ledger.view import View
from aura.schema.archive import Nearby, Passed, Show, Shown
from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured

NEARBY_CHARS_MAX = 300
CHANGES_MAX = 10
_SKIPPED = ("context", "reasoning", "retry", "usage", "other")


def _nearby(entry: Event) -> Nearby:
    item = item_of(entry)
    facts = item.facts
    if facts.kind == "tool_call":
        kind, text = "call", called(item)
    elif facts.kind == "tool_result":
        kind, text = f"result, {facts.outcome}", item.reason if facts.failed else said(item)
    else:
        kind, text = "error" if facts.failed else facts.kind, said(item)
    return Nearby(entry.id, one_line(f"{kind}: {text}", NEARBY_CHARS_MAX), facts.kind, facts.failed)


def _is_telling(entry: Event) -> bool:
    facts = facts_of(entry)
    is_blank = facts.kind == "reply" and entry.body and not entry.content().strip()
    return facts.failed or not (facts.kind in _SKIPPED or is_blank)


def _telling(entries: Iterable[Event], count: int) -> list[Nearby]:
    return list(map(_nearby, islice(filter(_is_telling, entries), count)))


def _after(view: View, conversation: str, seq: int) -> Iterator[Event]:
    while found := queries.entries(view, conversation, seq + 1, 2**62, queries.EVENTS_PER_READ):
        yield from (each for each in found if queries.current(view, each).id == each.id)
        seq = found[-1].seq


def _passed(view: View, entry: Event) -> Passed | None:
    result = (id := queries.last_result(view, entry)) and view.find(id)
    if not (result and facts_of(result).failed and (fix := fix_of(view, result))):
        return None
    changes = FileChanges(view)
    folder = changes.first_folder(entry.conversation or "")

    def change(call: Event) -> Nearby:
        paths = ", ".join(sorted(relative(path, folder) for path in changes.changed_by(call)))
        return Nearby(call.id, one_line(f"{item_of(call).body.tool} {paths}", NEARBY_CHARS_MAX))

    run = Nearby(fix.result.id, f"{called(item_of(fix.call))} → ok")
    return Passed(run, list(map(change, fix.changes[-CHANGES_MAX:])), len(fix.changes))


def _place(view: View, shown: Shown, around: int) -> Shown:
    entry, conversation = view.get(shown.event.id), shown.event.conversation or ""
    place = queries.place_of(entry)
    shown.title = titles(view, [conversation]).get(conversation, "")
    shown.before = _telling(queries.entries_before(view, conversation, place), around)[::-1]
    shown.after = _telling(_after(view, conversation, place), around)
    if facts_of(entry).kind == "tool_result" and (call := queries.call_of(view, entry)):
        shown.command = item_of(call).brief
    shown.passed = _passed(view, entry)
    return shown


async def show(call: Call, request: Show) -> Shown:
    shown = await shown_alone(call, request.id)
    if shown.event.type != EntryCaptured.event_type:
        return shown
    return await call.read(lambda view: _place(view, shown, request.around))


HANDLERS: Handlers = {Show: show}
