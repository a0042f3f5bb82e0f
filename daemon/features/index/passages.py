"""The second pass of ranking, which reads a text and scores it by its best passage.

The index knows only that a text has a word. The text shows whether the query's words stand in
one passage or pages apart, whether they stand in order, and how often they come.
"""

from itertools import pairwise

from aura.daemon.features.index.query import Query, Term
from aura.daemon.features.index.ranking import Worth
from aura.daemon.features.index.snippets import in_order
from aura.daemon.features.index.words import UNSPACED_RUN, opening

PASSAGE_CHARS = 400
PLACES_PER_WORD_MAX = 30
# What a term counts for when it is in the text, but outside the best passage.
SHARE_OUTSIDE_PASSAGE = 0.4
REPETITION_BONUS, CHARS_PER_EXPECTED_REPETITION = 0.5, 1000
# For two terms that follow each other in the text as they do in the query.
ORDER_BONUS, NEXT_WORD_CHARS = 0.5, 20
COMPOUND_BONUS = 0.6
FREE_CHARS, LENGTH_POWER = 600, 0.17

Place = tuple[int, int]  # Where a term stands in a text, and the number of the term.


def _openings(term: Term) -> set[str]:
    """Return how a term's occurrences begin. A name in parts is looked for by its longest part."""
    words = [max(term.parts, key=len)] if term.parts else term.words
    return set(map(opening, words))


class PassageScorer:
    def __init__(self, query: Query, worth: Worth) -> None:
        self._worth = worth
        self._compounds = [in_order(words, whole=False) for words in query.compounds]
        self._sought = [
            (number, start, bool(term.parts or UNSPACED_RUN.match(start)))
            for number, term in enumerate(query.terms)
            for start in _openings(term)
        ]

    def _places(self, text: str, lower: str, terms: int) -> list[Place]:
        places = []
        for number, start, is_anywhere in self._sought:
            if terms >> number & 1:
                at, left = lower.find(start), PLACES_PER_WORD_MAX
                while at >= 0 and left:
                    if is_anywhere or not (at and _continues_a_word(text, at)):
                        places.append((at, number))
                    at, left = lower.find(start, at + len(start)), left - 1
        return sorted(places)

    def _best_passage(self, places: list[Place]) -> tuple[float, int, int]:
        """Return the largest share of the query in one passage, and its first and last place."""
        counts, terms, first, best = [0] * len(self._worth.shares), 0, 0, (0.0, 0, 0)
        for at, number in places:
            counts[number] += 1
            while places[first][0] < at - PASSAGE_CHARS:
                gone = places[first][1]
                counts[gone] -= 1
                first += 1
                if not counts[gone]:
                    terms &= ~(1 << gone)
            if not terms >> number & 1:
                terms |= 1 << number
                if self._worth[terms] > best[0]:
                    best = self._worth[terms], places[first][0], at
        return best

    def read(self, text: str, held: int, possible: int) -> tuple[float, str]:
        """Return what a text is worth, and the lines of its best passage.

        A short paragraph that has every term once is worth 1.
        The index says that the text has the `held` terms. It may also have the `possible` ones.
        """
        lower, shares = text.lower(), self._worth.shares
        text = text if len(text) == len(lower) else lower  # Places must be the same in both.
        places = self._places(text, lower, held | possible)
        counts = [0] * len(shares)
        for _, number in places:
            counts[number] += 1
        seen = sum(1 << number for number, count in enumerate(counts) if count)
        passage, first, last = self._best_passage(places)
        # A term that only the index can see, such as a word in another form, has no known place.
        value = passage + self._worth[held & ~seen]
        value += SHARE_OUTSIDE_PASSAGE * (self._worth[seen] - passage)
        expected = 1 + len(text) / CHARS_PER_EXPECTED_REPETITION
        value += REPETITION_BONUS * sum(
            share * (count - 1) / (count + expected)
            for share, count in zip(shares, counts, strict=True)
            if count > 1
        )
        ordered = {
            left
            for (start, left), (end, right) in pairwise(places)
            if right == left + 1 and end - start <= NEXT_WORD_CHARS
        }
        value += ORDER_BONUS * sum(min(shares[left], shares[left + 1]) for left in ordered)
        if together := sum(1 for compound in self._compounds if compound.search(lower)):
            value *= 1 + COMPOUND_BONUS * together / len(self._compounds)
        value /= max(1.0, len(text) / FREE_CHARS) ** LENGTH_POWER
        return value, _lines_around(text, first, last) if places else text


def _lines_around(text: str, first: int, last: int) -> str:
    low, high = max(0, first - PASSAGE_CHARS), last + PASSAGE_CHARS
    start, end = text.rfind("\n", low, first), text.find("\n", last, high)
    return text[low if start < 0 else start + 1 : high if end < 0 else end]


def _continues_a_word(text: str, at: int) -> bool:
    before = text[at - 1]
    return before.isascii() and before.isalnum() and not text[at].isupper()
