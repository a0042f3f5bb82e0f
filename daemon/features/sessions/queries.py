"""The recorded conversations, and the entries of one."""

import json
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

from aura.daemon.features.sessions.folding import Item, Step, fold
from aura.daemon.features.sessions.session import Session
from aura.daemon.features.sessions.tables import model_named_by
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, conversations_meant
from aura.schema.sessions import EntryBody, EntryCaptured, Kind, call_ref

SUBAGENTS_LISTED_MAX = 200
STEP_ENTRIES_MAX = 200
PROMPTS_READ_AT_ONCE = 200
EVENTS_PER_READ = 20
SESSIONS_AT_FIRST = 50

_SELECT = """
    SELECT conversation, host, first_ms, last_ms, tokens_in, tokens_out, parent,
        (SELECT count(*) FROM session_calls c WHERE c.conversation = s.conversation),
        (SELECT total(failed) FROM session_calls c WHERE c.conversation = s.conversation)"""
_FROM = "FROM sessions s LEFT JOIN session_parents USING (conversation) WHERE kept > 0"
# A subagent whose parent was never imported is listed on its own.
_TOP_LEVEL = """(parent IS NULL OR parent = s.conversation OR NOT EXISTS (
    SELECT 1 FROM sessions p WHERE p.conversation = parent AND p.kept > 0))"""
# The plus keeps SQLite on the index by conversation.
_ENTRIES = f"e.conversation = ? AND +e.type = '{EntryCaptured.event_type}'"
_SAME_RECORD = "e.origin = (SELECT origin FROM events WHERE seq = ?)"
_IS_LATE = """instr(e.facts, '"place":')"""
# SQL for what the person typed, as it is read now, and has not withdrawn.
IS_TYPED = """instr(e.facts, '"typed":true')
    AND EXISTS (SELECT 1 FROM session_prompts p WHERE p.id = e.id)"""


def listed(view: View, host: str, offset: int, limit: int) -> tuple[list[Session], int]:
    """Return a page of top-level sessions, latest first, and the number of them all."""
    where = f"{_FROM} AND {_TOP_LEVEL} AND ? IN ('', host)"
    page = f"SELECT conversation {where} ORDER BY last_ms DESC LIMIT ? OFFSET ?"
    keys = view.db.execute(page, (host, limit, offset)).fetchall()
    total = view.db.execute(f"SELECT count(*) {where}", (host,)).fetchone()[0]
    return [session for (key,) in keys if (session := find(view, key.hex()))], total


def latest(
    view: View,
    host: str = "",
    from_ms: int = 0,
    to_ms: int = 2**62,
    among: Container[bytes] | None = None,
) -> Iterator[Session]:
    """Yield the top-level sessions that were active in a period, latest first."""
    sql = f"""SELECT conversation {_FROM} AND {_TOP_LEVEL} AND ? IN ('', host)
        AND last_ms >= ? AND first_ms <= ? ORDER BY last_ms DESC LIMIT ? OFFSET ?"""
    for page in ((SESSIONS_AT_FIRST, 0), (-1, SESSIONS_AT_FIRST)):  # Most callers stop early.
        for (key,) in view.db.execute(sql, (host, from_ms, to_ms, *page)).fetchall():
            if (among is None or key in among) and (session := find(view, key.hex())):
                yield session


def by_conversation(view: View, seqs: Iterable[int]) -> dict[bytes, list[int]]:
    """Group events by conversation. A subagent's also count for those above it."""
    sql = """WITH RECURSIVE line (member, seqs) AS (
        SELECT conversation, json_group_array(seq) FROM events
        WHERE seq IN (SELECT value FROM json_each(?)) GROUP BY +conversation
        UNION SELECT parent, seqs FROM session_parents JOIN line ON conversation = member
    ) SELECT * FROM line"""
    found: dict[bytes, list[int]] = {}
    for key, listed in view.db.execute(sql, [json.dumps(list(seqs))]):
        found.setdefault(key, []).extend(json.loads(listed))
    return found


