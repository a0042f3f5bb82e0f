"""The recorded conversations, and the entries of one."""

from typing import Any

from aura.daemon.features.sessions.folding import Item, Step, fold
from aura.daemon.features.sessions.session import Session
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, conversations_meant
from aura.schema.sessions import EntryCaptured, call_ref

SUBAGENTS_LISTED_MAX = 200
STEP_ENTRIES_MAX = 200

_SELECT = """
    SELECT conversation, host, first_ms, last_ms, tokens_in, tokens_out, first_prompt, parent,
        (SELECT count(*) FROM session_calls c WHERE c.conversation = s.conversation),
        (SELECT total(failed) FROM session_calls c WHERE c.conversation = s.conversation)"""
_FROM = "FROM sessions s LEFT JOIN session_parents USING (conversation) WHERE kept > 0"
# A subagent whose parent was never imported is listed on its own.
_TOP_LEVEL = """(parent IS NULL OR parent = s.conversation OR NOT EXISTS (
    SELECT 1 FROM sessions p WHERE p.conversation = parent AND p.kept > 0))"""
# The plus keeps SQLite on the index by conversation.
_ENTRIES = f"e.conversation = ? AND +e.type = '{EntryCaptured.event_type}'"


def listed(view: View, host: str, offset: int, limit: int) -> tuple[list[Session], int]:
    """Return a page of top-level sessions, latest first, and the number of them all."""
    where = f"{_FROM} AND {_TOP_LEVEL} AND ? IN ('', host)"
    page = f"SELECT conversation {where} ORDER BY last_ms DESC LIMIT ? OFFSET ?"
    keys = view.db.execute(page, (host, limit, offset)).fetchall()
    total = view.db.execute(f"SELECT count(*) {where}", (host,)).fetchone()[0]
    return [session for (key,) in keys if (session := find(view, key.hex()))], total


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
    key, host, first, last, tokens_in, tokens_out, prompt, parent, calls, failures = row
    session = Session(key.hex(), host, first, last, tokens_in, tokens_out, calls, int(failures))
    session.parent = parent and parent.hex()
    first_prompt = "".join(event.content() for event in view.by_seq([prompt]).values())
    session.describe(descriptions(view, session.id), first_prompt)
    return session


def descriptions(view: View, id: str | None) -> list[Event]:
    """Return what a conversation's logs have said about it, oldest first."""
    where = "e.seq IN (SELECT seq FROM session_descriptions WHERE conversation = ?)"
    return view.select(where, [bytes.fromhex(id or "")])


def entry_seqs(view: View, id: str) -> list[int]:
    sql = "SELECT seq FROM events WHERE conversation = ? ORDER BY seq"
    return [seq for (seq,) in view.db.execute(sql, (bytes.fromhex(id),)).fetchall()]


def entries(view: View, id: str, first_seq: int, last_seq: int, limit: int) -> list[Event]:
    where = f"{_ENTRIES} AND e.seq BETWEEN ? AND ?"
    return view.select(where, (bytes.fromhex(id), first_seq, last_seq), limit=limit)


def step_at(view: View, id: str) -> tuple[Step, Item | None]:
    """Return the step that an entry begins, and the prompt that it serves."""
    first = view.get(id)
    key = bytes.fromhex(first.conversation or "")
    prompt = f"{_ENTRIES} AND e.seq < ? AND json_extract(e.facts, '$.kind') = 'prompt'"
    events = view.select(prompt, (key, first.seq), limit=1, newest_first=True)
    events += view.select(f"{_ENTRIES} AND e.seq >= ?", (key, first.seq), limit=STEP_ENTRIES_MAX)
    for turn in fold(events):
        for step in turn.steps:
            if step.id == first.id:
                return step, turn.prompt
    raise Refused("not_found", f"The event {first.id} does not begin a step of a session.")


def last_result(view: View, event: Event | None) -> str | None:
    """For a call, or any of its results, return the result that settled it."""
    if not (event and isinstance(event.facts, EntryCaptured) and event.facts.call):
        return None
    row = view.db.execute(
        """SELECT result FROM session_calls WHERE conversation = ? AND call = ? AND seq <= ?
        ORDER BY seq DESC LIMIT 1""",
        (bytes.fromhex(event.conversation or ""), bytes.fromhex(event.facts.call), event.seq),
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


def call_failed(view: View, call: Event) -> bool | None:
    """Tell whether a call failed. Return None for a second reading of a call, which has no row."""
    assert isinstance(call.facts, EntryCaptured)
    sql = "SELECT failed FROM session_calls WHERE conversation = ? AND call = ? AND seq = ?"
    key = bytes.fromhex(call.conversation or ""), bytes.fromhex(call.facts.call or ""), call.seq
    row = view.db.execute(sql, key).fetchone()
    return None if row is None else bool(row[0])
