"""The terms by which questions, links and passages are compared."""

import re
import threading
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import Stemmer

TERMS_MAX = 40
RUN_CHARS_MIN = 8
# A part of a name, as `cache` is of `lru_cache`, says less than the name does.
PART_WEIGHT = 0.5
# A word written as code, or in capitals, is likely the very thing that is asked about.
CODE_WEIGHT = 1.5

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]+|[^\W_{_HAN}]+(?:[._]+[^\W_{_HAN}]+)*")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+")
_CODE = re.compile(r"[._]|[a-z][A-Z]")
_ASKING = re.compile(
    "为什么|什么样|什么|怎么样|怎么|怎样|如何|多少|哪些|哪个|哪种|是否|请问|[的了吗呢是在中会为时和]"
)
_ASKING_WORDS = """a about an and any are as at be been by can could did do does for from get
    happen happens has have how i if in into is it its many me mean means much must my need needed
    of on or s should t than that the their there these this to use used using was way we what when
    where whether which who why will with would you your"""

_stemmer, _stemming = Stemmer.Stemmer("english", 0), threading.Lock()


@lru_cache(maxsize=50_000)
def _terms_of_word(word: str) -> tuple[str, ...]:
    """Return a word's own term first, and then those of its parts."""
    if re.match(f"[{_HAN}]", word):
        return tuple(map("".join, pairwise(word))) or (word,)
    pieces = [word, *word.split("."), *(_PART.findall(word) if word.isascii() else ())]
    with _stemming:
        return tuple(dict.fromkeys(_stemmer.stemWords([each.lower() for each in pieces if each])))


def terms_of(text: str) -> list[str]:
    return list(chain.from_iterable(map(_terms_of_word, _WORD.findall(text))))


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
    """Take the terms that say what is asked. The product's `names` would be on every page."""
    question = unicodedata.normalize("NFKC", question)
    english, known = _glossary()
    translated = known.sub(lambda match: f" {english[match[0]]} ", question)
    # The Chinese words stay too, for pages that are in Chinese.
    chinese = [
        *known.findall(question),
        *re.findall(f"[{_HAN}]{{2,}}", _ASKING.sub(" ", translated)),
    ]
    asking, product = _ASKING_WORDS.split(), {name.lower() for name in names}
    words = _WORD.findall(re.sub(f"[{_HAN}]+", " ", translated))
    keywords = set() if question.isupper() else {w for w in words if w.isupper() and len(w) > 1}
    words = [w for w in words if w in keywords or w.lower() not in asking]
    words = [word for word in words if word.lower() not in product][:TERMS_MAX]
    weights = dict.fromkeys(terms_of(" ".join([*words, *chinese[:TERMS_MAX]])), PART_WEIGHT)
    heads = [_terms_of_word(word)[0] for word in words]
    weights.update(dict.fromkeys([*heads, *terms_of(" ".join(chinese[:TERMS_MAX]))], 1.0))
    for word, head in zip(words, heads, strict=True):
        if word in keywords or _CODE.search(word):
            weights[head] = CODE_WEIGHT
    pairs = list(pairwise(heads))
    runs = (_terms_of_word((one + other).lower())[0] for one, other in pairwise(words))
    joined = {run: pair for run, pair in zip(runs, pairs, strict=True) if len(run) >= RUN_CHARS_MIN}
    return Query(weights, pairs, joined)