def all_ids(view: View) -> list[str]:
    return [key.hex() for (key,) in view.db.execute(f"SELECT conversation {_FROM}")]


def find(view: View, id: str) -> Session | None:
    key = bytes.fromhex(id)
    row = view.db.execute(f"{_SELECT} {_FROM} AND conversation = ?", (key,)).fetchone()
    if row is None:
        return None
    session = _session(view, row)
    children = (
        f"{_SELECT} {_FROM} AND parent = ?1 AND conversation != ?1 ORDER BY first_ms LIMIT ?2"
    )
    rows = view.db.execute(children, (key, SUBAGENTS_LISTED_MAX)).fetchall()
    session.subagents = [_session(view, child) for child in rows]
    return session


def _session(view: View, row: tuple[Any, ...]) -> Session:
    key, host, first, last, tokens_in, tokens_out, parent, calls, failures = row
    session = Session(key.hex(), host, first, last, tokens_in, tokens_out, calls, int(failures))
    session.parent = parent and parent.hex()
    session.describe(descriptions(view, session.id), first_prompt(view, session.id))
    return session


def first_prompt(view: View, id: str) -> EntryBody | None:
    """Return the first prompt that stands, or the very first if all were withdrawn."""
    where = """e.seq = (SELECT seq FROM session_prompts WHERE conversation = ?
        ORDER BY withdrawn, place, seq LIMIT 1)"""
    return next((e.body_as(EntryBody) for e in view.select(where, [bytes.fromhex(id)])), None)


def descriptions(view: View, id: str | None) -> list[Event]:
    """Return what a conversation's logs have said about it, oldest first."""
    where = "e.seq IN (SELECT seq FROM session_descriptions WHERE conversation = ?)"
    return view.select(where, [bytes.fromhex(id or "")])


def entry_seqs(view: View, id: str) -> list[int]:
    sql = """SELECT seq FROM events WHERE conversation = ?1
        EXCEPT SELECT seq FROM session_late_entries WHERE conversation = ?1 ORDER BY seq"""
    return [seq for (seq,) in view.db.execute(sql, (bytes.fromhex(id),)).fetchall()]


def entries(view: View, id: str, first_seq: int, last_seq: int, limit: int) -> list[Event]:
    """Return a stretch of a conversation. An entry that came late has the `seq` of its place."""
    key = bytes.fromhex(id)
    where = f"{_ENTRIES} AND e.seq BETWEEN ? AND ? AND NOT {_IS_LATE}"
    events = view.select(where, (key, first_seq, last_seq), limit=limit)
    late = view.select(
        """e.seq IN (SELECT seq FROM session_late_entries WHERE conversation = ?
            AND place BETWEEN ? AND ?) AND NOT instr(e.facts, '"kind":"usage"')""",
        (key, first_seq, events[-1].seq if len(events) == limit else last_seq),
        limit=-1,
    )
    for event in late:
        event.seq = place_of(event)
    return sorted(events + late, key=lambda event: event.seq) if late else events


def entries_before(view: View, id: str, seq: int = 2**62) -> Iterator[Event]:
    """Yield a conversation's entries backwards, as they are read now, without its token counts."""
    sql = f"""SELECT seq FROM events e WHERE {_ENTRIES} AND seq < ? AND NOT {_IS_LATE}
        ORDER BY seq DESC LIMIT {EVENTS_PER_READ}"""
    seen: set[str | None] = set()
    while seqs := view.db.execute(sql, (bytes.fromhex(id), seq)).fetchall():
        stretch = entries(view, id, seqs[-1][0], seq - 1, EVENTS_PER_READ)
        seq = seqs[-1][0]
        for event in reversed(stretch):
            assert isinstance(event.facts, EntryCaptured)
            if event.id not in seen and event.facts.kind != "usage":
                yield event
            seen.add(event.facts.supersedes)


