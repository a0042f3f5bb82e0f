"""What counts as a word, in recorded text and in queries alike.

SQLite splits at ASCII punctuation, lowers ASCII and stems English, all without the GIL. This
module does the rest, and skips each step that a text does not need, for it sees every byte
that Aura records. Deleting from the index repeats it, so any change needs a new `VERSION`.
"""

import re
import sqlite3
import threading
import unicodedata
from functools import lru_cache
from itertools import filterfalse
from operator import add
from os.path import commonprefix
from string import ascii_lowercase, ascii_uppercase, digits

VERSION = f"4, Unicode {unicodedata.unidata_version}"
TOKENIZER = "porter ascii"
IDENTIFIER_BYTES_MAX = 80  # Longer runs are encoded data, whose humps mean nothing.
IDENTIFIERS_REMEMBERED = 16_384
REPLACEMENTS_MAX = 24  # Past this many passes, `str.translate` is quicker.

# Scripts that are written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")

_ASCII = bytes(range(128))
_ACCENTS = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
_HUMP = re.compile(rb"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LABEL = re.compile(
    r"(?:[\[(][^\n\])]{0,60}[\])] )?([^\s:]{1,60}(?: [^\s:(]{1,30})?)(?: \(.{1,60}?\))?: "
)
# Each suffix of Porter's rules ends in one of these. A hash, a number or Chinese has none.
_MAY_HAVE_SUFFIX = re.compile(r"(?:[cdeglmnrsty]|[cglt]i|ou)$")
_IN_WORDS = (ascii_lowercase + ascii_uppercase + digits).encode() + bytes(range(128, 256))
_SPACED = bytes(byte if byte in _IN_WORDS else 32 for byte in range(256))
_CAPITAL_AFTER_LETTER = re.compile(rb"[A-Z](?<=[A-Za-z0-9].)")


@lru_cache(maxsize=16_384)
def _folded(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.category(character)[0] not in "LNM":
        return " "
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold())
    return unicodedata.normalize("NFC", bare)


def _beyond_ascii(text: str) -> str:
    return text.encode(errors="replace").translate(None, _ASCII).decode()


def fold(text: str) -> str:
    """Drop accents, width and case beyond ASCII, and turn its punctuation into spaces."""
    if text.isascii():
        return text
    beyond = _beyond_ascii(text)
    if not unicodedata.is_normalized("NFKC", beyond):
        text = re.sub(r"\w+", lambda word: unicodedata.normalize("NFKC", word[0]), text)
        text = unicodedata.normalize("NFC", text)
        beyond = _beyond_ascii(text)
    changes = {each: new for each in set(beyond) if (new := _folded(each)) != each}
    if len(changes) > REPLACEMENTS_MAX:
        return text.translate(str.maketrans(changes))
    for old in sorted(changes):
        text = text.replace(old, changes[old])
    return text


def pairs(run: str) -> list[str]:
    return list(map(add, run, run[1:]))


def humps(word: str) -> list[str]:
    """Split `getHTTPServer` into `get`, `HTTP` and `Server`."""
    return _HUMP.sub(b" ", word.encode()).decode().split()


class _Identifiers(dict[bytes, bytes]):
    """Each identifier's parts with spaces between them, or nothing if it has only one."""

    def __missing__(self, word: bytes) -> bytes:
        if len(word) > IDENTIFIER_BYTES_MAX:
            return b""
        if len(self) >= IDENTIFIERS_REMEMBERED:
            self.clear()
        parts = word if word.isupper() else _HUMP.sub(b" ", word)
        return self.setdefault(word, b"" if parts == word else parts)


_between_humps = _Identifiers().__getitem__


def split(text: str) -> list[str]:
    """Return a text's words, with each run of an unspaced script as one."""
    spaced = UNSPACED_RUN.sub(r" \1 ", fold(text))
    return spaced.encode(errors="replace").translate(_SPACED).decode().split()


def indexed(text: str) -> str:
    """Return every word under which a text is indexed, in no particular order."""
    text = fold(text)
    if not text.isascii() and len(pieces := UNSPACED_RUN.split(text)) > 1:
        runs = pieces[1::2]
        grams = {*"".join(runs), *(pair for run in runs for pair in pairs(run))}
        text = " ".join([*pieces[::2], *grams])
    data = text.encode(errors="replace")
    if data.islower() or not _CAPITAL_AFTER_LETTER.search(data):
        return text
    words = set(data.translate(_SPACED).split())
    mixed = filterfalse(bytes.isdigit, filterfalse(bytes.islower, words))
    return b" ".join([*words, *map(_between_humps, mixed)]).decode()


def label(word: str) -> str:
    """Return what stands for a word in a label. No text yields a word with `¶`."""
    return f"¶{word}"


def labels(text: str) -> list[str]:
    """Return the words of a label that opens a text: `storage: ...`, `[09:30] Ada Byron: ...`."""
    found = _LABEL.match(text)
    return list(map(label, split(found[1]))) if found else []


class _Stemmer:
    """Asks SQLite for stems, so that they are exactly those in the index."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.execute(
            f"CREATE VIRTUAL TABLE word USING fts5(text, content='', tokenize='{TOKENIZER}')"
        )
        self.db.execute("CREATE VIRTUAL TABLE stem USING fts5vocab(word, row)")

    def __call__(self, word: str) -> str:
        if not _MAY_HAVE_SUFFIX.search(word):
            return word
        with self.lock:
            self.db.execute("INSERT INTO word (rowid, text) VALUES (1, ?)", (word,))
            try:
                found = self.db.execute("SELECT CAST(term AS BLOB) FROM stem").fetchall()
            finally:
                self.db.rollback()
        return found[0][0].decode(errors="ignore") if found else word


stem = lru_cache(maxsize=8192)(_Stemmer())


def opening(word: str) -> str:
    """Return the letters with which the regular forms of a word begin."""
    return commonprefix([word, stem(word)]) or word
