"""The titles of several conversations, without the totals that a list of sessions needs."""

from collections.abc import Collection

from msgspec import json

from aura.daemon.features.sessions.folding import one_line
from aura.daemon.features.sessions.session import TITLE_CHARS_MAX
from aura.daemon.ledger.view import View
from aura.schema.sessions import EntryBody, SessionBody

_TITLING_EVENTS = """SELECT json_group_array(seq) FROM (
    SELECT seq FROM session_descriptions WHERE conversation IN ({0})
    UNION ALL SELECT first_prompt FROM sessions WHERE conversation IN ({0}))"""


def titles(view: View, conversations: Collection[str]) -> dict[str, str]:
    """Return the title that each conversation's host last gave it, or else its first prompt."""
    if not (conversations and view.has_table("sessions")):
        return {}
    keys = list(map(bytes.fromhex, conversations))
    sql = _TITLING_EVENTS.format(",".join("?" * len(keys)))
    seqs = json.decode(view.db.execute(sql, keys * 2).fetchone()[0])
    given, prompted = dict[str, str](), dict[str, str]()
    for event in view.by_seq(filter(None, seqs)).values():
        if isinstance(event.body, EntryBody):
            prompted[event.conversation or ""] = event.content()
        elif isinstance(event.body, SessionBody) and event.body.title:
            given[event.conversation or ""] = event.body.title
    return {id: one_line(text, TITLE_CHARS_MAX) for id, text in (prompted | given).items()}
