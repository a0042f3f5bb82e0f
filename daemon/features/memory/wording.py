"""Cleans the keys and texts of memories, and compares them with each other."""

import re
import unicodedata
from hashlib import blake2b

from aura.schema.errors import Refused
from aura.schema.fences import visible

# The share of their words that two texts must have in common to be taken for one memory.
RESEMBLANCE_MIN = 0.6

_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W_\u3040-\u9fff\uac00-\ud7af]+")
_REVISION_WORD = re.compile(
    r"v\d*|\d{1,2}|new|old|updated?|final|latest|revised|current|choice|decision|[新旧版]"
)


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def digest(text: str) -> str:
    return blake2b(folded(text).rstrip(".!。").encode(), digest_size=8).hexdigest()


def words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(folded(text)))


def key_stem(key: str) -> frozenset[str]:
    """Return a key's words without those that only say that it is another try."""
    parts = words(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z]{3})(?=\d{1,2}$)", " ", key))
    kept = frozenset(part.removesuffix("s") for part in parts if not _REVISION_WORD.fullmatch(part))
    return kept or parts


def overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / (len(first | second) or 1)


def count_contained(text: str, parts: frozenset[str]) -> int:
    return sum(map(text.casefold().__contains__, parts))


def cleaned(text: str) -> str:
    return visible(text.replace("\r\n", "\n").strip().removeprefix("\ufeff"))


def required(text: str, what: str) -> str:
    if not text.strip():
        raise Refused("empty_text", f"The {what} is empty. Give one.")
    return cleaned(text)


def key_of(text: str) -> str:
    return " ".join(required(text, "key").split())
