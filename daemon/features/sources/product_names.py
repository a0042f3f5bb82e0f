"""Finding a product's name in a question, and telling it from the same word in everyday use."""

import re
import unicodedata
from typing import NamedTuple

from aura.schema.sources import Entity

# Chinese has no spaces, so a word ends wherever the Latin letters do.
_LETTER = "A-Za-z_À-ɏ"
_HAN = re.compile("[\u3400-\u9fff]")
_SENTENCE_START = re.compile(r"(^|(?<!\bvs)[.?!:]\s)\W*$")
_LAST_WORD = re.compile(r"([^\W_][\w'.+#-]*)[\s\"'`(]*$")
_NEXT_WORD = re.compile(r"[\s\"'`]*([^\W_]\w*)")
_VERSION = re.compile(r"\s?(v\d|\d+\.[\dx])")

# A product's name follows these words without an article. A verb or a count noun does not.
_BEFORE_A_NAME = """in with for from on of since about using use uses install installing uninstall
    upgrade update run learn do does is did vs vs. versus than like"""
_DETERMINERS = "a an the each every any this that one another same my our your its their which per"
_SOFTWARE = """app application program script project code package module library compiler runtime
    toolchain binary version developer stdlib syntax"""


class Mention(NamedTuple):
    start: int
    is_doubtful: bool  # Such a match counts only if the question names no other product.


def normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'").strip()


def _phrases(phrases: tuple[str, ...]) -> re.Pattern[str]:
    """Match any of the phrases as whole words, or with a version after it, as in `vue3`."""
    patterns = []
    for phrase in sorted(map(normal, phrases), key=len, reverse=True):
        before = rf"(?<![{_LETTER}0-9])" if re.match(f"[{_LETTER}0-9]", phrase) else ""
        after = rf"\d*+(?![{_LETTER}])" if re.match(f"[{_LETTER}]", phrase[-1]) else ""
        after = rf"(?![{_LETTER}0-9])" if phrase[-1].isdigit() else after
        patterns.append(before + r"[\s-]+".join(map(re.escape, phrase.split())) + after)
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _word_before(match: re.Match[str]) -> str | None:
    """Return the previous word: None at a sentence's start, and "" after other punctuation."""
    before = match.string[max(0, match.start() - 40) : match.start()]
    if _SENTENCE_START.search(before):
        return None
    return found[1] if (found := _LAST_WORD.search(before)) else ""


def _has_a_telling_capital(match: re.Match[str]) -> bool:
    return match[0].istitle() and _word_before(match) is not None and not match.string.istitle()


class Names:
    def __init__(self, id: str, entity: Entity) -> None:
        self._names = _phrases((id, *entity.aliases, *entity.everyday))
        self._not_in = _phrases(entity.not_in)
        self._everyday = {normal(name).lower() for name in entity.everyday}
        covered = (word.lower() for source in entity.sources for word in source.covers)
        self._topics = {*_SOFTWARE.split(), *covered}

    def first_in(self, question: str) -> Mention | None:
        excluded, doubtful = [match.span() for match in self._not_in.finditer(question)], None
        for match in self._names.finditer(question):
            is_excluded = any(start <= match.start() < end for start, end in excluded)
            if is_excluded and not _has_a_telling_capital(match):
                continue
            is_everyday = match[0].lower().rstrip("0123456789") in self._everyday
            if not is_everyday or self._reads_as_a_name(match):
                return Mention(match.start(), is_doubtful=False)
            if _word_before(match) is None:
                doubtful = doubtful or Mention(match.start(), is_doubtful=True)
        return doubtful

    def _reads_as_a_name(self, match: re.Match[str]) -> bool:
        question, before = match.string, _word_before(match) or ""
        after = found[1].lower() if (found := _NEXT_WORD.match(question, match.end())) else ""
        # This accepts the version `go1.22`, but not the host name `node1`.
        if match[0][-1].isdigit():
            return bool(re.match(r"\.\d", question[match.end() :]))
        if {after, after.removesuffix("s")} & self._topics or _HAN.search(before[-1:] + after[:1]):
            return True
        if before.lower() in _DETERMINERS.split():
            return False
        # After another capitalised word it is part of a term, such as DOM Node.
        is_in_a_term = before[:1].isupper() and not question.startswith(before)
        return (
            before.lower() in _BEFORE_A_NAME.split()
            or bool(_VERSION.match(question, match.end()))
            or (_has_a_telling_capital(match) and not is_in_a_term)
        )
