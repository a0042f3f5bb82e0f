"""Where else an event's text stands: in Aura's own output, as hosts logged it, or elsewhere."""

from aura.daemon.ledger.view import View
from aura.daemon.memory.wording import folded
from aura.daemon.search.finding import find
from aura.daemon.search.postings import Filters
from aura.daemon.search.query import read_query
from aura.daemon.sessions.queries import descriptions
from aura.schema.events import Event
from aura.schema.memory import MemoryText
from aura.schema.sessions import EntryCaptured, SessionBody
from aura.schema.taste import TasteText

# Shorter text is too likely to stand elsewhere by chance.
TELLING_BYTES_MIN = 12
OPENING_WORDS = 20
OPENING_CHARS = 400
COPIES_MAX = 20_000


def _own_words(event: Event) -> str:
    if isinstance(event.body, MemoryText):
        return event.body.text
    return event.body.attitude if isinstance(event.body, TasteText) else event.content()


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


def copies_of(view: View, event: Event) -> tuple[list[Event], list[Event]]:
    """Return the events that only repeat this one, and those that have its text for themselves.

    The first are the packages, search results and tool calls by which Aura passed it on or was
    given it. They go with it.
    """
    words = folded(_own_words(event))
    candidates = _with_phrase(view, words) if len(words.encode()) >= TELLING_BYTES_MIN else []
    holding = [each for each in candidates if words in folded(each.content())]
    echoes = [each for each in (*holding, *_with_phrase(view, event.id)) if _is_echo(each)]
    repeats = {
        each.id: each for each in (*echoes, *_titles_from(view, event)) if each.id != event.id
    }
    return [*repeats.values()], [e for e in holding if e.id != event.id and not _is_echo(e)]


def _is_echo(event: Event) -> bool:
    return isinstance(event.facts, EntryCaptured) and event.facts.echo
