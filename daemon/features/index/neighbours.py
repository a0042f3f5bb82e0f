"""Which events stand next to one in its conversation, however many others came between."""

import sqlite3
from collections.abc import Iterable, Sequence

from msgspec import json

from aura.daemon.features.index.documents import kind_of
from aura.daemon.ledger.storage import insert_rows
from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured

REMARKS_EACH_SIDE = 4
ENTRIES_BETWEEN_CALL_AND_RESULT_MAX = 200

# A remark is a prompt, a reply or a note. Notes without a conversation share the empty one.
SCHEMA = """CREATE TABLE search_remarks (
    conversation BLOB, seq INTEGER, PRIMARY KEY (conversation, seq)
) WITHOUT ROWID"""

_REMARKS = f"""(SELECT json_group_array(seq) FROM (
    SELECT seq FROM search_remarks r WHERE r.conversation = coalesce(e.conversation, x'')
    AND r.seq {{}} e.seq ORDER BY r.seq {{}} LIMIT {REMARKS_EACH_SIDE}))"""
_AROUND = f"""SELECT e.seq, {_REMARKS.format("<", "DESC")}, {_REMARKS.format(">", "ASC")}
    FROM json_each(?) JOIN events e ON e.seq = value"""
_PARTNER = f"""SELECT e.seq, (
    SELECT seq FROM (
        SELECT seq, facts FROM events other WHERE other.conversation = e.conversation
        AND other.seq {{}} e.seq ORDER BY other.seq {{}} LIMIT {ENTRIES_BETWEEN_CALL_AND_RESULT_MAX}
    ) WHERE json_extract(facts, '$.call') = json_extract(e.facts, '$.call') AND {{}} LIMIT 1
) FROM json_each(?) JOIN events e ON e.seq = value"""
_CALL = _PARTNER.format("<", "DESC", "json_extract(facts, '$.kind') = 'tool_call'")
_RESULT = _PARTNER.format(">", "ASC", "json_extract(facts, '$.outcome') != 'running'")
_NUMBERS = json.Decoder(list[int])


def _is_remark(event: Event) -> bool:
    is_echo = isinstance(event.facts, EntryCaptured) and event.facts.echo
    is_said = kind_of(event) in ("prompt", "reply", "note")
    return is_said and event.audience == "shared" and not is_echo


def add(db: sqlite3.Connection, events: Sequence[Event]) -> None:
    rows = [(bytes.fromhex(e.conversation or ""), e.seq) for e in events if _is_remark(e)]
    insert_rows(db, "search_remarks", rows)


def _listed(seqs: Iterable[int]) -> list[str]:
    return [json.encode(list(seqs)).decode()]


def remarks_around(db: sqlite3.Connection, seqs: Iterable[int]) -> list[list[int]]:
    """Return, for each remark, its sequence number among those of its neighbours, in order."""
    return [
        sorted([*_NUMBERS.decode(before), seq, *_NUMBERS.decode(after)])
        for seq, before, after in db.execute(_AROUND, _listed(seqs)).fetchall()
    ]


def calls_of(db: sqlite3.Connection, results: Iterable[int]) -> dict[int, int]:
    """Return the call that each result answers, by sequence number."""
    return {seq: call for seq, call in db.execute(_CALL, _listed(results)).fetchall() if call}


def results_of(db: sqlite3.Connection, calls: Iterable[int]) -> dict[int, int]:
    """Return the result that settled each call, by sequence number."""
    return {seq: found for seq, found in db.execute(_RESULT, _listed(calls)).fetchall() if found}
