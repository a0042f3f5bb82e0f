"""What `aura record --session` says of a conversation, which may have no log at all."""

from collections.abc import Iterator

from aura.daemon.features.reading.fitting import Piece
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.folding import one_line
from aura.daemon.features.sessions.session import TITLE_CHARS_MAX, Session
from aura.daemon.ledger.view import View
from aura.schema.ledger import NoteRecorded, NoteText

# The plus keeps SQLite on the index by conversation.
_NOTES = f"e.conversation = ? AND +e.type = '{NoteRecorded.event_type}' AND b.data IS NOT NULL"
# This steps through the index from one conversation to the next, and reads no other row.
_CONVERSATIONS = """
    WITH RECURSIVE found (one) AS (
        SELECT x'' UNION ALL SELECT (SELECT min(conversation) FROM events WHERE conversation > one)
        FROM found WHERE one IS NOT NULL)
    SELECT lower(hex(one)) FROM found WHERE length(one)"""


def notes_in(view: View, id: str) -> list[Piece]:
    return [Piece(note.id, note.content()) for note in view.every(_NOTES, [bytes.fromhex(id)])]


def noted(view: View, id: str) -> Session | None:
    """Describe a conversation by its notes alone. It has no host."""
    key = [bytes.fromhex(id)]
    for first in view.select(_NOTES, key, limit=1):
        (last,) = view.select(_NOTES, key, limit=1, newest_first=True)
        session = Session(id, "", first.occurred_ms, last.occurred_ms, 0, 0, 0, 0)
        if note := first.body_as(NoteText):
            session.name, session.title = note.session or "", one_line(note.text, TITLE_CHARS_MAX)
        return session
    return None


def only_noted(view: View, from_ms: int, to_ms: int) -> Iterator[Session]:
    """Yield the conversations without a log that were active in a period."""
    for id in {id for (id,) in view.db.execute(_CONVERSATIONS)}.difference(queries.all_ids(view)):
        if (
            (session := noted(view, id))
            and session.last_ms >= from_ms
            and session.first_ms <= to_ms
        ):
            yield session
