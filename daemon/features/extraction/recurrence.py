"""Groups the sayings and symptoms that recur across conversations, and ranks the groups."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple, TypeVar

from aura.daemon.features.extraction.likeness import ALIKE, SAME, Saying, likeness, weight_of
from aura.daemon.features.memory.terms import WORK

CONVERSATIONS_MIN = 3  # A correction is a lead one conversation sooner.
# A lead is headed by a short saying, since a long one is about its own occasion.
HEADING_TERMS_MAX, HEADING_CHARS_MAX = 9, 140
DAY_MS = 86_400_000


class Occasion(NamedTuple):
    conversation: str  # A subagent counts as its parent.
    ms: int
    seq: int


class Trouble(NamedTuple):
    """One symptom of one failed call."""

    event: str
    name: str
    start: int
    end: int


Occurrence = Saying | Trouble
Found = TypeVar("Found", Saying, Trouble)


class Group(NamedTuple):
    score: float
    head: Occurrence
    members: list[Occurrence]


class Occurrences:
    """What was said and what went wrong. It holds words and offsets, and no sentences."""

    def __init__(self) -> None:
        self.occasions: dict[str, Occasion] = {}
        self._of_event: dict[str, list[Occurrence]] = {}
        self._by_term: defaultdict[str, set[Saying]] = defaultdict(set)
        self._by_name: defaultdict[str, set[Trouble]] = defaultdict(set)
        # With a model, the sentences that mean the same as each, with their similarity.
        self.akin: dict[Saying, dict[Saying, float]] = {}

    def add(self, event: str, occasion: Occasion, found: Iterable[Occurrence]) -> None:
        if found := list(found):
            self.occasions[event], self._of_event[event] = occasion, found
        for each in found:
            if isinstance(each, Trouble):
                self._by_name[each.name].add(each)
            else:
                for term in each.terms:
                    self._by_term[term].add(each)

    def remove(self, event: str) -> None:
        self.occasions.pop(event, None)
        for each in self._of_event.pop(event, ()):
            if isinstance(each, Trouble):
                _discard(self._by_name, each.name, each)
            else:
                for term in each.terms:
                    _discard(self._by_term, term, each)

    def lone_sentences(self) -> dict[str, Saying]:
        """Return, for each prompt that asks for things in just one sentence, that sentence."""
        return {
            event: first
            for event, found in self._of_event.items()
            if isinstance(first := found[0], Saying)
            and all(first.start <= each.start and each.end <= first.end for each in found)
        }

    def conversations(self, members: Iterable[Occurrence]) -> set[str]:
        return {self.occasions[each.event].conversation for each in members}

    def latest_first(self, members: Iterable[Occurrence]) -> list[Occurrence]:
        def place(each: Occurrence) -> tuple[int, int, int, int]:
            return *self.occasions[each.event][1:], each.start, each.end

        return sorted(members, key=place, reverse=True)

    def like(self, one: Occurrence) -> dict[Occurrence, float]:
        """Return every occurrence of the same thing, each with its likeness."""
        if isinstance(one, Trouble):
            return dict.fromkeys(self._by_name.get(one.name, ()), 1)
        return self._around(one)[0]

    def _around(self, one: Saying) -> tuple[dict[Occurrence, float], float]:
        """Also return how much the group looks like a way of working, and not like a topic.

        Sayings that are only somewhat alike must all share the same two terms. Otherwise one
        saying would gather several subjects, each through other words of it.
        """
        holders = {term: self._by_term[term] for term in one.terms if term in self._by_term}
        pairs = {(a, b): holders[a] & holders[b] for a, b in combinations(sorted(holders), 2)}
        near = set[Saying]().union(*pairs.values())
        alike = {each: score for each in near if (score := likeness(one, each)) >= ALIKE}
        found: dict[Occurrence, float] = {e: score for e, score in alike.items() if score >= SAME}
        found |= {
            e: x
            for e, x in self.akin.get(one, {}).items()
            if e.event in self.occasions and e not in found
        }

        def bond(pair: tuple[str, str]) -> float:
            share = len(pairs[pair] & alike.keys()) / min(len(holders[term]) for term in pair)
            return float(share**0.5)

        def strength(pair: tuple[str, str]) -> float:
            return len(pairs[pair] & alike.keys()) * sum(map(weight_of, pair)) * bond(pair)

        if not alike:
            return found, 0
        core = max(pairs, key=strength)
        found |= {each: alike[each] for each in pairs[core] & alike.keys()}
        return found, bond(core) * (1 + 0.5 * len(WORK.intersection(core)))

    def _spread(self, members: dict[Occurrence, float]) -> float:
        """Count conversations, but not many of one day, nor one text sent again and again."""
        best: dict[str, float] = {}
        for each, score in members.items():
            conversation = self.occasions[each.event].conversation
            is_order = isinstance(each, Trouble) or each.is_order
            best[conversation] = max(best.get(conversation, 0), score * (1 if is_order else 0.4))
        sayings = [each for each in members if isinstance(each, Saying)]
        corrections = len(self.conversations(each for each in sayings if each.corrects))
        if len(best) < CONVERSATIONS_MIN and corrections < CONVERSATIONS_MIN - 1:
            return 0
        days = len({self.occasions[each.event].ms // DAY_MS for each in members})
        wordings = len({each.terms for each in sayings}) or len(best)
        mean = sum(best.values()) / len(best)
        # People talk about a topic, and give an instruction.
        mean *= sum(each.is_order for each in sayings) / len(sayings) if sayings else 1
        breadth = min(len(best), days + 2, wordings + 2) - 1
        return breadth * mean * (1 + corrections / (len(best) + 2))

    def failures(self, settled: set[Occurrence]) -> list[Group]:
        groups = []
        for troubles in self._by_name.values():
            if len(troubles) >= CONVERSATIONS_MIN and settled.isdisjoint(troubles):
                members = self.latest_first(troubles)
                groups.append(Group(self._spread(dict.fromkeys(members, 1)), members[-1], members))
        groups.sort(key=lambda group: (-group.score, self.occasions[group.head.event], group.head))
        # One failure often prints several lines, which would each be a lead.
        distinct, seen = [], set[str]()
        for group in groups:
            events = {each.event for each in group.members}
            if group.score and len(events - seen) * 4 > len(events):
                distinct.append(group)
                seen |= events
        return distinct

    def instructions(self, settled: set[Occurrence]) -> Iterator[Group]:
        """Yield the best group first. Each scores only by what no better group holds."""
        heads: dict[frozenset[str], Saying] = {}
        said = (e for found in self._of_event.values() for e in found if isinstance(e, Saying))
        for each in sorted(said, key=_length):
            if each.is_order and _length(each) <= HEADING_CHARS_MAX:
                heads.setdefault(each.terms, each)
        around = [
            (head, *self._around(head))
            for head in heads.values()
            if len(head.terms) <= HEADING_TERMS_MAX or head.corrects
        ]
        queue = [(-self._spread(like) * fit, at) for at, (_, like, fit) in enumerate(around)]
        heapq.heapify(queue)
        taken = set(settled)
        while queue and queue[0][0] < 0:
            score, at = heapq.heappop(queue)
            head, like, fit = around[at]
            free = {each: like[each] for each in like.keys() - taken}
            is_settled = len(like.keys() & settled) * 3 >= len(like)
            # One "don't" among many who ask for the thing would give the lead the wrong sense.
            agreeing = sum(isinstance(each, Saying) and each.corrects for each in like)
            if head.corrects and agreeing * 4 < len(like):
                continue
            if is_settled or head in taken or len(free) * 2 <= len(like):
                continue
            if (now := -self._spread(free) * fit) > score + 1e-9:
                heapq.heappush(queue, (now, at))
                continue
            yield Group(-score, head, self.latest_first(like))
            taken |= self.overlapping(free)

    def overlapping(self, members: Iterable[Occurrence]) -> set[Occurrence]:
        """Add the sentence of each clause, and the clauses of each sentence."""
        return {
            other
            for each in members
            for other in self._of_event[each.event]
            if other.start < each.end and each.start < other.end
        }


def _length(saying: Saying) -> int:
    return saying.sentence[1] - saying.sentence[0]


def _discard(index: dict[str, set[Found]], key: str, each: Found) -> None:
    index[key].discard(each)
    if not index[key]:
        del index[key]
