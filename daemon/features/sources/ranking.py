"""Ranks links and passages against a question with BM25."""

import heapq
import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from aura.daemon.features.sources.links import Link
from aura.daemon.features.sources.passages import Cut
from aura.daemon.features.sources.terms import Query, terms_of

SATURATION = 0.6
LENGTH_SHARE = 0.3
OWN_HEADING_WEIGHT = 2.0
OUTER_HEADING_WEIGHT = 0.7
FOCUS_WEIGHT = 1.0
NAME_WEIGHT = 1.0
CODE_DROP = 0.2
LEAD_WEIGHT = 0.5
SENTENCE_WEIGHT = 1.0
CLOSELY_READ_MAX = 80
NEARNESS_TERMS = 3
NEARNESS_WEIGHT = 1.0
# The share of a question's weight that a passage must hold, and of the best score that it needs.
COVERAGE_MIN = 0.3
SCORE_SHARE_MIN = 0.45

_SENTENCE_END = re.compile(r"(?<=[a-z)`*][.!?]) (?=[^a-z])|[。！？]|\n\n|(?<=\|)\n")


def _rarity(holding: int, total: int) -> float:
    return math.log(1 + (total - holding + 0.5) / (holding + 0.5))


def path_words(url: str) -> str:
    return unquote(urlsplit(url).path).removesuffix(".html").replace("/", " ")


class LinkIndex:
    def __init__(self, links: Sequence[Link]) -> None:
        self.urls = list(dict.fromkeys(link.url for link in links))
        numbers = {url: number for number, url in enumerate(self.urls)}
        in_path = [set(terms_of(path_words(url))) for url in self.urls]
        self.names = [
            set(terms_of(path_words(url).rstrip().rpartition(" ")[2])) for url in self.urls
        ]
        self.page_of = array("I", (numbers[link.url] for link in links))
        self.lengths = array("I")
        self.postings: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        for number, link in enumerate(links):
            terms = set(terms_of(link.label))
            self.lengths.append(len(terms) or len(in_path[self.page_of[number]]))
            for term in terms | in_path[self.page_of[number]]:
                self.postings[term].append(number)

    def holding(self, term: str, query: Query) -> set[int]:
        """Return the links with a term, alone or run together with the one beside it."""
        joined = tuple(run for run, pair in query.runs.items() if term in pair)
        names = [name for name in self.postings if name.endswith(joined)] if joined else []
        return {link for name in (term, *names) for link in self.postings.get(name, ())}


class Leads(NamedTuple):
    pages: dict[str, float]  # The best first, as shares of the best one's score.
    rarities: dict[str, float]  # How rare each term of the question is among the site's pages.


def best_pages(indexes: Sequence[LinkIndex], query: Query) -> Leads:
    """Rank pages by their best link, and by the terms that all their links hold between them."""
    holders = [{term: index.holding(term, query) for term in query.weights} for index in indexes]
    pages_with: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for index, links in zip(indexes, holders, strict=True):
        for term in links:
            pages_with[term].update(index.urls[index.page_of[link]] for link in links[term])
    total = len({url for index in indexes for url in index.urls})
    rarities = {term: _rarity(len(pages), total) for term, pages in pages_with.items() if pages}
    worth = {term: query.weights[term] * rarity for term, rarity in rarities.items()}
    best: defaultdict[str, float] = defaultdict(float)
    for index, links in zip(indexes, holders, strict=True):
        held = defaultdict(list)
        for term, value in worth.items():
            for link in links[term]:
                held[link].append(value)
        for link, values in held.items():
            # A link that says little else is about the question, and does not only mention it.
            url, focus = index.urls[index.page_of[link]], len(values) / index.lengths[link]
            best[url] = max(best[url], sum(values) * (1 + FOCUS_WEIGHT * min(1, focus)))
    for term in worth:
        for url, count in pages_with[term].items():
            best[url] += worth[term] * count / (count + 1)
    names = {
        url: name for index in indexes for url, name in zip(index.urls, index.names, strict=True)
    }
    for url in best:
        best[url] += (
            NAME_WEIGHT * sum(worth.get(term, 0) for term in names[url]) / (len(names[url]) or 1)
        )
    ranked = sorted(best.items(), key=lambda page: -page[1])
    return Leads({url: score / ranked[0][1] for url, score in ranked}, rarities)


