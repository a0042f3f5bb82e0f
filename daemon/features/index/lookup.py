"""From a query to the events that answer it best."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec import Struct, json
from msgspec.structs import replace

from aura.daemon.features.index.documents import (
    EVIDENCE,
    JUDGEMENT,
    ROLE_MASK,
    TRAIT_BITS,
    facet,
    searchable,
)
from aura.daemon.features.index.postings import ROWS_PER_TERM_MAX, Filters, Index
from aura.daemon.features.index.query import Query, all_of, any_of, read_query, tokens_of
from aura.daemon.features.index.ranking import Scores, best_first, scored
from aura.daemon.features.index.snippets import SNIPPET_CHARS, Highlighter, in_order
from aura.daemon.features.index.words import UNSPACED_RUN, fold, label, opening, split
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.search import QUERY_CHARS_MAX

PHRASE_CHECKS_MAX = 20_000
EVENTS_PER_CHECK = 250
SPARE_FOR_COMPOUNDS = 40
JUDGED_MAX = 500
QUOTATION_WORDS_MAX, QUOTATIONS_WANTED = 40, 50
COMPOUND_BONUS = 0.6
DENSITY_BONUS, PARAGRAPH_CHARS = 0.1, 500


class Match(Struct, gc=False):
    score: float
    event: Event


class Matches(Struct):
    best: list[Match]
    complete: bool = True


# Given the ids of memory and taste, returns by what to multiply the score of each.
Weigh = Callable[[View, list[str]], dict[str, float]]


def find(
    view: View, query: Query, filters: Filters, limit: int, weigh: Weigh | None = None
) -> Matches:
    """Return the best matches, best first. Their scores compare across ledgers."""
    if not query.terms or not (last_seq := view.last_seq()):
        return Matches([])
    index = Index(view.db, last_seq, replace(filters, required=filters.required + query.required))
    postings = index.postings(query.terms)
    if not any(each.rows for each in postings):
        return Matches([])
    labels = any_of(label(term.words[0]) for term in query.terms)
    scores = scored(view.db, postings, index.newest(labels, ROWS_PER_TERM_MAX))
    # Before the cut, or old versions of a memory could crowd out the current one.
    if weigh and (judged := {r: s for r, s in scores.items() if r & ROLE_MASK == JUDGEMENT}):
        scores.update(_weighed(view, judged, weigh))
    phrases = [in_order(words, whole=True) for words in query.phrases]
    found = _first_that_hold(view, _pages(scores, limit, index, query), phrases, limit)
    _read_closely(found.best, query)
    del found.best[limit:]
    return found


def _weighed(view: View, judged: Scores, weigh: Weigh) -> Scores:
    sql = "SELECT lower(hex(id)) FROM events WHERE seq = ?"
    best = best_first(judged)[:JUDGED_MAX]
    ids = {row: view.db.execute(sql, [row >> TRAIT_BITS]).fetchone()[0] for row in best}
    weights = weigh(view, list(ids.values()))
    least = min(weights.values(), default=1.0)
    return {row: score * weights.get(ids.get(row, ""), least) for row, score in judged.items()}


def _pages(scores: Scores, limit: int, index: Index, query: Query) -> Iterator[Scores]:
    """Yield the ranked rows, and then every other one that may hold the phrases."""
    rows, first = best_first(scores), limit + (SPARE_FOR_COMPOUNDS if query.compounds else 0)
    for start, end in pairwise([0, *range(first, len(rows), EVENTS_PER_CHECK), len(rows)]):
        yield {row: scores[row] for row in rows[start:end]}
    if query.required:
        yield from _every_row(index, query.required[0], scores[rows[-1]], scores)


def _every_row(index: Index, expression: str, score: float, seen: Scores) -> Iterator[Scores]:
    below = 2**62
    while rows := index.newest(expression, EVENTS_PER_CHECK, below=below):
        below = rows[-1]
        yield {row: score for row in rows if row not in seen}


def _first_that_hold(
    view: View, pages: Iterator[Scores], phrases: list[re.Pattern[str]], limit: int
) -> Matches:
    """The index has no positions, so only an event's text can tell whether it has a phrase."""
    found, checked = Matches([]), 0
    for page in pages:
        if checked >= PHRASE_CHECKS_MAX:
            found.complete = False
            break
        checked += len(page)
        for match in _load(view, page):
            text = fold(searchable(match.event)).lower() if phrases else ""
            if all(phrase.search(text) for phrase in phrases):
                found.best.append(match)
        if len(found.best) >= limit:
            break
    return found


def _load(view: View, page: Scores) -> list[Match]:
    scores = {row >> TRAIT_BITS: score for row, score in page.items()}
    current = view.select(
        """e.seq IN (SELECT value FROM json_each(?))
        AND NOT EXISTS (SELECT 1 FROM search_superseded WHERE id = lower(hex(e.id)))""",
        [json.encode(list(scores)).decode()],
        newest_first=True,
    )
    return [Match(scores[event.seq], event) for event in current]


def _read_closely(matches: list[Match], query: Query) -> None:
    """Order by what only the text shows: how often a word comes, and whether the parts of a
    path, a name or a Chinese phrase stand together."""
    compounds = [in_order(words, whole=False) for words in query.compounds]
    openings = [opening(term.words[0]) for term in query.terms]
    for match in matches:
        text = searchable(match.event)
        text = (fold(text) if compounds else text).lower()
        times = sum(map(text.count, openings))
        match.score *= 1 + DENSITY_BONUS * times / (times + 1 + len(text) / PARAGRAPH_CHARS)
        if together := sum(1 for compound in compounds if compound.search(text)):
            match.score *= 1 + COMPOUND_BONUS * together / len(compounds)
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
        for match in find(view, query, filters, limit).best
    ]


def holding(view: View, quotation: str) -> list[Event]:
    """Return the newest evidence that has a quotation's words in order, whatever is between.

    The quotation may begin or end in the middle of a word.
    """
    if not (words := split(quotation)[:QUOTATION_WORDS_MAX]):
        return []
    whole = [w for at, w in enumerate(words) if 0 < at < len(words) - 1 or UNSPACED_RUN.match(w)]
    index = Index(view.db, view.last_seq(), Filters((f'"{EVIDENCE}"',)))
    pattern = in_order(words, whole=False)
    for needed in filter(None, (words, whole)):
        expression = all_of(tokens_of(needed)[:QUOTATION_WORDS_MAX])
        pages = _every_row(index, expression, 0.0, {})
        if found := _first_that_hold(view, pages, [pattern], QUOTATIONS_WANTED).best:
            return [match.event for match in found]
    return []
