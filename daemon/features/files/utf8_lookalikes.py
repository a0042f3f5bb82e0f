"""Noticing a file that is valid UTF-8 but may have been saved in another encoding.

The GBK bytes of 目录 are also the UTF-8 bytes of "Ŀ¼", and the UTF-8 bytes of "café" are also the
GBK bytes of "caf茅". Validity cannot tell these apart, so each reading is judged by its spelling.
A detector is no help here, because it takes any valid UTF-8 for UTF-8.
"""

import codecs
import re
import unicodedata
from contextlib import suppress
from itertools import islice

from aura.schema.errors import Refused

WORDS_SAMPLED_MAX = 200
HEADER_CHARS_MAX = 1024
SHORT_WORD_LETTERS_MAX = 3

# Each encoding to suggest, with the codec that holds its everyday characters.
_DOUBLE_BYTE = {"gbk": "gb2312", "big5": "big5", "euc-kr": "euc_kr", "shift_jis": "shift_jis"}
_SINGLE_BYTE = tuple(f"windows-{number}" for number in (1252, 1251, 1250, 1253, 1254, 1257))
# A short word counts as ordinary only if it is spelt with the letters of one of these.
_ALPHABETS = (*_SINGLE_BYTE, "cp1255", "cp1256", "cp1258", "iso8859-16", "kz1048")
_PUNCTUATION = "«»¿¡„“”‘’…–—®™°²³·\xa0"

_WORD_END = re.compile(r"[^\0-\x7f](?:[A-Za-z]|[^\0-\x7f]){0,40}")
_WORD_START = re.compile(r"[A-Za-z]*\Z")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|[\xa0·]")
_RARE = re.compile("[\u3400-\u4dbf\U00040000-\U000dffff]")
# A sign such as © or °, a unit, or a common word of one letter.
_EVERYDAY = re.compile(r"[A-Za-z]*([\xa0-¿×÷])\1*[A-Za-z]*|[μΩΔ][A-Za-z]|[éà]")
_DECLARATION = re.compile(
    r"""\A(?:.*\n)?[ \t]*(?:\#|//|/\*|--|;|%).*?coding[:=][ \t]*([\w-]+)
    |\A(?:<\?xml[^>]*encoding=|@charset[ ])["']([\w-]+)
    |\A\s*<(?s:.*?)\bmeta[^>]*charset=["']?([\w-]+)""",
    re.VERBOSE | re.IGNORECASE,
)


def _sampled_words(text: str) -> set[str]:
    """Return the first words that are not plain ASCII."""
    words = set()
    for end in islice(_WORD_END.finditer(text), WORDS_SAMPLED_MAX):
        start = _WORD_START.search(text, max(0, end.start() - 20), end.start())
        words.add((start[0] if start else "") + end[0])
    return words


def _scripts(text: str) -> set[str]:
    """Name the scripts of a text's letters. Japanese kana count as CJK."""
    names = {unicodedata.name(char, "?").split()[0] for char in set(text) if char.isalpha()}
    return {"CJK" if name in ("HIRAGANA", "KATAKANA", "HALFWIDTH") else name for name in names}


def _fits(word: str, encoding: str) -> bool:
    return word.encode(encoding, "replace").decode(encoding) == word


def _is_spelt_like_a_word(word: str) -> bool:
    letters = word.strip(_PUNCTUATION)
    cased = letters.replace("ß", "s")
    return (
        letters.isalpha()
        and len(_scripts(letters)) == 1
        and (cased[1:] == cased[1:].lower() or cased.isupper())
        and (len(letters) > SHORT_WORD_LETTERS_MAX or any(_fits(letters, a) for a in _ALPHABETS))
    )


def _is_convincing(word: str, is_other_script_expected: bool) -> bool:
    """Tell whether a word, read as UTF-8, is something that a person would have written."""
    if max(word) >= "\u0800":
        # Other encodings seldom form three or four bytes of UTF-8, and then a rare character.
        return not _RARE.search(word)
    word = unicodedata.normalize("NFC", word)
    if _EVERYDAY.fullmatch(word):
        return True
    if re.search("[A-Za-z]", word):
        return all(map(_is_spelt_like_a_word, filter(None, _HUMP.split(word))))
    return _is_spelt_like_a_word(word) and not (is_other_script_expected and len(word) <= 2)


def _other_readings(words: list[str]) -> dict[str, list[str]]:
    """Return what the words' bytes say in each other encoding in which all of them make sense."""
    readings = {}
    for name in (*_DOUBLE_BYTE, *_SINGLE_BYTE):
        with suppress(UnicodeDecodeError):
            reading = [word.encode().decode(_DOUBLE_BYTE.get(name, name)) for word in words]
            if name in _DOUBLE_BYTE or all(map(_is_spelt_like_a_word, reading)):
                readings[name] = reading
    return readings


def _declared_encoding(text: str) -> str | None:
    """Return the encoding that a file's header names, unless that is UTF-8 or unknown."""
    if found := _DECLARATION.match(text[:HEADER_CHARS_MAX]):
        with suppress(LookupError):
            name = codecs.lookup(found[found.lastindex or 0]).name
            return None if name.startswith(("utf", "ascii")) else name
    return None


def _doubt(text: str, given: str) -> tuple[str, str] | None:
    """Return another encoding that the file may be in, and the reason to think so."""
    declared = _declared_encoding(text)
    if text.isascii():
        if "\x1b$B" in text:
            return "iso-2022-jp", "it holds the escape sequences of iso-2022-jp"
        return (declared, f"its header declares {declared}") if declared else None
    words = sorted(_sampled_words(text))
    new_scripts = _scripts(re.sub(r"[\0-\x7f]+", "", given)) - _scripts("".join(words))
    readings = _other_readings(words)
    expected = [name for name in readings if _scripts("".join(readings[name])) & new_scripts]
    odd = [word for word in words if not _is_convincing(word, bool(expected or declared))]
    if not readings or 2 * len(odd) < len(words):
        return None
    name = min(expected or readings, key=lambda name: not _fits(given, name))
    return name, f"{odd[0]!r} in UTF-8 is {readings[name][words.index(odd[0])]!r} in {name}"


def require_certain_utf8(path: str, text: str, given: str) -> None:
    """Refuse an edit of a file that was only assumed to be UTF-8, if that is in doubt.

    `given` is all the text of the edit. ASCII has the same bytes either way, so it always passes.
    """
    if not given.isascii() and (doubt := _doubt(text, given)):
        name, reason = doubt
        raise Refused(
            "encoding_ambiguous",
            f"{path} is valid UTF-8 but may be in another encoding: {reason}. A wrong guess would "
            f"mix two encodings. Repeat the edit with --encoding {name} or --encoding utf-8.",
        )
