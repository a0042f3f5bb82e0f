"""Read a log and its subagents' logs into what a ledger would hold, with no ledger."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from aura.daemon.features.sessions.folding import Turn, fold
from aura.daemon.features.sessions.session import Session
from aura.daemon.hosts.discovery import SUFFIXES, described
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.log import Log
from aura.daemon.hosts.reader import Entry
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
    log = _read(path, events)
    findings = [replace(each, message=mask(each.message)) for each in log.findings.in_order()]
    if not events and log.reader is None and findings:
        raise Refused("nothing_to_replay", f"{path}: {findings[0].message} Check the path.")
    if not events:  # Hosts leave such logs when a conversation is closed at once.
        host = log.reader.host if log.reader else ""
        empty = Session(conversation_id(""), host, 0, 0, 0, 0, 0, 0, name=mask(path.name))
        return Replay([(empty, [])], findings)
    facts = [event.facts for each in events.values() for event in each]
    wanted = {each.child for each in facts if isinstance(each, EntryCaptured) and each.child}
    for neighbour in _neighbours(path) if wanted - events.keys() else ():
        with suppress(OSError):
            opening = described(neighbour)
            if opening and conversation_id(opening.session) in wanted - events.keys():
                _read(neighbour, events)
    main, *others = (_session(id, each) for id, each in events.items())
    main[0].parent, main[0].subagents = None, [session for session, _ in others]
    for session, _ in others:
        session.parent = main[0].id
    return Replay([main, *others], findings)


def _read(path: Path, events: defaultdict[str, list[Event]]) -> Log:
    log = Log(path)
    ids: dict[str, str] = {}
    top_level = ""  # A resumed log may hold records under an earlier id. It is one conversation.
    with path.open("rb") as stream:
        for seq, entry in enumerate(chain.from_iterable(log.read(stream)), 1):
            if entry.session not in ids:
                ids[entry.session] = conversation_id(entry.session)
                if not (isinstance(entry.facts, SessionDescribed) and entry.facts.parent):
                    ids[entry.session] = top_level = top_level or ids[entry.session]
            if not entry.derived:
                events[ids[entry.session]].append(_event(seq, entry))
    return log


def _event(seq: int, entry: Entry) -> Event:
    body = masked(entry.body, json.encode(entry.body))
    id, time = origin_key(entry.facts.host, entry.key).hex(), entry.occurred_ms
    return Event(seq, id, time, time, "host", "import", "shared", None, 0, entry.facts, body)


def _neighbours(path: Path) -> Iterator[Path]:
    """Yield the files among which the hosts put a log's subagents."""
    path = path.resolve()
    found = chain(*(host.subagent_logs(path) for host in HOSTS.values()), path.parent.glob("*"))
    return islice((p for p in found if p.name.endswith(SUFFIXES) and p.is_file()), NEIGHBOURS_MAX)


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
    session.describe(events, next((turn.prompt.body.text for turn in turns if turn.prompt), ""))
    return session, turns
