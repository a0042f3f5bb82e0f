"""Which conversation is meant: by an id, by a host's name, or by nothing at all."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from aura.daemon.core import repository
from aura.daemon.features.reading.notes import noted
from aura.daemon.features.reading.work import facts_of, last_step
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import conversation_of
from aura.schema.known_hosts import KNOWN_HOSTS

CANDIDATES_MAX = 20
OTHERS_NAMED_MAX = 3
HOUR_MS = 3_600_000
# A conversation that is less likely to be meant counts as this much older.
ELSEWHERE_MS = 72 * HOUR_MS
SCRIPTED_MS = 24 * HOUR_MS
ONLY_TALK_MS = HOUR_MS


class Caller(NamedTuple):
    session: str | None
    folder: Path
    is_agent: bool


def hosts_named(text: str) -> list[str]:
    """Return the hosts that a text names, in its order. A file such as CLAUDE.md is not one."""
    names = {
        word.lower(): host
        for host, basics in KNOWN_HOSTS.items()
        for word in (host, basics.title, basics.title.split()[0])
    }
    words = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    found = re.findall(rf"(?<![a-z./_-])({words})(?![a-z0-9/_-]|\.[a-z])", text.lower())
    return [names[word] for word in found]


def named(view: View, name: str) -> Session:
    id = queries.known_conversation(view, name)
    if not (id and (session := queries.find(view, id) or noted(view, id))):
        raise Refused(
            "not_found",
            f"No conversation here has the id {name!r}. `aura session list` shows those there are.",
        )
    return session


def _own(view: View, caller: Caller) -> Session | None:
    """Return the caller's conversation, or the one for which it works as a subagent."""
    own = (id := conversation_of(caller.session)) and queries.find(view, id)
    return (own and own.parent and queries.find(view, own.parent)) or own or None


def _is_asking(view: View, session: Session) -> bool:
    """A caller may not know its own conversation, but its log ends with the request."""
    last = last_step(view, session)
    facts = last and facts_of(last)
    is_own_call = bool(facts and facts.kind == "tool_call" and facts.echo)
    return bool(last and is_own_call and "handoff" in last.content())


def _handicap_ms(view: View, session: Session, folder: Path, branch: str) -> int:
    is_near = Path(session.cwd).is_relative_to(folder) or folder.is_relative_to(session.cwd)
    is_elsewhere = not is_near or bool(branch and session.branch and session.branch != branch)
    prompt = next(iter(queries.prompts(view, session.id, 1)), None)
    has_worked = any(not facts_of(call).echo for call, _ in queries.calls(view, session.id, 8))
    return (
        ELSEWHERE_MS * is_elsewhere
        + SCRIPTED_MS * bool(prompt and facts_of(prompt).scripted)
        + ONLY_TALK_MS * (not has_worked)
    )


def _was_answered(view: View, session: Session) -> bool:
    entries = map(facts_of, queries.entries_before(view, session.id))
    return any(facts.kind in ("reply", "tool_call") and not facts.echo for facts in entries)


def _candidates(view: View, caller: Caller, host: str) -> Iterator[Session]:
    own = _own(view, caller)
    for session in queries.latest(view, host):
        is_own = (own and own.id == session.id) or (caller.is_agent and _is_asking(view, session))
        if not is_own and _was_answered(view, session):
            yield session


def likeliest(view: View, caller: Caller, count: int, host: str = "") -> list[Session]:
    """Return the conversations that the caller may be asked to continue, the likeliest first."""
    branch = repository.branch_of(caller.folder) or ""
    best: list[tuple[int, Session]] = []
    for session in islice(_candidates(view, caller, host), CANDIDATES_MAX):
        if len(best) == count and session.last_ms <= best[-1][0]:
            break  # The rest are older still.
        best.append((session.last_ms - _handicap_ms(view, session, caller.folder, branch), session))
        best = sorted(best, key=lambda each: -each[0])[:count]
    return [session for _, session in best]


def _hosts_in_last_prompt(view: View, caller: Caller) -> list[str]:
    own = _own(view, caller)
    prompts = queries.prompts(view, own.id) if own else []
    hosts = hosts_named(prompts[-1].content()) if prompts else []
    return sorted(hosts, key=lambda host: bool(own and host == own.host))


def choose(view: View, caller: Caller, name: str | None) -> list[Session]:
    """Return the conversation that is meant and, if that is a guess, the next likeliest."""
    if name and (queries.known_conversation(view, name) or not hosts_named(name)):
        return [named(view, name)]
    for host in hosts_named(name) if name else [*_hosts_in_last_prompt(view, caller), ""]:
        if found := likeliest(view, caller, 1 + OTHERS_NAMED_MAX, host):
            return found
    raise Refused(
        "no_conversation",
        "No such earlier conversation is recorded in this workspace. `aura session list` shows "
        "those there are, and `aura session import` adds past ones.",
    )
