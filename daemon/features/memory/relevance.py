"""Which signed memories bear on a prompt, and which are worth a place in every package.

This keeps an index of its own in memory, so it works while the search index is rebuilt.
"""

import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from aura.daemon.core.recent import Recent
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.terms import PLAIN, WORK, terms
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import Layer, MemoryText

CATALOGUES_MAX = 12
# A word that just one memory has scores 1. `make bench ONLY=reach` shows what these figures give.
SCORE_MIN = 1.9
KEY_WEIGHT = 1.5
PLAIN_WEIGHT = 0.2
COVERAGE_WEIGHT = 1.2  # For a memory that has all of a prompt's topics.
FILE_WEIGHT = 2.0
# With a model, a memory gains by how far its similarity is above the second figure. Below that it
# loses a little, since its words may have matched by chance.
MEANING_WEIGHT, SIMILARITY_NEUTRAL, MEANING_LOSS_MAX = 14.0, 0.4, 0.4
# A few memories say little about how rare a word is, so this many others are assumed.
ASSUMED_MEMORIES = 500

_PATH = re.compile(r"(?<![\w@./-])[\w@./-]{1,300}")
_FILE = re.compile(r".*\w\w\.[A-Za-z]\w{0,5}|.*[a-z]\w/\w.*/.*")


class Entry(NamedTuple):
    key: str
    layer: Layer
    terms: frozenset[str]
    key_terms: frozenset[str]
    paths: frozenset[str]  # The files that it depends on or names.
    # From 0 to 1: how far it speaks of work in general, which no prompt's words would call for.
    generality: float


def paths_in(text: str) -> set[str]:
    """Return the words of a text that look like the names of files."""
    words = (word.rstrip("./").removeprefix("./") for word in _PATH.findall(text))
    return {word for word in words if _FILE.fullmatch(word)}


def entry_of(text: MemoryText, layer: Layer) -> Entry:
    found = frozenset(terms("\n".join((text.content(), *text.files))))
    paths = frozenset((*text.files, *paths_in(text.content())))
    generality = min(1, 4 * len(found & WORK) / (len(found - PLAIN) + 4))
    return Entry(text.key, layer, found, frozenset(terms(text.key)), paths, generality)


def _entry(event: Event) -> Entry:
    return entry_of(queries.text_of(event), queries.proposal(event).layer)


def _spans(path: str) -> Iterator[str]:
    """Yield the names that a memory may have for a file: its folders, and the ends of its path."""
    parts = path.split("/")
    for cut in range(len(parts)):
        yield "/".join(parts[: cut + 1])
        yield "/".join(parts[cut:])


class Catalogue:
    """The signed memories of a workspace by id, the last signed first. It never changes."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self.entries = entries
        self.by_term: defaultdict[str, list[str]] = defaultdict(list)
        self.by_path: defaultdict[str, list[str]] = defaultdict(list)
        for id, entry in entries.items():
            for term in entry.terms:
                self.by_term[term].append(id)
            for path in entry.paths:
                self.by_path[path].append(id)

    def rarity(self, holders: int) -> float:
        total = len(self.entries) + ASSUMED_MEMORIES
        return math.log(total / (holders + 0.5)) / math.log(total / 1.5)

    def about(self, files: Iterable[str]) -> set[str]:
        names = {name for path in files for name in _spans(path)}
        return {id for name in names for id in self.by_path.get(name, ())}


_catalogues: Recent[tuple[Path, bool], Catalogue] = Recent(CATALOGUES_MAX)
_lock = threading.Lock()


def catalogue_of(view: View, root: Path, *, with_candidates: bool = False) -> Catalogue:
    """Return a workspace's catalogue, reading only the memories that are new to it."""
    ids, name = queries.signed_ids(view), (root, with_candidates)
    if with_candidates:
        ids = sorted([*ids, *queries.waiting_ids(view)])
    with _lock:
        catalogue = _catalogues.get(name) or Catalogue({})
        if ids != list(known := catalogue.entries):
            new = view.by_id(id for id in ids if id not in known)
            catalogue = Catalogue({id: known.get(id) or _entry(new[id]) for id in ids})
        _catalogues[name] = catalogue
    return catalogue


def bearing_on(
    catalogue: Catalogue,
    meanings: Meanings,
    prompt: str,
    files: Collection[str] = (),
    least: float = SCORE_MIN,
) -> list[str]:
    """Return the memories that bear on a prompt or on touched files, best first.

    This is the only place that chooses them, for prompts, subagents and a package's task.
    """
    asked = set(terms(prompt))
    topics = max(1, len(asked - PLAIN))
    # A long prompt or memory has more words that match by chance.
    dilution = (max(len(asked), 6) / 6) ** 0.2
    scores: defaultdict[str, float] = defaultdict(float)
    for term in sorted(asked & catalogue.by_term.keys()):
        holders = catalogue.by_term[term]
        weight = catalogue.rarity(len(holders)) * (PLAIN_WEIGHT if term in PLAIN else 1)
        for id in holders:
            entry = catalogue.entries[id]
            in_key = KEY_WEIGHT if term in entry.key_terms else 1
            length = (max(len(entry.terms), 12) / 12) ** 0.25
            scores[id] += weight * (in_key / dilution / length + COVERAGE_WEIGHT / topics)
    for id, similarity in meanings.nearest_of(catalogue.entries, prompt).items():
        scores[id] += max(-MEANING_LOSS_MAX, MEANING_WEIGHT * (similarity - SIMILARITY_NEUTRAL))
    for id in sorted(catalogue.about({*files, *paths_in(prompt)})):
        scores[id] = max(scores[id], 0) + FILE_WEIGHT
    return sorted((id for id in scores if scores[id] >= least), key=lambda id: -scores[id])


def by_standing(catalogue: Catalogue, uses: Mapping[str, int], files: Iterable[str]) -> list[str]:
    """Order memories for a package: by the branch's files, by use, by generality and by age."""
    on_branch, ranks, scores = catalogue.about(files), Counter[Layer](), {}
    for id, entry in catalogue.entries.items():
        recency = 1.5 * 0.9 ** ranks[entry.layer]
        ranks[entry.layer] += 1
        used = 0.8 * math.log2(1 + uses.get(id, 0))
        general = entry.generality * (entry.layer == "high")
        scores[id] = 4 * (id in on_branch) + used + general + recency
    return sorted(scores, key=lambda id: -scores[id])
