"""Secrets that were stored in clear, because the masking rules of their day did not know them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from blake3 import blake3
from msgspec import json, to_builtins

from aura.daemon.ledger.redact import MASK, find_secrets, mask_json, may_hold_secret
from aura.schema.events import Event
from aura.schema.memory import MemoryText
from aura.schema.review import Signature
from aura.schema.taste import CardText, TasteText

LEAD_CHARS_MAX = 40


@cache
def rules_version() -> str:
    """Digest the source of the rules, so that nobody has to remember to count their changes."""
    folder = Path(__file__).parent
    sources = sorted([folder / "redact.py", *folder.glob("secret_*")])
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


def describe_secret(event: Event) -> str | None:
    """Say what kind of secret an event holds, and after which words, without giving it away."""
    if not may_hold_secret(json.encode(event.body)):
        return None
    fields = to_builtins(event.body, builtin_types=(bytes,))
    # In words that a person writes or signs, "password: argon2id" is far likelier than a password.
    is_worded = event.actor == "person" and event.channel != "import"
    only_sure = is_worded or isinstance(event.body, MemoryText | TasteText | CardText | Signature)
    for text in _strings(fields):
        found = find_secrets(text)
        counted = (each for each in found if each.sure or not only_sure)
        if secret := next((each for each in counted if text[each.start : each.end] != MASK), None):
            # The name that stands right before a value tells the person enough to judge it.
            after = max((each.end for each in found if each.end <= secret.start), default=0)
            line = text[max(after, secret.start - 200) : secret.start].rpartition("\n")[2]
            lead = "".join(line.split()[-1:]).replace(text[secret.start : secret.end], MASK)
            is_name = lead.endswith(("=", ":", '"', "'")) and lead.isprintable()
            shown = f"{lead}{MASK}, " if is_name and len(lead) <= LEAD_CHARS_MAX else ""
            return f"{shown}{secret.kind}"
    # As JSON, because masking gives back a list for a tuple.
    is_clean = only_sure or json.encode(mask_json(fields)) == json.encode(fields)
    return None if is_clean else "the value of a secret field"
