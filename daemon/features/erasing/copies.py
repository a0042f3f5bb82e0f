"""Where else an event's text stands: in Aura's own output, as hosts logged it, or elsewhere."""

from collections.abc import Iterable

from aura.daemon.features.index.documents import searchable
from aura.daemon.features.index.lookup import find
from aura.daemon.features.index.postings import Filters
from aura.daemon.features.index.query import read_query
from aura.daemon.features.memory.wording import folded
from aura.daemon.features.sessions.queries import descriptions, readings
from aura.daemon.features.taste.queries import item_named
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import MemoryText
from aura.schema.sessions import EntryCaptured, SessionBody
from aura.schema.taste import TasteReviewed, TasteText

# Shorter text is too likely to stand elsewhere by chance.
TELLING_BYTES_MIN = 12
OPENING_WORDS = 20
OPENING_CHARS = 400
COPIES_MAX = 20_000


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
    """Hosts name a conversation by the opening words of its first prompt."""
    described = descriptions(view, event.conversation)
    titles = [
        (each, folded(each.body.title)) for each in described if isinstance(each.body, SessionBody)
    ]
    said = folded(event.content())
    return [
        each for each, title in titles if title.rstrip(".…") and said.startswith(title.rstrip(".…"))
    ]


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
    echoes = filter(_is_echo, (*holding, *naming))
    repeats = {each.id: each for each in (*echoes, *_titles_from(view, named[0]))}

    def others(events: Iterable[Event]) -> list[Event]:
        events = (each for event in events for each in (event, *readings(view, event)))
        return [each for each in events if each.id not in ids and each.seq <= up_to_seq]

    return others(repeats.values()), others(each for each in holding if each.id not in repeats)


def _is_echo(event: Event) -> bool:
    return isinstance(event.facts, EntryCaptured) and event.facts.echo