def prompts(view: View, id: str, limit: int = -1) -> list[Event]:
    """Return the prompts that stand, in order."""
    sql = """SELECT seq FROM session_prompts WHERE conversation = ? AND NOT withdrawn
        ORDER BY place, seq LIMIT ?"""
    seqs = [seq for (seq,) in view.db.execute(sql, (bytes.fromhex(id), limit))]
    events = view.by_seq(seqs)
    return [events[seq] for seq in seqs if seq in events]


def calls(view: View, id: str, limit: int = -1) -> Iterator[tuple[Event, str | None]]:
    """Yield the calls of a conversation and its subagents, latest first, with results' ids."""
    family, values = in_session(id)
    sql = f"""SELECT c.seq, result FROM session_calls c JOIN events e USING (seq)
        WHERE {family.replace("e.", "c.", 1)} ORDER BY occurred_ms DESC, seq DESC LIMIT ?"""
    rows = view.db.execute(sql, [*values, limit]).fetchall()
    for start in range(0, len(rows), EVENTS_PER_READ):
        some = rows[start : start + EVENTS_PER_READ]
        events = view.by_seq(seq for seq, _ in some)
        yield from ((events[seq], result and result.hex()) for seq, result in some)


def call_of(view: View, result: Event) -> Event | None:
    """Return the call that a result answers: the last one before it, where an id is reused."""
    if not (isinstance(facts := result.facts, EntryCaptured) and facts.call):
        return None
    keys = bytes.fromhex(result.conversation or ""), bytes.fromhex(facts.call), place_of(result)
    where = """e.seq = (SELECT seq FROM session_calls
        WHERE conversation = ? AND call = ? ORDER BY seq > ?, seq DESC LIMIT 1)"""
    return next(iter(view.select(where, keys)), None)


def answered_after(view: View, call: Event, limit: int) -> Iterator[tuple[Event, str]]:
    """Yield the later calls of a call's conversation that have a result, with the results' ids."""
    sql = """SELECT seq, lower(hex(result)) FROM session_calls
        WHERE conversation = ? AND seq > ? AND result IS NOT NULL ORDER BY seq LIMIT ?"""
    keys = bytes.fromhex(call.conversation or ""), call.seq, limit
    for seq, result in view.db.execute(sql, keys).fetchall():
        for later in view.by_seq([seq]).values():
            yield later, result


def count_late(view: View, id: str) -> int:
    sql = "SELECT count(*) FROM session_late_entries WHERE conversation = ?"
    return int(view.db.execute(sql, [bytes.fromhex(id)]).fetchone()[0])


def current(view: View, event: Event) -> Event:
    """Return the latest reading of an entry."""
    return next(iter(view.select(_SAME_RECORD, [event.seq], limit=1, newest_first=True)), event)


def place_of(event: Event) -> int:
    return (isinstance(event.facts, EntryCaptured) and event.facts.place) or event.seq


def readings(view: View, event: Event) -> list[Event]:
    """Return the other events that were made of an entry's text, and still have it."""
    facts = event.facts
    if not isinstance(facts, EntryCaptured):
        return []
    found = view.select(_SAME_RECORD, [event.seq])
    if facts.place and facts.kind != "usage":  # It may have been split from the event there.
        whole = view.by_seq([facts.place]).values()
        found += [each for each in whole if event.content() and event.content() in each.content()]
    if facts.kind == "tool_result":
        following = entries(view, event.conversation or "", place_of(event), place_of(event) + 1, 2)
        words = (each for each in following if _is_said_in_result(each))
        ids = [each.id for each in words if each.content() and each.content() in event.content()]
        found += [
            each for said in view.by_id(ids).values() for each in (said, *readings(view, said))
        ]
    return list({each.id: each for each in found if each.body and each.id != event.id}.values())


def _is_said_in_result(event: Event) -> bool:
    body = event.body_as(EntryBody)
    return bool(body and body.label in ("rejection", "answer"))


def _prompt_before(view: View, event: Event) -> Event | None:
    where = """e.seq = (SELECT seq FROM session_prompts WHERE conversation = ? AND place <= ?
        ORDER BY place DESC, seq DESC LIMIT 1)"""
    found = view.select(where, (bytes.fromhex(event.conversation or ""), place_of(event)))
    return next(iter(found), None)


