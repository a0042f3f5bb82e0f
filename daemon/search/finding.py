"""From a query to the events that answer it best."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from aura.daemon.ledger.view import View
from aura.daemon.search.documents import EVIDENCE, TRAIT_BITS, facet
from aura.daemon.search.postings import Filters, Index
from aura.daemon.search.query import Query, read_query
from aura.daemon.search.ranking import ranked
from aura.daemon.search.snippets import SNIPPET_CHARS, Highlighter, in_order
from aura.daemon.search.words import fold
from aura.schema.events import Event
from aura.schema.search import QUERY_CHARS_MAX

PHRASE_CHECKS_MAX = 50_000
EVENTS_PER_CHECK = 250
SPARE_FOR_COMPOUNDS = 40
COMPOUND_BONUS = 1.0


class Match(Struct, gc=False):
    score: float
    event: Event


class Matches(Struct):
    best: list[Match]
    complete: bool = True


def find(view: View, query: Query, filters: Filters, limit: int) -> Matches:
    """Return at least the best `limit` matches if there are so many, best first."""
    if not query.terms or not (last_seq := view.last_seq()):
        return Matches([])
    index = Index(view.db, last_seq, replace(filters, required=filters.required + query.required))
    candidates = ranked(view, index.postings(query.terms))
    wanted = limit + (SPARE_FOR_COMPOUNDS if query.compounds else 0)
    phrases = [in_order(words, whole=True) for words in query.phrases]
    found = Matches([])
    pages = _pages(candidates, wanted, index, query)
    for number, page in enumerate(pages):
        for match in _load(view, page):
            text = fold(match.event.content()).lower() if phrases else ""
            if all(phrase.search(text) for phrase in phrases):
                found.best.append(match)
        if len(found.best) >= limit:
            break
        if number * EVENTS_PER_CHECK >= PHRASE_CHECKS_MAX:
            found.complete = False
            break
    _prefer_compounds(found.best, query)
    return found


def _pages(
    candidates: list[tuple[float, int]], first: int, index: Index, query: Query
) -> Iterator[list[tuple[float, int]]]:
    """Yield the ranked candidates, and then every other event that may hold the phrases."""
    yield candidates[:first]
    for start in range(first, len(candidates), EVENTS_PER_CHECK):
        yield candidates[start : start + EVENTS_PER_CHECK]
    if query.required and candidates:
        seen, below = {seq for _, seq in candidates}, 2**62
        while rows := index.newest(query.required[0], EVENTS_PER_CHECK, below=below):
            below = rows[-1]
            seqs = (row >> TRAIT_BITS for row in rows)
            yield [(candidates[-1][0], seq) for seq in seqs if seq not in seen]


def _load(view: View, page: list[tuple[float, int]]) -> list[Match]:
    if not page:
        return []
    current = view.select(
        f"""e.seq IN ({",".join("?" * len(page))})
        AND NOT EXISTS (SELECT 1 FROM search_superseded WHERE id = lower(hex(e.id)))""",
        [seq for _, seq in page],
    )
    events = {event.seq: event for event in current}
    return [Match(score, events[seq]) for score, seq in page if seq in events]


def _prefer_compounds(matches: list[Match], query: Query) -> None:
    """Raise the events in which the parts of a path, name or Chinese phrase stand together."""
    if not (compounds := [in_order(words, whole=False) for words in query.compounds]):
        return
    for match in matches:
        text = fold(match.event.content()).lower()
        together = sum(1 for compound in compounds if compound.search(text))
        match.score *= 1 + COMPOUND_BONUS * together / max(len(compounds), len(query.terms) / 3)
    matches.sort(key=lambda match: -match.score)


def evidence_for(
    view: View,
    task: str,
    limit: int,
    *,
    excluding_conversation: str | None = None,
    snippet_chars: int = SNIPPET_CHARS,
) -> list[tuple[Event, str]]:
    """Return the evidence that bears most on a task, each event with a snippet, best first."""
    query = read_query(task[:QUERY_CHARS_MAX], quotes=False)
    excluded = [facet("conversation", excluding_conversation)] if excluding_conversation else []
    filters = Filters((f'"{EVIDENCE}"',), tuple(f'"{each}"' for each in excluded))
    highlighter = Highlighter(query)
    return [
        (match.event, highlighter.snippet(match.event.content(), snippet_chars)[0])
        for match in find(view, query, filters, limit).best[:limit]
    ]
