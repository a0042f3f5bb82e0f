"""Secrets that were stored in clear, because the masking rules of their day did not know them."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from blake3 import blake3
from msgspec import json, to_builtins

from aura.daemon.ledger.redact import MASK, Secret, find_secrets, mask, mask_fields, may_hold_secret
from aura.schema.events import Event
from aura.schema.memory import MemoryText
from aura.schema.review import Signature
from aura.schema.taste import CardText, TasteText

LEAD_CHARS_MAX = 40

# Masking hides such a value to be safe, but it is no reason to ask anyone to erase an event.
_SAMPLE = re.compile(r"(?i)(?<![a-z\d])(?:test|invalid|example|dummy|fake|sample|mock)(?![a-z\d])")
# An ordinary word, or the name that stands before a value.
_PLAIN = re.compile(r"""\W{0,3}[A-Z]?[a-z]{0,14}\W{0,3}|[\w"'.{(\[-]+[=:]["']?""", re.ASCII)


@cache
def rules_version() -> str:
    """Digest the source of the rules, so that nobody has to remember to count their changes."""
    folder = Path(__file__).parent
    sources = sorted(folder.glob("*.py"))
    return blake3(b"".join(path.read_bytes() for path in sources)).hexdigest(length=8)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in (*value, *value.values()):
            yield from _strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)


def _each_masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_masked(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_each_masked, value))
    return mask(value) if isinstance(value, str) else value


def _described(text: str, secret: Secret, found: list[Secret]) -> str:
    """Give the line up to a secret, without any word that could be another secret."""
    after = max((each.end for each in found if each.end <= secret.start), default=0)
    line = text[max(after, secret.start - LEAD_CHARS_MAX) : secret.start].rpartition("\n")[2]
    line = line.replace(text[secret.start : secret.end], MASK)
    lead = re.sub(r"\S+", lambda word: word[0] if _PLAIN.fullmatch(word[0]) else "…", line)
    number = text.count("\n", 0, secret.start) + 1
    return f"{lead.lstrip()}{MASK}, {secret.kind}, in line {number}"


def describe_secret(event: Event) -> str | None:
    """Say what kind of secret an event holds, and after which words, without giving it away."""
    if not may_hold_secret(json.encode(event.body)):
        return None
    fields = to_builtins(event.body, builtin_types=(bytes,))
    # In words that a person writes or signs, "password: argon2id" is far likelier than a password.
    is_worded = event.actor == "person" and event.channel != "import"
    only_sure = is_worded or isinstance(event.body, MemoryText | TasteText | CardText | Signature)
    has_samples = False
    for text in _strings(fields):
        found = find_secrets(text)
        for secret in found:
            if secret.sure or not (only_sure or _SAMPLE.search(text[secret.start : secret.end])):
                return _described(text, secret, found)
        has_samples |= bool(found)
    # What is left to find is a value that only the name of its field gives away.
    rest = _each_masked(fields) if has_samples else fields
    # As JSON, because masking gives back a list for a tuple.
    is_clean = only_sure or json.encode(mask_fields(rest)) == json.encode(rest)
    return None if is_clean else "the value of a secret field"
