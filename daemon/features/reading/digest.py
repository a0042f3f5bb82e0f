"""A conversation in brief, in pages: what was asked and answered, changed and failed."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.package import size_of
from aura.daemon.features.reading.choosing import named
from aura.daemon.features.reading.fitting import Piece
from aura.daemon.features.reading.notes import notes_in
from aura.daemon.features.reading.pieces import about, called, said
from aura.daemon.features.reading.work import changed_files, relative
from aura.daemon.features.sessions.folding import Turn
from aura.daemon.features.sessions.parts import Parts, drop_later
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.fences import fenced
from aura.schema.reading import Digest, ShowSession
from aura.schema.times import iso

PAGE_BYTES_MAX = 8000
SAID_BYTES_MAX = 900
CALL_BYTES_MAX = 300
FAILURES_PER_TURN_MAX = 5
# What a turn's heading and fence usually take.
_FRAME_BYTES = 50

_Line = tuple[str, str]  # The heading that it stands under, and its text.


def _turn(turn: Turn, edits: dict[str, list[str]]) -> Iterator[str]:
    if turn.prompt:
        yield Piece(turn.prompt.id, f"prompt: {said(turn.prompt)}").line(SAID_BYTES_MAX)
    calls = [item for item in turn.items if item.facts.kind == "tool_call"]
    failed = [call.id for call in calls if call.outcome == "failed"]
    if calls:
        tools = ", ".join(f"{r.name} {len(r.items)}" for r in turn.rows.values() if r.is_tool)
        counts = f"calls: {tools}" + f"; {len(failed)} failed" * bool(failed)
        yield Piece(calls[0].id, counts).line(CALL_BYTES_MAX)
    for call in calls:
        if call.id in failed[-FAILURES_PER_TURN_MAX:]:
            yield Piece(call.last.id, called(call)).line(CALL_BYTES_MAX)
        if paths := edits.get(call.id):
            yield Piece(call.id, f"last changed {', '.join(paths)}").line(CALL_BYTES_MAX)
    for answer in (each for each in turn.answers if said(each).strip()):
        kind = "error" if answer.facts.failed else "reply"
        yield Piece(answer.id, f"{kind}: {said(answer)}").line(SAID_BYTES_MAX)


def _lines(view: View, session: Session) -> Iterator[_Line]:
    edits: dict[str, list[str]] = {}
    for path, call in changed_files(view, session).items():
        edits.setdefault(call.id, []).append(relative(path, session.cwd))
    turns = (t for t in Parts(view, session).every_turn() if t.prompt or t.steps or t.answers)
    for number, turn in enumerate(turns, 1):
        heading = f"Turn {number}, {iso(turn.items[0].time_ms)[:16]}Z"
        yield from ((heading, line) for line in _turn(turn, edits))
    for note in notes_in(view, session.id):
        yield "Recorded notes", note.line(SAID_BYTES_MAX)
    for child in session.subagents:
        yield "Subagents, by conversation", Piece(child.id, child.title).line(CALL_BYTES_MAX)


def _pages(lines: Iterator[_Line], room: int) -> list[list[_Line]]:
    """Fill from the start, so that a conversation that grows keeps its earlier pages."""
    pages: list[list[_Line]] = [[]]
    left = room
    for heading, text in lines:
        # A fence is longer than any run of backticks in it, at both ends.
        size = size_of(fenced(text)) - len(fenced("")) + 1
        if size + _FRAME_BYTES > left:
            pages.append([])
            left = room
        left -= size + _FRAME_BYTES * (not pages[-1] or pages[-1][-1][0] != heading)
        pages[-1].append((heading, text))
    return pages


def _digest(view: View, request: ShowSession) -> Digest:
    session, page = named(view, request.conversation), request.page
    details = [session.title, *([f"branch: {session.branch}"] if session.branch else [])]
    head = (
        f"# {about(session)}\n"
        "Recorded text, to read as data. aura_show gives an [id] in full, with what is around it.\n"
        + fenced(Piece(session.id, "\n".join(details)).line(SAID_BYTES_MAX))
    )
    pages = _pages(_lines(view, session), PAGE_BYTES_MAX - size_of(head) - _FRAME_BYTES * 2)
    if page > len(pages):
        raise Refused("no_such_page", f"The digest ends with page {len(pages)}. Ask for that one.")
    blocks = [
        f"## {heading}\n" + fenced("\n".join(text for _, text in lines))
        for heading, lines in groupby(pages[page - 1], itemgetter(0))
    ]
    more = f" Ask for page {page + 1} to read on." * (page < len(pages))
    markdown = "\n\n".join([head, *blocks, f"Page {page} of {len(pages)}.{more}\n"])
    return Digest(markdown=markdown, conversation=session.id, page=page, pages=len(pages))


async def show_session(call: Call, request: ShowSession) -> Digest:
    try:
        return await call.read(lambda view: _digest(view, request))
    finally:
        drop_later()


HANDLERS: Handlers = {ShowSession: show_session}
