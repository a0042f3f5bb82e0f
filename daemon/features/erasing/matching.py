"""Finding a text in an event, in every spelling that it may have been stored in."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import astuple

from aura.daemon.ledger.redact import MASK
from aura.schema.events import Event

PASSWORD_CHARS_MAX = 200
TAIL_CHARS_MIN = 4  # A shorter one may follow another masked value by chance.
LEAD_CHARS = 20
EXCERPT_CHARS = 100

_ENDED_A_VALUE = re.compile(r"""[&;,"'`<>()\[\]{}\\|]""")


def spellings_of(text: str) -> set[str]:
    """Return a text as it stands plainly, in the JSON that tools often print, and in a query.

    Version 0.1.0 masked a password only up to a sign such as `&`, so its tails count too.
    """
    is_one_word = len(text) <= PASSWORD_CHARS_MAX and len(text.split()) == 1
    cuts = _ENDED_A_VALUE.finditer(text, 1, len(text) + 1 - TAIL_CHARS_MIN) if is_one_word else ()
    plain = [text, *(MASK + text[cut.start() :] for cut in cuts)]
    quoted = (json.dumps(each, ensure_ascii=only)[1:-1] for each in plain for only in (False, True))
    return {each.casefold() for each in (*plain, *quoted, text.replace(" ", "+"))}


def _texts(value: Any) -> Iterator[str]:
    """Yield every field, for the search index knows only words, and only some fields."""
    if isinstance(value, Struct):
        value = astuple(value)
    elif isinstance(value, dict):  # A tool's arguments, where a PIN may be a number.
        value = [*value, *(str(each) if type(each) is int else each for each in value.values())]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
        if "%" in value:
            yield unquote(value)


def around_match(event: Event, spellings: set[str]) -> str | None:
    """Return the words around a match in an event, or None if it has no match."""
    # Colour codes may cut a stored text that its reader sees whole.
    is_coloured = "\x1b" in getattr(event.body, "text", "")
    for text in _texts((event.content() if is_coloured else None, event.body)):
        folded = text.casefold()
        if places := [at for at in map(folded.find, spellings) if at >= 0]:
            start = max(0, min(places) - LEAD_CHARS)
            shown = text if len(text) == len(folded) else folded  # Folding may add letters.
            return "…" * bool(start) + " ".join(shown[start : start + EXCERPT_CHARS].split())
    return None