def typed_between(view: View, after: int, until: int) -> Iterator[Event]:
    """Yield the prompts that a person typed, and no program, in the order of their recording."""
    sql = "SELECT seq FROM session_prompts WHERE seq > ? AND seq <= ? ORDER BY seq"
    seqs = [seq for (seq,) in view.db.execute(sql, (after, until))]
    for start in range(0, len(seqs), PROMPTS_READ_AT_ONCE):
        for event in view.by_seq(seqs[start : start + PROMPTS_READ_AT_ONCE]).values():
            facts = event.facts
            if isinstance(facts, EntryCaptured) and facts.typed and not facts.scripted:
                yield event


def entry_before(view: View, event: Event, kind: Kind) -> Event | None:
    """Return the latest entry of a kind that comes before another in its conversation."""
    where = f"{_ENTRIES} AND e.seq < ? AND instr(e.facts, ?) AND NOT {_IS_LATE}"
    values = (bytes.fromhex(event.conversation or ""), place_of(event), f'"kind":"{kind}"')
    return next(iter(view.select(where, values, limit=1, newest_first=True)), None)


def is_withdrawn(view: View, event: Event) -> bool:
    """Tell whether an entry belongs to a turn that was rewound or rolled back."""
    prompt = _prompt_before(view, event)
    return bool(prompt and isinstance(prompt.facts, EntryCaptured) and prompt.facts.withdrawn)


def step_at(view: View, id: str) -> tuple[Step, Item | None]:
    """Return the step that an entry begins, and the prompt that it serves."""
    first = view.get(id)
    events = [prompt] if (prompt := _prompt_before(view, first)) else []
    events += entries(view, first.conversation or "", place_of(first), 2**62, STEP_ENTRIES_MAX)
    for turn in fold(events):
        for step in turn.steps:
            if step.id == first.id:
                return step, turn.prompt
    raise Refused("not_found", f"The event {first.id} does not begin a step of a session.")


class Usage(NamedTuple):
    """The tokens that one model spent in a conversation, in a quarter of an hour."""

    start_ms: int
    conversation: str
    model: str  # Empty if the log did not say, or if that was erased.
    input: int  # Without those read from the cache or written to it.
    output: int
    cache_read: int
    cache_write: int


def usage(view: View, from_ms: int = 0, to_ms: int = 2**62) -> list[Usage]:
    """Return the tokens spent in a period, oldest first. This reads no entries."""
    namers = view.db.execute("SELECT min(seq) FROM session_models GROUP BY model").fetchall()
    names = map(model_named_by, view.by_seq(seq for (seq,) in namers).values())
    models = {call_ref(name): name for name in names}
    rows = view.db.execute(
        """SELECT * FROM session_tokens WHERE slot_ms >= ? AND slot_ms < ?
        AND (input OR output OR cache_read OR cache_write) ORDER BY slot_ms""",
        (from_ms, to_ms),
    )
    return [Usage(ms, key.hex(), models.get(model, ""), *rest) for ms, key, model, *rest in rows]


def read_before(view: View, version: int) -> dict[str, int]:
    """Return the conversations that an older reader read, each with the time of its last entry."""
    sql = "SELECT conversation, last_ms FROM sessions WHERE kept > 0 AND reader < ?"
    return {key.hex(): last_ms for key, last_ms in view.db.execute(sql, [version])}


def is_partly_erased(view: View) -> bool:
    """Tell whether anything was erased other than whole conversations."""
    sql = """SELECT 1 FROM bodies JOIN events e USING (seq) WHERE data IS NULL AND NOT EXISTS (
        SELECT 1 FROM sessions s WHERE s.conversation = e.conversation AND kept = 0) LIMIT 1"""
    return view.db.execute(sql).fetchone() is not None


