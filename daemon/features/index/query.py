"""Reading a query. Only a pair of quotation marks has a special meaning."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from aura.daemon.features.index.english import FORMS, STOP_WORDS
from aura.daemon.features.index.words import UNSPACED_RUN, humps, pairs, split, stem

TERMS_MAX = 32
WORD_CHARS_MAX = 200
PREFIX_CHARS_MIN = 4

_QUOTED = re.compile(r'"([^"]*)"|“([^”]*)”|「([^」]*)」')
_CLITIC = re.compile(r"(?<=\w)['’](?:s|t|d|m|ll|re|ve)\b", re.IGNORECASE)
_CHUNK = re.compile(r"[^\s,;，。；、？！]+")
_CHINESE_STOP_WORDS = re.compile("为什么|什么|怎么样|怎么|如何|哪些|哪个|哪里|是否|我们|你们|请问")
_PARTICLES = frozenset("的了吗呢吧啊是")


class Term(Struct, frozen=True):
    """One thing that is asked for, as an FTS5 expression."""

    expression: str
    words: tuple[str, ...]  # To highlight.
    weight: float = 1.0
    otherwise: str | None = None  # To try if nothing matches.
    parts: tuple[str, ...] = ()  # Of a name, a path or a phrase, all of which a text must have.


class Query(Struct, frozen=True):
    terms: tuple[Term, ...]
    # Words that a hit must have together and in this order.
    phrases: tuple[tuple[str, ...], ...]
    # The parts of names, paths and Chinese phrases. A hit that has them together ranks higher.
    compounds: tuple[tuple[str, ...], ...]
    required: tuple[str, ...]  # An expression for each phrase, which its words match anywhere.


def all_of(words: Iterable[str]) -> str:
    return "(" + " AND ".join(f'"{word}"' for word in words) + ")"


def any_of(words: Iterable[str]) -> str:
    return "(" + " OR ".join(f'"{word}"' for word in words) + ")"


def _word(word: str) -> Term:
    lower, parts = word.lower(), humps(word)
    if len(parts) > 1 and min(map(len, parts)) > 1:  # `getUser` also finds `get_user`.
        each = tuple(map(str.lower, parts))
        return Term(f'("{lower}" OR {all_of(parts)})', (lower, *each), parts=each)
    forms = FORMS.get(lower) or FORMS.get(stem(lower)) or [lower]
    prefix = f'"{lower}"*' if len(lower) >= PREFIX_CHARS_MIN else None
    return Term(any_of(forms), tuple(forms), otherwise=prefix)


def _unspaced(run: str) -> Iterator[Term]:
    """Yield a term for each pair of characters, since word boundaries are not marked."""
    for piece in _CHINESE_STOP_WORDS.split(run) if len(run) > 4 else [run]:
        for gram in pairs(piece) or piece:
            weak = len(gram) == 1 or not _PARTICLES.isdisjoint(gram)
            yield Term(f'"{gram}"', (gram,), 0.3 if weak else 1.0)


def tokens_of(words: Iterable[str]) -> list[str]:
    """Return the words of the index that a text holding these must have."""
    return [
        token.lower()
        for word in words
        for token in (UNSPACED_RUN.match(word) and pairs(word) or [word])
    ]


def _terms(words: list[str]) -> Iterator[Term]:
    """Read words that were typed with no space between them."""
    if len(words) > 1 and not any(map(UNSPACED_RUN.match, words)):
        # This is a path or an identifier, and a text must have all of its parts.
        tokens = tokens_of(words)
        joined = "".join(tokens)
        yield Term(f'({all_of(tokens)} OR "{joined}")', (*tokens, joined), parts=tuple(tokens))
        return
    for word in words:
        yield from _unspaced(word) if UNSPACED_RUN.match(word) else [_word(word)]


def _words(text: str) -> list[str]:
    return [word[:WORD_CHARS_MAX] for word in split(text)][:TERMS_MAX]


def read_query(text: str, *, quotes: bool = True) -> Query:
    """Read a query. Without `quotes` a quoted phrase is only preferred, and not required."""
    quoted = [words for match in _QUOTED.findall(text) if (words := _words("".join(match)))]
    phrases = quoted[:TERMS_MAX] if quotes else []
    rest = _CLITIC.sub("", _QUOTED.sub(" ", text) if quotes else text)
    chunks = [words for chunk in _CHUNK.findall(rest) if (words := _words(chunk))]
    topical = [words for words in chunks if len(words) > 1 or not _is_stop_word(words[0])]
    chunks = topical if topical or phrases else chunks
    needed = [tuple(tokens_of(words)) for words in phrases]
    exact = [Term(all_of(tokens), tokens, parts=tokens) for tokens in needed]
    loose = [term for words in chunks for term in _terms(words)]
    terms = {tuple(map(stem, term.words)): term for term in exact + loose}
    parted = [[part for word in words for part in humps(word)] for words in chunks + quoted]
    compounds = [tuple(parts) for parts in parted if len(tokens_of(parts)) > 1]
    return Query(
        tuple(terms.values())[:TERMS_MAX],
        tuple(map(tuple, phrases)),
        tuple(compounds[:TERMS_MAX]),
        tuple(term.expression for term in exact),
    )


def _is_stop_word(word: str) -> bool:
    """A word in capitals, such as `US` or `IT`, is taken for a name."""
    return word.lower() in STOP_WORDS and not (len(word) > 1 and word.isupper())
