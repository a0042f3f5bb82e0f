"""Put a log's entries on the ledger, each exactly once."""

from collections.abc import Iterable, Sequence
from typing import cast

from msgspec import Struct, json
from msgspec.structs import replace

from aura.daemon.features.sessions.queries import place_of
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.reader import Entry, Reader
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.codec import Draft, draft
from aura.daemon.ledger.view import View
from aura.schema.capture import CaptureSettings
from aura.schema.events import Body, Event, conversation_id, origin_key
from aura.schema.sessions import EntryBody, EntryCaptured, Host, SessionBody, SessionDescribed

_TOKEN_FACTS = ("tokens_in", "tokens_out", "cache_read", "cache_write", "model")
_KEPT_BY_CORRECTION = (*_TOKEN_FACTS, "withdrawn", "supersedes", "place")


class Sealed(Struct):
    """Entries of one log, ready for `record`."""

    drafts: dict[bytes, Draft]  # By origin key.
    opening: str  # See `Entry.opening`.
    wholes: dict[bytes, bytes] = {}  # See `Entry.part_of`.
    extras: set[bytes] = set()  # See `Entry.is_extra`.
    host: str = ""
    # The origin keys of prompts, each with its conversation and `Entry.is_redo`.
    withdrawn: dict[bytes, tuple[str | None, bool]] = {}


def seal(entries: Iterable[Entry], settings: CaptureSettings) -> Sealed:
    """Do the slow part of recording, which needs no transaction and any thread may do."""
    sealed, session, conversation = Sealed({}, ""), None, None
    for entry in filter(None, map(_tools_only, entries)) if settings.keep == "tools" else entries:
        if entry.session != session:
            session, conversation = entry.session, conversation_id(entry.session)
            sealed.opening, sealed.host = entry.opening, entry.facts.host
        if entry.withdraws:
            sealed.withdrawn[origin_key(entry.facts.host, entry.withdraws)] = (
                conversation,
                entry.is_redo,
            )
            continue
        origin = origin_key(entry.facts.host, entry.key)
        if entry.part_of:
            sealed.wholes[origin] = origin_key(entry.facts.host, entry.part_of)
        if entry.is_extra:
            sealed.extras.add(origin)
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
        whole.extras |= piece.extras
        whole.withdrawn |= piece.withdrawn
        for origin, entry in piece.drafts.items():
            whole.drafts.setdefault(origin, entry)
    return whole


def record(batch: Batch, sealed: Sealed, *, only_corrects: bool = False) -> int:
    """Append the entries that are new or now read differently, and return their number.

    With `only_corrects`, a new entry is added only as a part of one that the ledger has.
    """
    if not only_corrects:
        _mark_forks(batch.view, sealed)
    known = batch.origins([*sealed.drafts, *sealed.wholes.values(), *sealed.withdrawn])
    conversation = _conversation(batch, sealed.host, sealed.opening) if sealed.opening else None
    added = len(batch.events)
    latest = _stored(batch, sealed, known)
    for origin, entry in sealed.drafts.items():
        whole = latest.get(sealed.wholes.get(origin, b""))
        if whole and whole.body is None:
            latest.setdefault(origin, whole)  # Its own parts stay out too.
        elif origin in known:
            if (old := latest.get(origin)) and old.body is not None:
                latest[origin] = _correct(batch, old, entry)
        elif whole or not only_corrects:
            entry.conversation = conversation or entry.conversation
            if whole and origin not in sealed.extras:
                entry.conversation = whole.conversation  # This log may be a fork of that one.
                if isinstance(entry.facts, EntryCaptured) and _is_outdated(whole):
                    entry = _placed(entry, entry.facts, whole)
            latest[origin] = batch.add(entry)
    for origin, (withdrawer, is_redo) in sealed.withdrawn.items():
        # A fork that goes back on what it copied leaves the original as it is.
        if (prompt := latest.get(origin)) and prompt.conversation == (conversation or withdrawer):
            _withdraw(batch, prompt, origin, is_redo)
    return len(batch.events) - added


def _mark_forks(view: View, sealed: Sealed) -> None:
    """Mark a log's new conversation as a fork, if another conversation holds its prompts."""
    drafts = sealed.drafts.items()
    for origin, entry in drafts:
        facts, body = entry.facts, entry.body
        if not (isinstance(facts, SessionDescribed) and isinstance(body, SessionBody)):
            continue
        if not body.session or facts.parent or facts.forked_from or view.origins([origin]):
            continue
        prompts = [key for key, e in drafts if isinstance(e.facts, EntryCaptured) and e.facts.typed]
        # A fork of a fork copied from both, and the latest prompt is its own original's.
        for latest in view.by_seq(sorted(view.origins(prompts).values())[-1:]).values():
            if latest.conversation != entry.conversation:
                entry.facts = replace(facts, forked_from=latest.conversation)
                entry.facts_json = json.encode(entry.facts).decode()


