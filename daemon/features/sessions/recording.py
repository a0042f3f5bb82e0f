"""Put a log's entries on the ledger, each exactly once."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aura.daemon.hosts.reader import Entry
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.codec import Draft, draft
from aura.schema.capture import CaptureSettings
from aura.schema.events import Event, conversation_id, origin_key
from aura.schema.sessions import EntryCaptured, SessionBody


class Sealed(Struct):
    """Entries of one log, ready for `record`."""

    drafts: dict[bytes, Draft]  # By origin key.
    opening: str  # See `Entry.opening`.
    wholes: dict[bytes, bytes] = {}  # See `Entry.part_of`.
    host: str = ""


def seal(entries: Iterable[Entry], settings: CaptureSettings) -> Sealed:
    """Do the slow part of recording, which needs no transaction and any thread may do."""
    sealed, session, conversation = Sealed({}, ""), None, None
    for entry in filter(None, map(_tools_only, entries)) if settings.keep == "tools" else entries:
        if entry.session != session:
            session, conversation = entry.session, conversation_id(entry.session)
            sealed.opening, sealed.host = entry.opening, entry.facts.host
        origin = origin_key(entry.facts.host, entry.key)
        if entry.part_of:
            sealed.wholes[origin] = origin_key(entry.facts.host, entry.part_of)
        if origin not in sealed.drafts:
            sealed.drafts[origin] = draft(
                (entry.derived or entry).facts,
                (entry.derived or entry).body,
                occurred_ms=entry.occurred_ms or None,
                conversation=conversation,
                origin=origin,
                audience=entry.derived.audience if entry.derived else "shared",
            )
    return sealed


def joined(pieces: Sequence[Sealed]) -> Sealed:
    whole = Sealed({}, pieces[-1].opening, host=pieces[-1].host)
    for piece in pieces:
        whole.wholes |= piece.wholes
        for origin, entry in piece.drafts.items():
            whole.drafts.setdefault(origin, entry)
    return whole


def record(batch: Batch, sealed: Sealed) -> int:
    """Append the entries that are new, and return their number."""
    known = batch.origins(list(sealed.drafts))
    conversation = _conversation(batch, sealed.host, sealed.opening) if sealed.opening else None
    added = len(batch.events)
    for origin, entry in sealed.drafts.items():
        if origin not in known and not _is_erased(batch, known.get(sealed.wholes.get(origin, b""))):
            entry.conversation = conversation or entry.conversation
            batch.add(entry)
    reread = {
        seq: entry
        for origin, seq in known.items()
        if isinstance(facts := (entry := sealed.drafts[origin]).facts, EntryCaptured)
        and facts.reader > 1
    }
    for seq, old in batch.view.by_seq(reread).items() if reread else ():
        _supersede(batch, old, reread[seq])
    return len(batch.events) - added


def _is_erased(batch: Batch, seq: int | None) -> bool:
    return seq is not None and any(e.body is None for e in batch.view.by_seq([seq]).values())


def _supersede(batch: Batch, old: Event, new: Draft) -> None:
    """Replace an entry that a newer reader reads differently, unless it was erased."""
    was, now = old.facts, new.facts
    assert isinstance(was, EntryCaptured) and isinstance(now, EntryCaptured)
    if old.body is None or was.reader >= now.reader:
        return
    if replace(was, reader=now.reader, supersedes=None) != now or old.body != new.body:
        facts, time = replace(now, supersedes=old.id), new.occurred_ms
        batch.add(
            draft(
                facts, new.body, occurred_ms=time, conversation=old.conversation, origin=new.origin
            )
        )


def _conversation(batch: Batch, host: str, opening: str) -> str:
    """Name a conversation by its session's id, or by id and start time if that is taken."""
    origin, view = origin_key(host, opening), batch.view
    for first in view.by_seq(view.origins([origin]).values()).values():
        return first.conversation or ""
    by_id = conversation_id(opening.rpartition("@")[0])
    is_taken = view.db.execute(
        "SELECT 1 FROM session_descriptions WHERE conversation = ?", [bytes.fromhex(by_id)]
    ).fetchone()
    return conversation_id(opening) if is_taken else by_id


def _tools_only(entry: Entry) -> Entry | None:
    if isinstance(entry.facts, EntryCaptured):
        # Without the other entries' tokens, these would add up to a wrong total.
        facts = replace(entry.facts, tokens_in=0, tokens_out=0)
        return replace(entry, facts=facts) if facts.call else None
    return None if isinstance(entry.body, SessionBody) and entry.body.title else entry
