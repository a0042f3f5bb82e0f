"""Finding a query's words in a text, and cutting out the part that shows most of them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from aura.daemon.features.index.query import Query
from aura.daemon.features.index.words import UNSPACED, UNSPACED_RUN, fold, opening, stem

SNIPPET_CHARS = 240
LEAD_CHARS = 60
PLACES_PER_WORD_MAX = 40

Span = tuple[int, int]

_LETTER = f"[^\\W_{UNSPACED}]"
_REST_OF_WORD = re.compile(f"(?:(?![A-Z]){_LETTER})*")
_WHOLE_WORD = re.compile(f"{_LETTER}*")
_IS_LETTER = re.compile(_LETTER).match


class _Aligned(dict[int, str]):
    """Folds each character to exactly one, so that places in the result are the text's own."""

    def __missing__(self, code: int) -> str:
        self[code] = folded = fold(chr(code)).lower()[:1] or chr(code)
        return folded


_ALIGNED = _Aligned()
_HAS_FOLDS = re.compile("[\u00aa-\u1fff\uf900-\uffef]").search


def _lowered(text: str) -> str:
    """Return a text folded and in lower case, with every character in its own place."""
    lower = text.lower()
    if text.isascii() or (len(lower) == len(text) and not _HAS_FOLDS(text)):
        return lower
    return text.translate(_ALIGNED)


def in_order(words: Sequence[str], *, whole: bool) -> re.Pattern[str]:
    """Match words with only spaces or punctuation between them, in text that is folded."""
    pattern = r"[\W_]*".join(re.escape(word.lower()) for word in words)
    if whole and _IS_LETTER(pattern):  # The check follows a literal, which `re` finds quickly.
        pattern = f"{pattern[0]}(?<!{_LETTER}.){pattern[1:]}"
    if whole and _IS_LETTER(words[-1]):
        pattern += f"(?!{_LETTER})"
    return re.compile(pattern)


class Highlighter:
    def __init__(self, query: Query) -> None:
        self._runs = [in_order(words, whole=False) for words in query.phrases + query.compounds]
        self._words = [
            (number, word, opening(word))
            for number, term in enumerate(query.terms)
            for word in term.words
            if term.expression not in query.required
        ]

    def _places(self, text: str, lower: str) -> Iterator[tuple[int, int, int]]:
        """Yield the start and end of each match, and a number that tells what it matches."""
        for number, word, start in self._words:
            at, unspaced = lower.find(start), UNSPACED_RUN.match(word)
            for _ in range(PLACES_PER_WORD_MAX):
                if at < 0:
                    break
                end = at + len(start)
                if unspaced or (end := _word_end(text, lower, at, end, word)):
                    yield at, end, number
                at = lower.find(start, at + len(start))
        for number, run in enumerate(self._runs, len(self._words)):
            for match in islice(run.finditer(lower), PLACES_PER_WORD_MAX):
                yield *match.span(), number

    def snippet(self, text: str, size: int = SNIPPET_CHARS) -> tuple[str, list[Span]]:
        """Return one line of a text, and the places in that line of the query's words."""
        places = sorted(self._places(text, _lowered(text)))
        start, end = _window(text, _densest(places, size - LEAD_CHARS), size)
        line, marks, done = "…" if start else "", [], start
        for first, last in _joined([(a, min(b, end)) for a, b, _ in places if start <= a < end]):
            line += _one_line(text[done:first])
            marked = _one_line(text[first:last])
            marks.append((len(line), len(line) + len(marked)))
            line, done = line + marked, last
        return line + _one_line(text[done:end]) + ("…" if end < len(text.rstrip()) else ""), marks


def _word_end(text: str, lower: str, at: int, end: int, word: str) -> int:
    """Return where the word that starts here ends if it is a form of `word`, and otherwise 0."""
    if at and not text[at].isupper() and _IS_LETTER(text, at - 1):
        return 0
    for rest in (_REST_OF_WORD, _WHOLE_WORD):
        match = rest.match(text, end)
        assert match
        found = lower[at : match.end()]
        if found == word or (len(word) > 3 and found.startswith(word)) or stem(found) == stem(word):
            return match.end()
    return 0


def _densest(places: list[tuple[int, int, int]], width: int) -> int:
    """Return the start of the first stretch that has the most different terms."""
    best, most, last = 0, 0, 0
    for first, (start, _, _) in enumerate(places):
        while last < len(places) and places[last][0] < start + width:
            last += 1
        if (count := len({number for _, _, number in places[first:last]})) > most:
            best, most = start, count
    return best


def _window(text: str, focus: int, size: int) -> Span:
    """Return about `size` characters around a place, cut at spaces where some are near."""
    start = max(0, min(focus - LEAD_CHARS, len(text) - size))
    if start:
        cuts = (text.rfind("\n", start, focus), text.find(" ", start, min(focus, start + 20)))
        start = next((cut + 1 for cut in cuts if cut >= 0), start)
    end = start + size
    if end < len(text) and (space := text.rfind(" ", end - 20, end)) > 0:
        end = space
    return start, end


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined


def _one_line(text: str) -> str:
    """Turn each run of white space into one space, at the ends too."""
    return " ".join(f"<{text}>".split())[1:-1]
