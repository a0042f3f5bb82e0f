"""From a query to the events that answer it best."""

import re
from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import chain, groupby, islice

from msgspec import Struct, json
from msgspec.structs import replace

from aura.daemon.features.index import neighbours
from aura.daemon.features.index.documents import (
    EVIDENCE,
    FAILED,
    JUDGEMENT,
    ROLE_MASK,
    TRAIT_BITS,
    documents,
    facet,
    kind_of,
    searchable,
)
from aura.daemon.features.index.parts import TALK, WORK
from aura.daemon.features.index.passages import PassageScorer
from aura.daemon.features.index.postings import PAST_ALL_ROWS, ROWS_PER_TERM_MAX, Filters, Index
from aura.daemon.features.index.query import Query, all_of, any_of, read_query, tokens_of
from aura.daemon.features.index.ranking import (
    FULL_MATCH_SCORE_MIN,
    SHARE_OF_CALL,
    Candidates,
    Worth,
)
from aura.daemon.features.index.snippets import SNIPPET_CHARS, Highlighter, in_order
from aura.daemon.features.index.words import UNSPACED_RUN, fold, label, split
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.search import QUERY_CHARS_MAX
from aura.schema.sessions import EntryCaptured

# The second pass reads this many more of each shelf's rows than there are hits to give.
SPARE_ROWS = {TALK: 14, WORK: 2}
PAGES_READ_PAST_COPIES_MAX = 4
SECOND_PASS_GAIN = 1.7  # Reading a text seldom multiplies its score by more than this.
PHRASE_CHECKS_MAX = 20_000
EVENTS_PER_CHECK = 250
JUDGED_MAX = 500
QUOTATION_WORDS_MAX, QUOTATIONS_WANTED = 40, 50
LABEL_BONUS = 0.6
COPY_WEIGHT = 0.05
# Durations, times of day, line numbers and indentation, in which copies of output may differ.
_INCIDENTAL = re.compile(r"\d[\d.]* ?m?s\b|\d\d:\d\d:[\d.]+|\n *(?:\d+[→\t])?\s*")
_COMPARED_BY_PASSAGE = ("tool_call", "tool_result", "context", "compaction")


class Match(Struct, gc=False):
    score: float
    event: Event
    passage: str = ""  # The part of its text that matched best.


class Matches(Struct):
    best: list[Match]
    # False if an event that was not read could have been the best match.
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
    listings = index.listings(query.terms, (TALK, WORK))
    if calls := _calls_behind_failures(view, query, filters):
        listings += calls.listings(query.terms, (WORK,))
    if not any(each.rows for listing in listings for each in listing.postings):
        return Matches([])
    worth = Worth(query.terms, listings)
    talk, work, *commands = (Candidates(listing, worth) for listing in listings)
    if len(query.terms) > 1:
        talk.lend_among_remarks(view.db)
        work.lend_from_calls(view.db)
    for each in commands:
        _credit_failures(view, each, work, worth, limit)
    labels = any_of(label(term.words[0]) for term in query.terms)
    for row in filter(talk.scores.__contains__, index.newest_on(TALK, labels, ROWS_PER_TERM_MAX)):
        talk.multiply(row, 1 + LABEL_BONUS)
    if weigh:  # Before the cut, or old versions of a memory could crowd out the current one.
        _weigh_judgements(view, talk, weigh)
    reader = _Reader(view, index, query, worth, limit)
    matches = copies_last(reader.best_of(TALK, talk, 0.0))
    floor = matches[limit - 1].score / SECOND_PASS_GAIN if len(matches) >= limit else 0.0
    floor = min(floor, FULL_MATCH_SCORE_MIN)  # Output with every term may be a pasted line.
    matches = sorted([*matches, *copies_last(reader.best_of(WORK, work, floor))], key=_rank)[:limit]
    best = matches[0].score if matches else 0.0
    # A phrase is sought in every row that has its words, however common they are.
    is_cut = not query.phrases and any(each.may_lack(best) for each in (talk, work, *commands))
    return Matches(matches, complete=reader.checked_every_phrase and not is_cut)