class PageIndex:
    def __init__(self, title: str, cuts: list[Cut]) -> None:
        self.title, self.cuts = title, cuts
        self.lengths = array("I")
        self.postings: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for number, each in enumerate(cuts):
            terms = terms_of(each.text)
            self.lengths.append(len(terms))
            counts: dict[str, float] = dict(Counter(terms))
            *outer, own = (title, *each.headings)
            for text, weight in (
                (own, OWN_HEADING_WEIGHT),
                (" ".join(outer), OUTER_HEADING_WEIGHT),
            ):
                for term in set(terms_of(text)):
                    counts[term] = counts.get(term, 0) + weight
            for term, count in counts.items():
                self.postings[term][number] = count


class Ranked(NamedTuple):
    score: float
    page: int
    cut: int


def _closeness(cut: Cut, query: Query, worth: dict[str, float]) -> float:
    """Score the sentence or table row that, under its headings, holds most of the question."""
    sentences = [terms_of(sentence) for sentence in _SENTENCE_END.split(cut.text)]
    above = terms_of(" ".join(cut.headings[-2:]))
    context = {*above, *(sentences[0] if cut.text.startswith("|") else ())}
    whole = max(sum(worth.get(term, 0) for term in {*terms, *context}) for terms in sentences)
    near = {
        frozenset((one, other))
        for terms in (above, *sentences)
        for place, one in enumerate(terms)
        if one in worth
        for other in terms[place + 1 : place + 1 + NEARNESS_TERMS]
    }
    paired = sum(
        min(worth[a], worth[b])
        for a, b in query.pairs
        if frozenset((a, b)) in near and {a, b} <= worth.keys()
    )
    return SENTENCE_WEIGHT * whole + NEARNESS_WEIGHT * paired


def _worth(pages: Sequence[PageIndex], query: Query, leads: Leads) -> dict[str, float]:
    """Weigh each term by its rarity both in these pages and on the whole site.

    The pages were chosen for holding the rare terms, so those terms look common in them.
    """
    total, worth = sum(len(page.cuts) for page in pages), {}
    for term, weight in query.weights.items():
        if holding := sum(len(page.postings.get(term, ())) for page in pages):
            here = _rarity(holding, total)
            worth[term] = weight * (here + leads.rarities.get(term, here)) / 2
    return worth


def best_passages(pages: dict[str, PageIndex], query: Query, leads: Leads) -> list[Ranked]:
    indexes = list(pages.values())
    lengths = [length for page in indexes for length in page.lengths]
    usual, worth = max(1.0, sum(lengths) / max(1, len(lengths))), _worth(indexes, query, leads)
    # A question's Chinese words and their translations stand in for each other.
    asked = sum(weight for t, weight in query.weights.items() if t.isascii() or t in worth)
    rough = []
    for number, page in enumerate(indexes):
        for each in {each for term in worth for each in page.postings.get(term, ())}:
            counts = {t: n for t in worth if (n := page.postings.get(t, {}).get(each))}
            if sum(query.weights[term] for term in counts) < COVERAGE_MIN * asked:
                continue
            damping = SATURATION * (1 - LENGTH_SHARE + LENGTH_SHARE * page.lengths[each] / usual)
            score = sum(worth[t] * n * (SATURATION + 1) / (n + damping) for t, n in counts.items())
            rough.append(Ranked(score, number, each))
    lifts, ranked = [1 + LEAD_WEIGHT * leads.pages.get(url, 0.5) for url in pages], []
    for score, number, each in heapq.nlargest(CLOSELY_READ_MAX, rough):
        cut = indexes[number].cuts[each]
        # Sample code repeats names without saying anything of them.
        prose = 1 - CODE_DROP * sum(map(len, cut.text.split("```")[1::2])) / len(cut.text)
        score = (score + _closeness(cut, query, worth)) * lifts[number] * prose
        ranked.append(Ranked(score, number, each))
    ranked.sort(key=lambda each: (-each.score, each.page, each.cut))
    return [each for each in ranked if each.score >= SCORE_SHARE_MIN * ranked[0].score]
