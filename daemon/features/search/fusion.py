"""Adding what the model finds to what the words found.

`make bench ONLY=real_search` shows what these figures give.
"""

from collections.abc import Callable
from math import inf, log, nextafter

from aura.daemon.core.library import Library
from aura.daemon.features.index.documents import TRAIT_BITS, facet, kind_of, searchable
from aura.daemon.features.index.lookup import Match, Matches, Weigh, copies_last, current, find
from aura.daemon.features.index.parts import TALK
from aura.daemon.features.index.postings import Filters, Index
from aura.daemon.features.index.query import Query, any_of
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.meaning.texts import is_latin
from aura.daemon.ledger.view import View

BY_WORDS, BY_MEANING = 30, 40  # Candidates, unless more hits are wanted.
FILTERED_EVENTS_MAX = 20_000
MEANING_WEIGHT = 2.0
UNRELATED = 0.15
SIMILARITY_MIN = 0.28  # For a hit that the words did not find.
# A short remark such as "Now fix the test" is near many questions, and answers few.
LENGTH_WEIGHT, USUAL_CHARS, LONG_CHARS = 0.02, 500, 3000
UNREAD_SHARE = 0.8  # Of the last score by words, for an event that was not among those matches.

_EMBEDDED = any_of(facet("kind", kind) for kind in ("prompt", "reply", "note", "memory", "taste"))


def _passing(view: View, filters: Filters) -> list[int] | None:
    if filters == Filters():
        return None
    rows = Index(view.db, view.last_seq(), filters).newest_on(TALK, _EMBEDDED, FILTERED_EVENTS_MAX)
    return [row >> TRAIT_BITS for row in rows]


def _gain(similarity: float) -> float:
    return MEANING_WEIGHT * max(0.0, similarity - UNRELATED)


def _rated(match: Match, similarity: float) -> float:
    if kind_of(match.event) not in ("prompt", "reply"):
        return _gain(similarity)
    chars = min(len(searchable(match.event)), LONG_CHARS)
    return _gain(similarity + LENGTH_WEIGHT * log((chars + 1) / USUAL_CHARS))


def _keep_places(fused: list[Match], by_words: list[Match], keeps: Callable[[Match], bool]) -> None:
    for place, match in enumerate(by_words):
        if keeps(match) and (now := fused.index(match)) > place:
            match.score = nextafter(fused[place].score, inf)
            fused.insert(place, fused.pop(now))


def by_words_and_meaning(
    library: Library,
    view: View,
    text: str,
    query: Query,
    filters: Filters,
    limit: int,
    weigh: Weigh,
) -> Matches:
    meanings = Meanings(library, view)
    # Quotation marks, and a lone name, path or hash, ask for exactly that.
    is_exact = query.phrases or not (text.strip().isalpha() or len(text.split()) > 1)
    if is_exact or not meanings.reads(text) or (among := _passing(view, filters)) == []:
        return find(view, query, filters, limit, weigh)
    wanted, most = max(limit, BY_WORDS), max(limit, BY_MEANING)
    found = find(view, query, filters, wanted, weigh)
    matches = {match.event.seq: match for match in found.best}
    if not (near := meanings.nearest(text, most, among=among, also=matches)):
        return Matches(found.best[:limit], found.complete)
    unread = UNREAD_SHARE * found.best[-1].score if len(matches) == wanted else 0.0
    others = [seq for seq in near if seq not in matches and near[seq] >= SIMILARITY_MIN]
    added = [Match(0.0, event) for event in current(view, others) if event.body]
    everything = [*found.best, *added]
    weights = weigh(
        view, [m.event.id for m in everything if kind_of(m.event) in ("memory", "taste")]
    )
    # Tool output has no vector. It counts as just short of the nearest texts.
    assumed = _gain([*near.values()][most - 1]) if len(near) >= most else 0.0
    for match in everything:
        seq, weight = match.event.seq, weights.get(match.event.id, 1.0)
        if seq in near:
            match.score += weight * (_rated(match, near[seq]) + unread * (seq not in matches))
        elif not getattr(match.event.facts, "echo", False):
            match.score += weight * assumed
    fused = copies_last(everything)

    def keeps(match: Match) -> bool:
        """The model may not push down what it cannot read, or a best hit that it has not seen."""
        is_unseen = match is found.best[0] and match.event.seq not in near
        return is_unseen or not is_latin(match.passage or searchable(match.event))

    _keep_places(fused, found.best[:limit], keeps)
    return Matches(fused[:limit], found.complete)