def _stored(batch: Batch, sealed: Sealed, known: dict[bytes, int]) -> dict[bytes, Event]:
    """Return the known events that an older reader made, or that another entry refers to."""
    if not known:
        return {}
    origins = {seq: origin for origin, seq in known.items()}
    needed = [known[each] for each in (*sealed.wholes.values(), *sealed.withdrawn) if each in known]
    events = batch.view.select(
        """e.seq IN (SELECT value FROM json_each(?)) AND (
            coalesce(json_extract(e.facts, '$.reader'), 1) < ?
            OR e.seq IN (SELECT value FROM json_each(?)))""",
        (str(list(origins)), HOSTS[cast(Host, sealed.host)].reader().version, str(needed)),
        limit=-1,
    )
    return {origins[event.seq]: event for event in events}


def _is_outdated(whole: Event) -> bool:
    """Tell whether an entry's parts come late, for it was recorded without them."""
    facts = whole.facts
    return isinstance(facts, EntryCaptured) and bool(facts.place or facts.reader < Reader.version)


def _placed(entry: Draft, facts: EntryCaptured, at: Event) -> Draft:
    """Return the entry with other facts, to be shown at the place of an earlier event."""
    facts = replace(facts, place=place_of(at))
    return replace(entry, facts=facts, facts_json=json.encode(facts).decode())


def _correct(batch: Batch, old: Event, new: Draft) -> Event:
    """Supersede an event that a newer reader reads differently, and return the current one."""
    was, now = old.facts, new.facts
    new = replace(new, conversation=old.conversation)
    if isinstance(was, SessionDescribed) and isinstance(now, SessionDescribed):
        is_named = now.is_named and not was.is_named and old.body == new.body
        return batch.add(new) if is_named else old
    if not (isinstance(was, EntryCaptured) and isinstance(now, EntryCaptured)):
        return old
    if was.reader >= now.reader:
        return old
    _recount(batch, old, was, new, now)
    now = replace(now, **{name: getattr(was, name) for name in _KEPT_BY_CORRECTION})
    now = replace(now, typed=now.typed and not was.withdrawn)
    if replace(was, reader=now.reader) == now and old.body == new.body:
        return old
    return batch.add(_placed(new, replace(now, supersedes=old.id), old))


def _recount(batch: Batch, old: Event, was: EntryCaptured, new: Draft, now: EntryCaptured) -> None:
    """Add what a newer reader knows of an entry's tokens, without storing its text again."""
    if all(getattr(was, name) == getattr(now, name) for name in _TOKEN_FACTS):
        return
    origin = origin_key("recount", (new.origin or b"").hex())
    if not batch.origins([origin]):
        facts = EntryCaptured(
            "usage",
            now.host,
            tokens_in=now.tokens_in - was.tokens_in,
            tokens_out=now.tokens_out - was.tokens_out,
            cache_read=now.cache_read - was.cache_read,
            cache_write=now.cache_write - was.cache_write,
            model=now.model,
            recounted=None if was.model else (was.tokens_in, was.tokens_out),
            reader=now.reader,
            place=place_of(old),
        )
        batch.add(_beside(old, facts, EntryBody(), origin))


def _withdraw(batch: Batch, prompt: Event, origin: bytes, is_redo: bool) -> None:
    facts = prompt.facts
    if isinstance(facts, EntryCaptured) and prompt.body is not None and facts.withdrawn == is_redo:
        facts = replace(facts, supersedes=prompt.id, place=place_of(prompt))
        batch.add(_beside(prompt, facts.as_withdrawn(not is_redo), prompt.body, origin))


def _beside(event: Event, facts: EntryCaptured, body: Body, origin: bytes) -> Draft:
    time, conversation = event.occurred_ms, event.conversation
    return draft(facts, body, occurred_ms=time, conversation=conversation, origin=origin)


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
        facts = replace(
            entry.facts, tokens_in=0, tokens_out=0, cache_read=0, cache_write=0, model=None
        )
        return replace(entry, facts=facts) if facts.call else None
    return None if isinstance(entry.body, SessionBody) and entry.body.title else entry
