"""Read a log and its subagents' logs into what a ledger would hold, with no ledger."""

from collections import defaultdict
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from aura.daemon.features.sessions.folding import Turn, fold
from aura.daemon.features.sessions.session import Session
from aura.daemon.hosts.discovery import PEEK_BYTES, SUFFIXES, is_log
from aura.daemon.hosts.host import Host
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.log import Log
from aura.daemon.hosts.reader import Entry
from aura.daemon.hosts.stored_log import log_at
from aura.daemon.ledger.redact import mask, masked
from aura.schema.capture import Finding
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_id, origin_key
from aura.schema.sessions import EntryCaptured, SessionDescribed

NEIGHBOURS_MAX = 2_000


class Replay(NamedTuple):
    sessions: list[tuple[Session, list[Turn]]]  # The file's own conversation comes first.
    findings: list[Finding]


def replay(path: Path) -> Replay:
    events: defaultdict[str, list[Event]] = defaultdict(list)
    seen: dict[str, Event] = {}
    log = _read(path, events, seen)
    findings = [replace(each, message=mask(each.message)) for each in log.findings.in_order()]
    if not events and log.reader is None and findings:
        raise Refused("nothing_to_replay", f"{path}: {findings[0].message} Check the path.")
    if not events:  # Hosts leave such logs when a conversation is closed at once.
        host = log.reader.host if log.reader else ""
        empty = Session(conversation_id(""), host, 0, 0, 0, 0, 0, 0, name=mask(path.name))
        return Replay([(empty, [])], findings)
    if log.reader:
        _read_subagents(path.resolve(), HOSTS[log.reader.host], events, seen)
    main, *others = (_session(id, each) for id, each in events.items())
    sessions, parents = {session.id: session for session, _ in (main, *others)}, _parents(events)
    for session, _ in others:
        parent = parents.get(session.id, "")
        session.parent = parent if parent in sessions and parent != session.id else main[0].id
        sessions[session.parent].subagents.append(session)
    return Replay([main, *others], findings)


def _read(path: Path, events: defaultdict[str, list[Event]], seen: dict[str, Event]) -> Log:
    """Add the entries that no log has given yet. A child's log may repeat its parent's."""
    log = log_at(path)
    ids: dict[str, str] = {}
    top_level = ""  # A resumed log may hold records under an earlier id. It is one conversation.
    for entry in chain.from_iterable(log.whole()):
        if entry.session not in ids:
            ids[entry.session] = conversation_id(entry.session)
            if not (isinstance(entry.facts, SessionDescribed) and entry.facts.parent):
                ids[entry.session] = top_level = top_level or ids[entry.session]
        if entry.withdraws:
            prompt = seen.get(entry.withdraws)
            is_own = prompt and prompt.conversation == ids[entry.session]
            if prompt and is_own and isinstance(prompt.facts, EntryCaptured):
                prompt.facts = prompt.facts.as_withdrawn(not entry.is_redo)
        elif not entry.derived and entry.key not in seen:
            event = seen[entry.key] = _event(len(seen) + 1, entry)
            event.conversation = ids[entry.session]
            events[event.conversation].append(event)
    return log


def _parents(events: dict[str, list[Event]]) -> dict[str, str]:
    """A call knows its child's parent exactly, where the child's log may give a shared id."""
    parents: dict[str, str] = {}
    for id, own in events.items():
        for facts in (event.facts for event in own):
            if isinstance(facts, EntryCaptured) and facts.child:
                parents[facts.child] = id
            elif isinstance(facts, SessionDescribed) and facts.parent:
                parents.setdefault(id, facts.parent)
    return parents


def _read_subagents(
    path: Path, host: Host, events: defaultdict[str, list[Event]], seen: dict[str, Event]
) -> None:
    """Read the logs that name a conversation here as their parent, or that a call here names."""
    nearby = list(host.subagent_logs(path))
    if _parents(events).keys() - events.keys():  # The logs may have been copied to one folder.
        nearby += path.parent.glob("*")
    logs = (log for log in dict.fromkeys(nearby) if host.store or log.name.endswith(SUFFIXES))
    logs = (log for log in logs if log != path and is_log(log))
    openings = {log: found for log in islice(logs, NEIGHBOURS_MAX) if (found := _opening(log))}
    while openings:
        named = _parents(events)
        due = [log for log, (_, id, parent) in openings.items() if id in named or parent in events]
        if not due:
            return
        for log in sorted(due, key=openings.__getitem__):
            del openings[log]
            with suppress(OSError):
                _read(log, events, seen)


def _opening(path: Path) -> tuple[int, str, str] | None:
    """Return when a log began, its conversation, and the one that ran it as a subagent."""
    with suppress(OSError):
        for entry in chain.from_iterable(log_at(path).whole(PEEK_BYTES)):
            if isinstance(entry.facts, SessionDescribed):
                return entry.occurred_ms, conversation_id(entry.session), entry.facts.parent or ""
    return None


def _event(seq: int, entry: Entry) -> Event:
    body = masked(entry.body, json.encode(entry.body))
    id, time = origin_key(entry.facts.host, entry.key).hex(), entry.occurred_ms
    return Event(seq, id, time, time, "host", "import", "shared", None, 0, entry.facts, body)


def _session(id: str, events: list[Event]) -> tuple[Session, list[Turn]]:
    turns = fold(events)
    facts = [event.facts for event in events if isinstance(event.facts, EntryCaptured)]
    times = [event.occurred_ms for event in events if event.occurred_ms] or [0]
    first = events[0].facts
    assert isinstance(first, EntryCaptured | SessionDescribed)
    session = Session(
        id,
        first.host,
        min(times),
        max(times),
        tokens_in=sum(each.tokens_in for each in facts),
        tokens_out=sum(each.tokens_out for each in facts),
        calls=sum(turn.calls for turn in turns),
        failures=sum(bool(item.results) for turn in turns for item in turn.failures),
    )
    prompts = [turn.prompt for turn in turns if turn.prompt]
    opening = min(prompts, key=lambda prompt: prompt.facts.withdrawn, default=None)
    session.describe(events, opening.body if opening else None)
    return session, turns
