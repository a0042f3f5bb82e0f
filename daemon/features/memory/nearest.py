"""Finds the memories and candidates that speak of the same thing as a text."""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import islice
from operator import truediv
from pathlib import Path

from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.relevance import PLAIN_WEIGHT, Catalogue, catalogue_of, entry_of
from aura.daemon.features.memory.terms import PLAIN, terms
from aura.daemon.features.memory.wording import folded, key_stem
from aura.daemon.ledger.view import View
from aura.schema.memory import MemoryText
from aura.schema.review import Related

NEAREST_MAX = 3
COMPARED_MAX = 12
# From 0 to 1: the weight of the terms that two texts share, against the weight of all their terms.
LIKENESS_MIN = 0.3
# Rules of one file were written to stand together, and share its vocabulary.
SIBLING_LIKENESS_MIN = 0.55
SIMILARITY_MIN = 0.6  # By the model, if there is one.
# Chinese is cut into overlapping pairs, and a pair that occurs only once is rarely a word.
LONE_PAIR_WEIGHT = 0.3

_HEADINGS_END = re.compile(r":\**\s|：|\n")


def _share_headings(first: str, second: str) -> bool:
    """Tell whether these read as two rules of one file, which both took its headings along."""
    titles = [_HEADINGS_END.split(text, 1)[0].partition(" / ")[0] for text in (first, second)]
    return titles[0] == titles[1] and first != second


def _own_terms(text: str) -> frozenset[str]:
    """Return the terms of a rule without those of the headings and lead-ins that govern it."""
    last_heading = max(text.partition("\n")[0].rfind(" / "), 0)
    end = _HEADINGS_END.search(text, last_heading)
    return frozenset(terms(text[end.end() if end else 0 :]))


def _size(first: float, second: float) -> float:
    """Lean to the shorter text, so that a short rule is found inside a long one."""
    return float(min(first, second) ** 0.7 * max(first, second) ** 0.3) or 1


class Neighbours:
    """A workspace's signed memories and candidates, as one view shows them."""

    def __init__(self, view: View, root: Path) -> None:
        self._view, self._lapsed = view, queries.outside_their_dates(view)
        self._signed = set(queries.signed_ids(view))
        self._catalogue: Catalogue = catalogue_of(view, root, with_candidates=True)
        self._lengths = {id: len(entry.terms) for id, entry in self._catalogue.entries.items()}
        self._distinct_lengths = set(self._lengths.values())
        self._weight = lru_cache(maxsize=None)(self._weigh)
        self._own_terms = lru_cache(maxsize=None)(_own_terms)

    def _weigh(self, term: str) -> float:
        holders = len(self._catalogue.by_term.get(term, ()))
        weight = self._catalogue.rarity(max(holders, 1)) ** 2
        return weight * (PLAIN_WEIGHT if term in PLAIN else 1)

    def _likeness(self, first: frozenset[str], second: frozenset[str]) -> float:
        shared = sum(map(self._weight, sorted(first & second)))
        sizes = (
            sum(self._weight(t) * (1 if t.isascii() else LONE_PAIR_WEIGHT) for t in sorted(own))
            for own in (first - second, second - first)
        )
        return shared / _size(*(shared + size for size in sizes))

    def _shortlist(self, text: MemoryText, said: frozenset[str]) -> list[str]:
        entries, shared = self._catalogue.entries, defaultdict[str, float](float)
        for term in sorted(said & self._catalogue.by_term.keys()):
            weight = self._weight(term)
            for id in self._catalogue.by_term[term]:
                shared[id] += weight
        # An inbox ranks most memories for each candidate, so this keeps the loop out of Python.
        size_of = {length: -_size(len(said), length) for length in self._distinct_lengths}
        sizes = map(size_of.__getitem__, map(self._lengths.__getitem__, shared))
        ranked = list(zip(map(truediv, shared.values(), sizes), shared, strict=True))
        heapq.heapify(ranked)
        in_order = (heapq.heappop(ranked)[1] for _ in shared)
        others = (id for id in in_order if id not in self._lapsed and entries[id].key != text.key)
        best = list(islice(others, COMPARED_MAX))
        lacking = COMPARED_MAX - len(self._signed.intersection(best))
        return best + list(islice(filter(self._signed.__contains__, others), lacking))

    def like_text(self, meanings: Meanings, text: MemoryText) -> dict[str, float]:
        return meanings.nearest_of(self._catalogue.entries, text.content(), COMPARED_MAX)

    def like_each(self, meanings: Meanings, ids: Collection[str]) -> dict[str, dict[str, float]]:
        """Compare the stored vectors, since an inbox has too many texts to embed at once."""
        return meanings.pairs(ids, self._catalogue.entries, COMPARED_MAX, SIMILARITY_MIN)

    def nearest(self, text: MemoryText, similar: Mapping[str, float] = {}) -> list[Related]:
        """Return what is nearest to a text under other keys, the signed memories first.

        This is the only place that decides it, for agents and for people. What is `similar` only
        in meaning takes the places that the words leave.
        """
        said, stem, scored = entry_of(text, "high").terms, key_stem(text.key), []
        akin = {id for id in similar if similar[id] >= SIMILARITY_MIN} - self._lapsed
        for id, event in self._view.by_id({*self._shortlist(text, said), *akin}).items():
            other = queries.text_of(event)
            if folded(other.key) == folded(text.key):
                continue
            if text.branch and other.branch not in ("", text.branch):
                continue
            if _share_headings(text.text, other.text):  # A model, too, finds the headings alike.
                likeness = self._likeness(self._own_terms(text.text), self._own_terms(other.text))
                score = likeness * (likeness >= SIBLING_LIKENESS_MIN)
            else:
                score = self._likeness(said, self._catalogue.entries[id].terms)
                score += key_stem(other.key) == stem
                if score < LIKENESS_MIN:
                    score = similar[id] * LIKENESS_MIN / 2 if id in akin else 0
            if score:
                scored.append(
                    (-score, id, Related(id, other.key, other.text, id not in self._signed))
                )
        found = [related for *_, related in sorted(scored)]
        signed = [each for each in found if not each.waits][:NEAREST_MAX]
        return signed + [each for each in found[:NEAREST_MAX] if each.waits]
