"""Finding conversations by time, host, branch, title and changed file."""

from heapq import merge
from itertools import islice
from pathlib import Path, PurePath

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.dispatch import person_only
from aura.daemon.features.index.documents import TRAIT_BITS, facet
from aura.daemon.features.index.parts import WORK
from aura.daemon.features.index.postings import Filters, Index
from aura.daemon.features.index.query import all_of, tokens_of
from aura.daemon.features.index.words import split
from aura.daemon.features.reading.notes import only_noted
from aura.daemon.features.reading.work import relative
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.file_changes import FileChanges
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.reading import ListedSession, ListSessions, SessionList
from aura.schema.times import iso, parse_time


def _period(request: ListSessions) -> tuple[int, int]:
    since = parse_time(request.since) if request.since else 0
    until = parse_time(request.until, end_of_day=True) if request.until else 2**62
    if since > until:
        raise Refused("bad_time", "`since` is later than `until`, so nothing can match. Swap them.")
    return since, until


def _calls_naming(view: View, name: str) -> dict[bytes, list[int]]:
    """Return each conversation's calls, and its subagents', that have the words of a name."""
    is_call = all_of([facet("kind", "tool_call")])
    words = all_of(tokens) if (tokens := tokens_of(split(name))) else is_call
    index = Index(view.db, view.last_seq(), Filters((is_call,)))
    rows = index.newest_on(WORK, words, view.last_seq())
    return queries.by_conversation(view, (row >> TRAIT_BITS for row in rows))


def _has_changed(view: View, session: Session, name: PurePath, seqs: list[int]) -> bool:
    """A relative name is any whole run of a path's parts, so it may be a folder or a file's end."""
    changes = FileChanges(view)
    paths = [path for call in view.by_seq(seqs).values() for path in changes.changed_by(call)]
    inside = paths if name.is_absolute() else [relative(path, session.cwd) for path in paths]
    return any(f"/{name.as_posix().strip('/')}/" in f"/{path}/" for path in inside)


def _age(session: Session) -> int:
    return -session.last_ms


def _listed(session: Session, root: Path) -> ListedSession:
    return ListedSession(
        session.id,
        session.name,
        session.host,
        session.title,
        session.branch,
        iso(session.first_ms),
        iso(session.last_ms),
        session.calls,
        session.failures,
        str(root),
    )


async def _found_in(call: Call, root: Path, request: ListSessions) -> list[ListedSession]:
    period, words = _period(request), (request.title or "").casefold().split()
    file = PurePath(relative(request.file or "", call.folder.as_posix()))

    def read(view: View) -> list[ListedSession]:
        calls = _calls_naming(view, file.name) if file.name else None
        logged = queries.latest(view, request.host or "", *period, calls)
        noted = sorted(() if request.host or file.name else only_noted(view, *period), key=_age)
        found = (
            _listed(session, root)
            for session in merge(logged, noted, key=_age)
            if all(word in session.title.casefold() for word in words)
            if not request.branch or request.branch in session.branches
            if not calls or _has_changed(view, session, file, calls[bytes.fromhex(session.id)])
        )
        return list(islice(found, request.offset + request.limit + 1))

    return await call.library.read(root, read, personal=call.is_person)


async def list_sessions(call: Call, request: ListSessions) -> SessionList:
    if request.all and not call.is_person:
        raise person_only("session list --all")
    roots = call.library.links.roots() if request.all else [call.root]
    found = [each for root in roots for each in await _found_in(call, root, request)]
    found.sort(key=lambda each: each.last, reverse=True)
    end = request.offset + request.limit
    more = end if len(found) > end else None
    return SessionList(sessions=found[request.offset : end], next_offset=more)


HANDLERS: Handlers = {ListSessions: list_sessions}
