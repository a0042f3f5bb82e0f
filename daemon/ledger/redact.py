"""Masks secrets in text. Detection is best effort, which is why bodies can also be erased."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from ahocorasick_rs import BytesAhoCorasick, MatchKind
from msgspec import convert, to_builtins

from aura.daemon.ledger.secret_names import (
    LITERALS,
    PLACEHOLDER,
    assigned_secrets,
    is_secret,
    kind_of,
)
from aura.daemon.ledger.secret_shapes import PRIVATE_KEY, SHAPES
from aura.schema.events import B

MASK = "[masked]"

# Kubernetes and others give a variable's name on one line and its value on the next.
_NAME_THEN_VALUE = re.compile(r"""name: ["']?(\w{1,80})["']?\r?\n.{0,80}?value: ["']?([^\s"']+)""")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _matches(pattern: str, line: str) -> Iterator[tuple[int, int]]:
    found = _compiled(pattern).finditer(line)
    return (m.span("value") for m in found if not PLACEHOLDER.fullmatch(m["value"]))


_RULES: list[tuple[Iterable[str], Callable[[str], Iterable[tuple[int, int]]]]] = [
    *((literals, partial(_matches, pattern)) for literals, pattern in SHAPES),
    ((*LITERALS, "private key"), assigned_secrets),
]
# One pass finds every literal, and a rule then runs only on the lines that have its own.
_TRIGGERS = [(word.encode(), rule) for rule, (words, _) in enumerate(_RULES) for word in words]
_LITERALS = [word for word, _ in _TRIGGERS]
_find_triggers = BytesAhoCorasick(_LITERALS).find_matches_as_indexes
# This kind of matcher cannot report overlaps, but takes a third less time.
_find_some = BytesAhoCorasick(_LITERALS, MatchKind.LeftmostFirst).find_matches_as_indexes


def may_hold_secret(encoded: bytes) -> bool:
    """Tell quickly whether `mask` could change any string in this UTF-8 text or JSON."""
    return bool(_find_some(encoded.lower()))


def _suspect_lines(encoded: bytes) -> dict[tuple[int, int], set[int]]:
    """Return the rules to try, by the start and end of each line."""
    lines: dict[tuple[int, int], set[int]] = {}
    start = end = -1
    for trigger, at, _ in _find_triggers(encoded.lower(), overlapping=True):
        if at > end:
            start, end = encoded.rfind(b"\n", 0, at) + 1, encoded.find(b"\n", at)
            end = len(encoded) if end < 0 else end
        lines.setdefault((start, end), set()).add(_TRIGGERS[trigger][1])
    return lines


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], MASK]
        done = end
    return "".join(pieces) + text[done:]


def mask_key_material(text: str) -> str:
    """Mask the lines of a private key, in text known to come from one."""
    return re.sub(r"[A-Za-z0-9+/]{40,}={0,2}", MASK, text)


def _mask_private_key(match: re.Match[str]) -> str:
    begin, inside, end = match.groups()
    if end and re.search(r"[A-Za-z0-9+/]{16}", inside):
        return f"{begin}\n{MASK}\n{end}"
    return f"{begin}{mask_key_material(inside)}{end or ''}"  # It was cut short, or is only named.


def _is_named_secret(name: object, value: object) -> bool:
    kind = kind_of(name[-80:]) if isinstance(name, str) else None
    return bool(kind and isinstance(value, str) and value and is_secret(value, kind))


def mask(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = PRIVATE_KEY.sub(_mask_private_key, text)
    if "value: " in text:
        pairs = _NAME_THEN_VALUE.finditer(text)
        text = _without(text, (pair.span(2) for pair in pairs if _is_named_secret(*pair.groups())))
    encoded, pieces, done = text.encode(errors="surrogatepass"), [], 0
    for (start, end), rules in _suspect_lines(encoded).items():
        line = encoded[start:end].decode(errors="surrogatepass")
        for rule in sorted(rules):
            line = _without(line, _RULES[rule][1](line))
        pieces += [encoded[done:start], line.encode(errors="surrogatepass")]
        done = end
    return (b"".join(pieces) + encoded[done:]).decode(errors="surrogatepass") if pieces else text


class Secret(NamedTuple):
    """A part of a text that masking hides."""

    start: int
    end: int
    sure: bool  # False for a guess, which could also be ordinary words or code.
    kind: str  # In plain words, such as "a GitHub token".


def find_secrets(text: str) -> list[Secret]:
    """Return what `mask` would hide, in order and without overlaps."""
    found, start = [], 0
    first, *kept_parts = mask(text).split(MASK)
    start = len(first)
    for place, kept in enumerate(kept_parts, 1):
        is_last = place == len(kept_parts)
        end = len(text) - len(kept) if is_last else max(start, text.find(kept, start + 1))
        if (value := text[start:end]) != MASK:
            found.append(Secret(start, end, mask(value) != value, "a password or token"))
        start = end + len(kept)
    return found


def mask_json(value: Any) -> Any:
    """Mask every string in decoded JSON, and the values of keys that name a secret."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        return [mask_json(item) for item in value]
    if isinstance(value, dict):
        return {mask_json(key): _mask_member(value, key) for key in value}
    return value


def _mask_member(members: dict[Any, Any], key: Any) -> Any:
    value = members[key]
    if _is_named_secret(members.get("name") if key == "value" else key, value):
        return MASK
    if isinstance(value, str) and str(key).lower() == "authorization":
        return mask(f"{key}: {value}")[len(key) + 2 :]
    return mask_json(value)


def masked(body: B, encoded: bytes) -> B:
    """Return a body with its secrets masked, or itself if `encoded`, its JSON, can hold none."""
    if not may_hold_secret(encoded):
        return body
    # Bytes stay bytes, for an image's base64 may by chance look like a key.
    return convert(mask_json(to_builtins(body, builtin_types=(bytes,))), type(body))
