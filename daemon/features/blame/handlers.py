"""Answering who is behind a commit or a line, and which commits a conversation is behind."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.blame import history
from aura.daemon.features.blame.calls import CLOCK_SLACK_MS, Edit, work_of
from aura.daemon.features.blame.code import squeezed
from aura.daemon.features.blame.credit import Credit, Credits, may_account_for
from aura.daemon.features.blame.history import Line, Revision
from aura.daemon.features.memory import queries as memory
from aura.daemon.features.sessions import queries as sessions
from aura.daemon.features.sessions.file_changes import command_of
from aura.daemon.ledger.view import View
from aura.schema.blame import (
    Blame,
    Blamed,
    Commit,
    Commits,
    Dependent,
    ListSessionCommits,
    Origin,
    Quoted,
)
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.sessions import EntryBody
from aura.schema.times import iso, now_ms

CONVERSATIONS_MAX = 10
MEMORIES_MAX = 20
QUOTED_CHARS_MAX = 500
QUOTED_LINES_MAX = 8
FILE_BYTES_MAX = 16 << 20
# Later than this after a conversation's end, only a file's first commit is examined.
COMMITTED_WITHIN_MS = 3 * 86_400_000
COMMITS_EXAMINED_MAX = 60

_FILE_AND_LINE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?", re.DOTALL)


def _commit(revision: Revision) -> Commit:
    return Commit(revision.id, revision.subject, iso(revision.authored_ms))


def _quoted(event: Event, text: str, path: str = "") -> Quoted:
    text = text.strip("\r\n").rstrip()
    start = "\n".join(text.split("\n")[:QUOTED_LINES_MAX])[:QUOTED_CHARS_MAX]
    start += " …" * (start != text)
    return Quoted(event.id, event.conversation or "", iso(event.occurred_ms), start, path)


def _excerpt(edit: Edit, line: str) -> Quoted:
    """Quote an edit from the line that was asked about, or else from its first new line."""
    lines = edit.new_text.split("\n")
    new = [at for at, each in enumerate(lines) if squeezed(each) not in edit.old]
    asked = (at for at in new if line and line in squeezed(lines[at]))
    if not new:
        gone = (each for each in edit.old_text.split("\n") if squeezed(each) not in edit.new)
        return _quoted(edit.call, "\n".join(f"- {each}" for each in gone), edit.path)
    return _quoted(edit.call, "\n".join(lines[next(asked, new[0]) :]), edit.path)


def _prompt(view: View, conversation: str, time_ms: int) -> Quoted | None:
    """Return the last prompt before a time. One that the host wrote counts if none was typed."""
    for kind in (sessions.IS_TYPED, """instr(e.facts, '"kind":"prompt"')"""):
        where = f"""e.seq = (SELECT seq FROM events e WHERE conversation = ? AND +occurred_ms <= ?
            AND {kind} ORDER BY +occurred_ms DESC, seq DESC LIMIT 1)"""
        for event in view.select(where, (bytes.fromhex(conversation), time_ms)):
            if body := event.body_as(EntryBody):
                return _quoted(event, body.content() or body.label)
    return None


def _origin(view: View, credit: Credit, line: str) -> Origin | None:
    edit = next((edit for edit, _ in credit.weights.most_common(1)), None)
    call, committed = edit.call if edit else credit.commit_call, None
    if not (call and (session := sessions.find(view, credit.conversation))):
        return None
    if credit.commit_call and (body := credit.commit_call.body_as(EntryBody)):
        committed = _quoted(credit.commit_call, command_of(credit.commit_call, body))
    prompt = _prompt(view, session.id, call.occurred_ms)
    named = session.id, session.name, session.host, session.title
    return Origin(*named, credit.lines, prompt, _excerpt(edit, line) if edit else None, committed)


def _dependents(view: View, paths: set[str]) -> list[Dependent]:
    return [
        Dependent(each.memory.id, each.text.key, each.text.text)
        for each in memory.worded(view, memory.depending_on_files(view))
        if not paths.isdisjoint(each.text.files)
    ][:MEMORIES_MAX]


def _reply(
    view: View,
    credits: Sequence[Credit],
    revision: Revision | None,
    paths: set[str],
    *,
    lines: int = 1,
    line: str = "",
) -> Blamed:
    origins = (_origin(view, credit, line) for credit in credits[:CONVERSATIONS_MAX])
    return Blamed(
        conversations=[each for each in origins if each],
        commit=_commit(revision) if revision else None,
        lines=lines,
        memories=_dependents(view, paths),
    )


def _line_on_disk(folder: Path, top: Path, name: str, number: int) -> Line:
    file = Path(os.path.realpath(folder / name))
    file = file if file.exists() else Path(os.path.realpath(top / name))  # As Git prints paths.
    if not (file.is_relative_to(top) and file.is_file()):
        raise Refused("not_found", f"{name[:200]!r} is no file of this workspace. Check the path.")
    if file.stat().st_size > FILE_BYTES_MAX:
        raise Refused("too_large", f"{name} has over {FILE_BYTES_MAX:,} bytes. Blame its commit.")
    lines = file.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
    if not 1 <= number <= len(lines):
        raise Refused("bad_line", f"{name} has no line {number}. Give one from 1 to {len(lines)}.")
    return Line(file.relative_to(top).as_posix(), lines, number - 1)


async def _blame_line(call: Call, top: Path, name: str, number: int) -> Blamed:
    asked = await asyncio.to_thread(_line_on_disk, call.folder, top, name, number)
    line = await asyncio.to_thread(history.first_committed, top, asked)
    changes = []
    if line.revision:
        changes = await asyncio.to_thread(history.changes, top, line.revision.id, line.path)

    def read(view: View) -> Blamed:
        credits = Credits(view).of_line(asked.path, line, changes, now_ms())
        return _reply(
            view, credits, line.revision, {asked.path}, line=squeezed(line.lines[line.at])
        )

    return await call.read(read)


async def blame(call: Call, request: Blame) -> Blamed:
    top, target = repository.top_of(call.folder), request.target.replace("\0", "").strip()
    if place := _FILE_AND_LINE.fullmatch(target):
        return await _blame_line(call, top, place[1], int(place[2]))
    revision = await asyncio.to_thread(history.revision, top, target)
    changes = await asyncio.to_thread(history.changes, top, revision.id)

    def read(view: View) -> Blamed:
        credits, lines = Credits(view).of_commit(revision, changes)
        paths = {path for each in changes for path in (each.path, each.old_path)}
        return _reply(view, credits, revision, paths, lines=lines)

    return await call.read(read)


async def session_commits(call: Call, request: ListSessionCommits) -> Commits:
    top = repository.top_of(call.folder)

    def read(view: View) -> Commits:
        id = sessions.known_conversation(view, request.conversation)
        if not (id and (session := sessions.find(view, id))):
            raise Refused(
                "not_found",
                "Nothing of this session is here yet, or it was erased. Sessions lists the others.",
            )
        credits, work = Credits(view), work_of(view, id)
        if not ((work.names or work.committing_ms) and repository.head_commit(top)):
            return Commits(commits=[])
        suspects, pending, found = [], set(work.names), []
        for revision in history.committed_since(top, session.first_ms - CLOCK_SLACK_MS):
            touched = {path.rpartition("/")[2] for path in revision.paths}
            is_soon = revision.authored_ms <= session.last_ms + COMMITTED_WITHIN_MS
            if touched & (work.names if is_soon else pending) or work.was_committing(revision):
                suspects.append(revision)
                pending -= touched
        for revision in suspects[:COMMITS_EXAMINED_MAX]:
            changes = history.changes(top, revision.id)
            is_likely = work.was_committing(revision) or may_account_for(work.code, changes)
            if is_likely and credits.names(id, revision, changes):
                found.append(_commit(revision))
        return Commits(commits=found, complete=len(suspects) <= COMMITS_EXAMINED_MAX)

    return await call.read(read)


HANDLERS: Handlers = {Blame: blame, ListSessionCommits: session_commits}
