"""Cleans the keys and texts of memories, and compares them with each other."""

import re
import unicodedata
from collections.abc import Sequence
from hashlib import blake2b

from aura.schema.errors import Refused
from aura.schema.fences import visible
from aura.schema.memory import NOTES, MemoryText, MemoryView, notes_of
from aura.schema.times import local_time, zoned_time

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


def as_told(memory: MemoryText | MemoryView, valid_to: str | None, changed: Sequence[str]) -> str:
    """Word a memory for an agent, with its end and those of its files that have changed."""
    lines = [f"**{memory.key}**: {memory.text}"]
    lines += [f"{NOTES[name].label}: {note}" for name, note in notes_of(memory).items()]
    if valid_to:
        # A date alone could be a day off, unless the memory ends with the day in this zone.
        day, _, hour = local_time(valid_to).partition(" ")
        lines.append(f"Holds until {day if hour == '23:59' else zoned_time(valid_to)}.")
    if changed:
        lines.append(f"Check first: {', '.join(changed)} changed since this was signed.")
    return "\n".join(lines)


def cleaned(text: str) -> str:
    return visible(text.replace("\r\n", "\n").strip().removeprefix("\ufeff"))


def required(text: str, what: str) -> str:
    if not text.strip():
        raise Refused("empty_text", f"The {what} is empty. Give one.")
    return cleaned(text)


def key_of(text: str) -> str:
    return " ".join(required(text, "key").split())
