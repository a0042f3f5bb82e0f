"""Where else an event's text stands: in Aura's own output, as hosts logged it, or elsewhere."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence

from aura.daemon.features.erasing.matching import around_match, spellings_of
from aura.daemon.features.index.documents import searchable
from aura.daemon.features.index.lookup import find
from aura.daemon.features.index.postings import Filters
from aura.daemon.features.index.query import read_query
from aura.daemon.features.memory.wording import folded
from aura.daemon.features.sessions.queries import descriptions, first_prompt, readings
from aura.daemon.features.sessions.session import title_of
from aura.daemon.features.taste.queries import item_named
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import MemoryText
from aura.schema.sessions import EntryBody, EntryCaptured, SessionDescribed
from aura.schema.taste import TasteReviewed, TasteText

# Shorter text is too likely to stand elsewhere by chance.
TELLING_BYTES_MIN = 12
OPENING_WORDS = 20
OPENING_CHARS = 400
COPIES_MAX = 20_000

_ID = re.compile(r"\b[0-9a-f]{16}(?:[0-9a-f]{8})?\b")  # Of a conversation, or of an event.


def _own_words(event: Event) -> str:
    if isinstance(event.body, MemoryText):
        return event.body.text
    return event.body.attitude if isinstance(event.body, TasteText) else searchable(event)


def _with_phrase(view: View, text: str) -> list[Event]:
    phrase = " ".join(text[:OPENING_CHARS].replace('"', " ").split()[:OPENING_WORDS])
    return [
        match.event for match in find(view, read_query(f'"{phrase}"'), Filters(), COPIES_MAX).best
    ]


def _titles_from(view: View, event: Event) -> list[Event]:
    """Hosts name a conversation by the opening words of its first prompt, or by a summary of it."""
    said = folded(event.content())
    is_first = event.body and event.body == first_prompt(view, event.conversation or "")
    return [
        each
        for each in descriptions(view, event.conversation)
        if isinstance(each.facts, SessionDescribed) and (title := _uncut(searchable(each)))
        if said.startswith(folded(title)) or (is_first and not each.facts.is_named)
    ]


def _uncut(title: str) -> str:
    return title.rstrip(".… ")


def is_prompt(event: Event) -> bool:
    return isinstance(event.facts, EntryCaptured) and event.facts.kind == "prompt"


def _title_spellings(event: Event, titles: list[Event]) -> set[str]:
    opening = title_of([], event.body_as(EntryBody) if is_prompt(event) else None)
    shown = (opening, *(title_of([each], None) for each in (event, *titles)))
    return {s for title in shown if _uncut(title) for s in spellings_of(_uncut(title))}


def _showing_title(view: View, event: Event, titles: list[Event]) -> list[Event]:
    """Return what gives the conversation's id with a title that was made of the event."""
    spellings = _title_spellings(event, titles)
    naming = _with_phrase(view, event.conversation) if event.conversation and spellings else []
    return [each for each in naming if around_match(each, spellings)]


def named_by(view: View, id: str) -> list[Event]:
    """Return the events that a person means by an id, beginning with the one that has the text.

    Lists show a taste under the id of its latest signature, which has none of its words.
    """
    event = view.get(id)
    if isinstance(event.facts, TasteReviewed) and (item := item_named(view, id)).head == event.id:
        return [each for each in (view.get(item.wording), event) if each.body]
    return [event, *readings(view, event)]


def copies_of(view: View, named: list[Event], up_to_seq: int) -> tuple[list[Event], list[Event]]:
    """Return the events that only repeat the named ones, and those that have the text themselves.

    The first are the packages, search results and tool calls by which Aura passed it on or was
    given it. They go with it.
    """
    ids, words = [each.id for each in named], folded(_own_words(named[0]))
    candidates = _with_phrase(view, words) if len(words.encode()) >= TELLING_BYTES_MIN else []
    holding = [each for each in candidates if words in folded(searchable(each))]
    naming = [each for id in ids for each in _with_phrase(view, id)]
    titles = _titles_from(view, named[0])
    echoes = filter(_is_echo, (*holding, *naming, *_showing_title(view, named[0], titles)))
    repeats = {each.id: each for each in (*echoes, *titles)}

    def others(events: Iterable[Event]) -> list[Event]:
        events = (each for event in events for each in (event, *readings(view, event)))
        return [each for each in events if each.id not in ids and each.seq <= up_to_seq]

    return others(repeats.values()), others(each for each in holding if each.id not in repeats)


def repeats_of_many(
    view: View, ids: Container[str], naming: Sequence[Event], up_to_seq: int
) -> Iterator[Event]:
    """Yield what only repeats these events, in one pass over Aura's logged output.

    `naming` are those of the events that may have given a conversation its title.
    """
    spellings: dict[str, set[str]] = {}
    for event in naming:
        titles = _titles_from(view, event)
        yield from (each for each in titles if each.seq <= up_to_seq)
        spellings.setdefault(event.conversation or "", set()).update(
            _title_spellings(event, titles)
        )
    where = "e.type = ? AND e.seq <= ? AND json_extract(e.facts, '$.echo') AND b.data IS NOT NULL"
    echoes = view.every(where, [EntryCaptured.event_type, up_to_seq])
    for echo in (each for each in echoes if each.id not in ids):
        named = set(_ID.findall(searchable(echo)))
        shown = {each for id in named for each in spellings.get(id, ())}
        if any(id in ids for id in named) or (shown and around_match(echo, shown)):
            yield from (each for each in (echo, *readings(view, echo)) if each.seq <= up_to_seq)


def _is_echo(event: Event) -> bool:
    return isinstance(event.facts, EntryCaptured) and event.facts.echo
