"""When conversations were active, for reports over long periods. This reads no text."""

from typing import NamedTuple

from aura.daemon.features.sessions.tables import SLOT_MS
from aura.daemon.ledger.view import View


class Activity(NamedTuple):
    """A quarter of an hour in which a conversation had a prompt, or calls that failed."""

    start_ms: int
    conversation: str
    failures: int


def activity(view: View, from_ms: int, to_ms: int) -> list[Activity]:
    sql = f"""SELECT occurred_ms / {SLOT_MS} * {SLOT_MS} AS slot, conversation, sum(failed)
        FROM (
            SELECT occurred_ms, e.conversation, 1 AS failed
            FROM session_calls CROSS JOIN events e USING (seq) WHERE failed
            UNION ALL SELECT occurred_ms, conversation, 0 FROM session_prompts
        )
        WHERE slot >= ? AND slot < ? GROUP BY slot, conversation ORDER BY slot"""
    rows = view.db.execute(sql, (from_ms, to_ms))
    return [Activity(ms, key.hex(), failures) for ms, key, failures in rows]


def top_conversations(view: View) -> dict[str, str]:
    """Map each conversation that is not erased to the one that began its line of subagents."""
    sql = """SELECT conversation, parent FROM sessions
        LEFT JOIN session_parents USING (conversation) WHERE kept > 0"""
    parents, tops = dict(view.db.execute(sql)), {}
    for key in parents:
        line = [key]
        while (parent := parents[line[-1]]) in parents and parent not in line:
            line.append(parent)
        tops[key.hex()] = line[-1].hex()
    return tops
