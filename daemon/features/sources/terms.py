"""Turns questions, links and passages into terms, with the words and stems of the search index."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from aura.daemon.features.index.english import STOP_WORDS
from aura.daemon.features.index.words import UNSPACED_RUN, humps, pairs, split, stem

TERMS_MAX = 40
RUN_CHARS_MIN = 8
# A part of a name, as `cache` is of `lru_cache`, says less than the whole name does.
PART_WEIGHT = 0.5
# A word written as code, or in capitals, is likely the very thing that is asked about.
CODE_WEIGHT = 1.5

# The search index splits `work_mem` and `os.path` apart, but a manual is searched for them whole.
_JOINED_NAME = re.compile(r"(?a)(?<![^\W_])([^\W_]++(?:[._]++[^\W_]++)+)")
_CODE = re.compile(r"[._]|[a-z][A-Z]")
_CHINESE_STOP_WORDS = re.compile(
    "为什么|什么样|什么|怎么样|怎么|怎样|如何|多少|哪些|哪个|哪种|是否|请问|[的了吗呢是在中会为时和]"
)
_ASKING_WORDS = "get happen happens mean means need needed use used using way"
_STOP_WORDS = STOP_WORDS | set(_ASKING_WORDS.split())


def _words(text: str) -> Iterator[str]:
    for number, piece in enumerate(_JOINED_NAME.split(text)):
        yield from [piece] if number % 2 else split(piece)


@lru_cache(maxsize=50_000)
def _terms_of_word(word: str) -> tuple[str, ...]:
    """Return a word's own term first, and then those of its parts."""
    if UNSPACED_RUN.match(word):
        return tuple(pairs(word)) or (word,)
    parts = [stem(part.lower()) for each in split(word) for part in (each, *humps(each))]
    whole = [name.lower() for name in (word, *word.split(".")) if _JOINED_NAME.match(name)]
    return tuple(dict.fromkeys([*whole, *parts]))


def terms_of(text: str) -> list[str]:
    return list(chain.from_iterable(map(_terms_of_word, _words(text))))


@cache
def _glossary() -> tuple[dict[str, str], re.Pattern[str]]:
    text = Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8")
    english: dict[str, str] = tomllib.loads(text)["english"]
    return english, re.compile("|".join(sorted(english, key=len, reverse=True)))


class Query(NamedTuple):
    weights: dict[str, float]
    pairs: list[tuple[str, str]]  # Terms that are next to each other in the question.
    runs: dict[str, tuple[str, str]]  # Those pairs as one word, as in `createtable`.


def query_of(question: str, names: Iterable[str] = ()) -> Query:
    """Return a question's weighted terms, without the product's `names`, which are everywhere."""
    question = unicodedata.normalize("NFKC", question)
    english, known = _glossary()
    translated = known.sub(lambda match: f" {english[match[0]]} ", question)
    # The Chinese words stay too, for pages that are in Chinese.
    untranslated = UNSPACED_RUN.findall(_CHINESE_STOP_WORDS.sub(" ", translated))
    chinese = [*known.findall(question), *(run for run in untranslated if len(run) > 1)]
    words = list(_words(UNSPACED_RUN.sub(" ", translated)))
    keywords = set() if question.isupper() else {w for w in words if w.isupper() and len(w) > 1}
    product = {name.lower() for name in names}
    words = [word for word in words if word in keywords or word.lower() not in _STOP_WORDS]
    words = [word for word in words if word.lower() not in product][:TERMS_MAX]
    heads = [_terms_of_word(word)[0] for word in words]
    weights = dict.fromkeys(terms_of(" ".join(words)), PART_WEIGHT)
    weights |= dict.fromkeys([*heads, *terms_of(" ".join(chinese[:TERMS_MAX]))], 1.0)
    code = [word for word in words if word in keywords or _CODE.search(word)]
    weights |= {_terms_of_word(word)[0]: CODE_WEIGHT for word in code}
    neighbours = list(pairwise(heads))
    runs = zip(
        (stem(pair.lower()) for pair in map("".join, pairwise(words))), neighbours, strict=True
    )
    return Query(
        weights, neighbours, {run: pair for run, pair in runs if len(run) >= RUN_CHARS_MIN}
    )