def last_result(view: View, event: Event | None) -> str | None:
    """For a call, or any of its results, return the result that settled it."""
    if not (event and isinstance(event.facts, EntryCaptured) and event.facts.call):
        return None
    row = view.db.execute(
        """SELECT result FROM session_calls WHERE conversation = ? AND call = ? AND seq <= ?
        ORDER BY seq DESC LIMIT 1""",
        (bytes.fromhex(event.conversation or ""), bytes.fromhex(event.facts.call), place_of(event)),
    ).fetchone()
    return row[0].hex() if row and row[0] else None


def known_conversation(view: View, name: str) -> str | None:
    """Return the conversation that a name means, if it has any events."""
    sql = "SELECT 1 FROM events WHERE conversation = ? LIMIT 1"
    ids = conversations_meant(name)
    return next((id for id in ids if view.db.execute(sql, [bytes.fromhex(id)]).fetchone()), None)


def in_session(session: str) -> tuple[str, list[object]]:
    """Return the SQL for a conversation and its subagents, by the host's id or by Aura's own."""
    ids = list(map(bytes.fromhex, conversations_meant(session)))
    family = f"""WITH RECURSIVE family (member) AS (
        VALUES {",".join(["(?)"] * len(ids))}
        UNION SELECT conversation FROM session_parents JOIN family ON parent = member
    ) SELECT member FROM family"""
    return f"e.conversation IN ({family})", [*ids]


def by_call_id(view: View, call_id: str, conversation: str | None) -> Event | None:
    """Return the call's last result, or else the call. Some hosts reuse ids across sessions."""
    row = view.db.execute(
        """SELECT seq, result FROM session_calls
        WHERE conversation IN (SELECT conversation FROM sessions) AND call = ?
        ORDER BY conversation IS ? DESC, seq DESC LIMIT 1""",
        (bytes.fromhex(call_ref(call_id)), conversation and bytes.fromhex(conversation)),
    ).fetchone()
    if row is None:
        return None
    return view.find(row[1].hex()) if row[1] else view.by_seq([row[0]]).get(row[0])


def unanswered_call(view: View, conversation: str, call: str) -> Event | None:
    """Return the latest call with this reference that has no result yet."""
    where = """e.seq = (SELECT max(seq) FROM session_calls
        WHERE conversation = ? AND call = ? AND result IS NULL)"""
    return next(iter(view.select(where, (bytes.fromhex(conversation), bytes.fromhex(call)))), None)


def top_conversation(view: View, conversation: str) -> str:
    """Return the conversation that started a subagent, or else the conversation itself."""
    sql = "SELECT lower(hex(parent)) FROM session_parents WHERE conversation = ?"
    row = view.db.execute(sql, [bytes.fromhex(conversation)]).fetchone()
    return str(row[0]) if row else conversation


def is_subagent(view: View, conversation: str) -> bool:
    sql = "SELECT 1 FROM session_parents WHERE conversation = ?"
    return view.db.execute(sql, [bytes.fromhex(conversation)]).fetchone() is not None


def calls_under_way(view: View, id: str, from_ms: int, to_ms: int, limit: int) -> list[Event]:
    """Return the calls of a conversation and its subagents that were open in a period.

    A call is open until it is answered, or until a later prompt shows that it was given up.
    """
    sql = """
        SELECT c.seq FROM session_calls c JOIN events e ON e.seq = c.seq
        WHERE c.conversation IN (
            SELECT ?1 UNION SELECT conversation FROM session_parents WHERE parent = ?1)
        AND e.occurred_ms <= ?2 AND ?3 <= coalesce(
            (SELECT occurred_ms FROM events WHERE id = c.result),
            (SELECT occurred_ms FROM events WHERE conversation = c.conversation AND seq > c.seq
                AND json_extract(facts, '$.kind') = 'prompt' ORDER BY seq LIMIT 1),
            ?3
        ) ORDER BY c.seq DESC LIMIT ?4"""
    rows = view.db.execute(sql, (bytes.fromhex(id), to_ms, from_ms, limit)).fetchall()
    return list(view.by_seq(seq for (seq,) in rows).values())