def copies_last(matches: Iterable[Match]) -> list[Match]:
    """Order matches best first, with each text that repeats a better one moved far down."""
    ranked, seen = sorted(matches, key=_rank), set[str]()
    for match in ranked:
        if (gist := _gist(match)) in seen:
            match.score *= COPY_WEIGHT
        seen.add(gist)
    return sorted(ranked, key=_rank)


def _rank(match: Match) -> tuple[float, int]:
    return -match.score, -match.event.seq


def _gist(match: Match) -> str:
    """Return a text that is the same for matches which tell a reader the same."""
    kind = kind_of(match.event)
    if kind in ("memory", "taste"):  # The same words mean something else in another standing.
        return match.event.id
    if kind in _COMPARED_BY_PASSAGE and match.passage:  # As when a file is read again.
        return _INCIDENTAL.sub("", f"\n{match.passage}")
    return searchable(match.event).strip()


def _weigh_judgements(view: View, talk: Candidates, weigh: Weigh) -> None:
    judged = [row for row in talk.scores if row & ROLE_MASK == JUDGEMENT]
    judged.sort(key=lambda row: (talk.scores[row], row), reverse=True)
    sql = "SELECT lower(hex(id)) FROM events WHERE seq = ?"
    ids = {r: view.db.execute(sql, [r >> TRAIT_BITS]).fetchone()[0] for r in judged[:JUDGED_MAX]}
    weights = weigh(view, list(ids.values())) if ids else {}
    least = min(weights.values(), default=1.0)
    for row in judged:
        talk.multiply(row, weights.get(ids.get(row, ""), least))


def _calls_behind_failures(view: View, query: Query, filters: Filters) -> Index | None:
    """If only failures are wanted, return the calls that pass the other filters.

    A failure is recorded on a result, whose text seldom names the command.
    """
    kinds = {kind: facet("kind", kind) for kind in ("tool_call", "tool_result")}
    if (failed := any_of([FAILED])) not in filters.required:
        return None
    # A filter that takes results, by their kind or otherwise, must take their calls instead.
    others = [each for each in filters.required if each != failed]
    if any(kinds["tool_call"] in each and kinds["tool_result"] not in each for each in others):
        return None
    others = [each.replace(kinds["tool_result"], kinds["tool_call"]) for each in others]
    required = (*others, any_of([kinds["tool_call"]]), *query.required)
    return Index(view.db, view.last_seq(), replace(filters, required=required))


def _credit_failures(
    view: View, calls: Candidates, work: Candidates, worth: Worth, limit: int
) -> None:
    """Make candidates of the failed results of the best calls."""
    wanted = limit * PAGES_READ_PAST_COPIES_MAX
    for page in _in_pages(calls.best_first()[:ROWS_PER_TERM_MAX], EVENTS_PER_CHECK):
        terms = {row >> TRAIT_BITS: calls.held[row] for row in page}
        results = {seq: call for call, seq in neighbours.results_of(view.db, terms).items()}
        for event in current(view, results, "json_extract(e.facts, '$.outcome') = 'failed'"):
            for row, _ in documents(event):
                missing = terms[results[event.seq]] & ~work.held.get(row, 0)
                work.lend(row, SHARE_OF_CALL * worth[missing])
                wanted -= 1
        if wanted <= 0:
            return


class _Reader:
    """Loads the best rows of the first pass, checks the phrases in them, and scores their text."""

    def __init__(self, view: View, index: Index, query: Query, worth: Worth, limit: int) -> None:
        self._view, self._index, self._query, self._limit = view, index, query, limit
        self._scorer = PassageScorer(query, worth)
        self._phrases = [in_order(words, whole=True) for words in query.phrases]
        self.checked_every_phrase = True

    def best_of(self, shelf: int, candidates: Candidates, floor: float) -> list[Match]:
        """Read the best rows, but none whose score in the first pass is below `floor`."""
        size = self._limit + SPARE_ROWS[shelf]
        rows = _varied_first(candidates, floor, size if shelf == TALK else size // 2 + 1)
        if (required := self._query.required) and not floor:  # Unranked rows may have a phrase.
            every = _every_row(self._index, shelf, required[0])
            rows = chain(rows, (row for row in every if row not in candidates.scores))
        found, gists, checked = list[Match](), set[str](), 0
        page_size = min(size, EVENTS_PER_CHECK)
        while page := list(islice(rows, page_size)):
            if checked >= PHRASE_CHECKS_MAX:
                self.checked_every_phrase = False
                break
            checked += len(page)
            found += (matches := self._read(page, candidates))
            gists.update(_gist(match) for match in matches)
            if len(gists) >= self._limit or len(found) >= size * PAGES_READ_PAST_COPIES_MAX:
                break
            if len(matches) * 2 <= len(page):  # Few rows have the phrase, so check more at once.
                page_size = EVENTS_PER_CHECK
        return found

    def _read(self, page: list[int], candidates: Candidates) -> list[Match]:
        rows, matches = {row >> TRAIT_BITS: row for row in page}, []
        for event in current(self._view, rows):
            row, text = rows[event.seq], searchable(event)
            if not self._phrases or _has_all(self._with_command(event, text), self._phrases):
                held = candidates.held.get(row, 0)
                share, passage = self._scorer.read(text, held, candidates.common)
                matches.append(Match(candidates.final_score(row, share), event, passage))
        return matches

    def _with_command(self, event: Event, text: str) -> str:
        """A failure is found by its command, so a phrase may stand there too."""
        if not (isinstance(event.facts, EntryCaptured) and event.facts.failed):
            return text
        calls = self._view.by_seq(neighbours.calls_of(self._view.db, [event.seq]).values())
        return "\n".join([*map(searchable, calls.values()), text])


def _varied_first(candidates: Candidates, floor: float, most: int) -> Iterator[int]:
    """Yield rows best first, but put off most of a large group with one score.

    Such rows look alike to the first pass and are often copies. The newest of them come in their
    turn, and so does the oldest, which is where the words first appeared.
    """
    put_off: list[int] = []
    for _, group in groupby(candidates.best_first(floor), candidates.scores.__getitem__):
        alike = list(group)
        if len(alike) > most:
            put_off += alike[most - 1 : -1]
            del alike[most - 1 : -1]
        yield from alike
    yield from put_off


def _in_pages(rows: Iterable[int], size: int) -> Iterator[list[int]]:
    rest = iter(rows)
    return iter(lambda: list(islice(rest, size)), [])


def _every_row(index: Index, shelf: int, expression: str) -> Iterator[int]:
    below = PAST_ALL_ROWS
    while rows := index.newest_on(shelf, expression, EVENTS_PER_CHECK, below=below):
        below = rows[-1]
        yield from rows


def current(view: View, seqs: Iterable[int], where: str = "1") -> list[Event]:
    """Return these events, newest first, apart from those that are replaced or withheld."""
    events = view.select(
        f"""e.seq IN (SELECT value FROM json_each(?)) AND {where}
        AND NOT EXISTS (SELECT 1 FROM search_superseded WHERE id = lower(hex(e.id)))""",
        [json.encode(list(seqs)).decode()],
        newest_first=True,
    )
    return [event for event in events if event.body]


def _has_all(text: str, phrases: list[re.Pattern[str]]) -> bool:
    """The index has no positions, so only an event's text can tell whether it has a phrase."""
    folded = fold(text).lower()
    return all(phrase.search(folded) for phrase in phrases)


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
        rows = merge(*(_every_row(index, each, expression) for each in (TALK, WORK)), reverse=True)
        found: list[Event] = []
        for page in _in_pages(islice(rows, PHRASE_CHECKS_MAX), EVENTS_PER_CHECK):
            events = current(view, (row >> TRAIT_BITS for row in page))
            found += [event for event in events if _has_all(searchable(event), [pattern])]
            if len(found) >= QUOTATIONS_WANTED:
                break
        if found:
            return found
    return []
