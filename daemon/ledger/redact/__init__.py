"""Masks secrets in text. Detection is best effort, which is why bodies can also be erased."""

from collections.abc import Iterator
from typing import Any

from msgspec import convert, to_builtins

from aura.daemon.ledger.redact.names import kind_of
from aura.daemon.ledger.redact.records import NAME_FIELD, VALUE_FIELD, kind_of_record
from aura.daemon.ledger.redact.search import may_hold_secret, search
from aura.daemon.ledger.redact.shapes import KEY_MATERIAL
from aura.daemon.ledger.redact.values import MASK, Kind, Secret, is_secret
from aura.schema.errors import Refused
from aura.schema.events import B, Body

__all__ = [
    "MASK",
    "Secret",
    "find_secrets",
    "mask",
    "mask_json",
    "mask_key_material",
    "masked",
    "may_hold_secret",
    "refuse_secrets",
]


def find_secrets(text: str) -> list[Secret]:
    """Return what `mask` would hide, in order and without overlaps."""
    merged: list[Secret] = []
    for secret in sorted(search(text)):
        if merged and secret.start < merged[-1].end:
            last = merged.pop()
            # A kind that names the issuer is longer, and says more, than "a password".
            best = max(last, secret, key=lambda each: (each.sure, each.kind not in _VAGUE))
            secret = best._replace(start=last.start, end=max(last.end, secret.end))
        merged.append(secret)
    return [each for each in merged if text[each.start : each.end] != MASK]


_VAGUE = ("a password", "a key or token")


def mask(text: str, *, guesses: bool = True) -> str:
    """Hide the secrets in a text, or without `guesses` only those that are sure."""
    pieces, done = [], 0
    for secret in find_secrets(text):
        if guesses or secret.sure:
            pieces += [text[done : secret.start], MASK]
            done = secret.end
    return "".join(pieces) + text[done:]


def mask_key_material(text: str) -> str:
    """Mask the lines of a private key, in text known to come from one."""
    return KEY_MATERIAL.sub(MASK, text)


def mask_json(value: Any, kind: Kind | None = None) -> Any:
    """Mask every string in decoded JSON, and the values that a key or a neighbour calls secret.

    `kind` is what the name of `value` itself says of it.
    """
    if isinstance(value, str):
        return MASK if kind and is_secret(value, kind) else mask(value) if value else value
    if isinstance(value, list | tuple):
        flags = (_kind_of_flag(item) for item in (None, *value))
        return [mask_json(item, flag or kind) for item, flag in zip(value, flags, strict=False)]
    if isinstance(value, dict):
        return {_mask_key(key): _mask_member(value, key, kind) for key in value}
    return MASK if kind == "password" and type(value) is int and value > 9999 else value


def _mask_key(key: Any) -> Any:
    is_plain = not isinstance(key, str) or (len(key) < 16 and key.isidentifier())
    return key if is_plain else mask(key)


def _kind_of_flag(item: object) -> Kind | None:
    is_flag = isinstance(item, str) and item.startswith("--") and "=" not in item
    return kind_of(str(item)[:80]) if is_flag else None


def _mask_member(members: dict[Any, Any], key: Any, owner: Kind | None) -> Any:
    value, name = members[key], str(key)[-80:]
    is_manifest = name in ("data", "stringData") and members.get("kind") == "Secret"
    if is_manifest and isinstance(value, dict):
        return {each: mask_json(value[each], "password") for each in value}
    if isinstance(value, str) and name.lower().endswith(("authorization", "cookie")):
        header = mask(f"{name}: {value}")
        return header[len(name) + 2 :] if header.startswith(f"{name}: ") else MASK
    if VALUE_FIELD.fullmatch(name):
        labels = (
            v for k, v in members.items() if isinstance(v, str) and NAME_FIELD.fullmatch(str(k))
        )
        kind = "password" if members.get("sensitive") is True else kind_of_record(labels)
        return mask_json(value, kind or owner or kind_of(name))
    return mask_json(value, None if name == "key" else kind_of(name))


def _fields(body: Body) -> Any:
    # Bytes stay bytes, for an image's base64 may by chance look like a key.
    return to_builtins(body, builtin_types=(bytes,))


def mask_fields(fields: Any) -> Any:
    """Mask the fields of a body. There `session` is a conversation's id, and not a cookie."""
    safe = mask_json(fields)
    if "session" in fields:
        safe["session"] = mask_json(fields["session"])
    return safe


def masked(body: B, encoded: bytes) -> B:
    """Return a body with its secrets masked, or itself if it has none. `encoded` is its JSON."""
    if not may_hold_secret(encoded):
        return body
    fields = _fields(body)
    safe = mask_fields(fields)
    return body if safe == fields else convert(safe, type(body))


def _texts(value: Any, field: str = "text") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _texts(member, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, field)


def refuse_secrets(body: Body) -> None:
    """Refuse a person's own words if they surely hold a secret. The error does not repeat it."""
    for field, text in _texts(_fields(body)):
        for secret in find_secrets(text):
            if secret.sure:
                line = text.count("\n", 0, secret.start) + 1
                column = secret.start - text.rfind("\n", 0, secret.start)
                raise Refused(
                    "holds_secret",
                    f"The {field.replace('_', ' ')} holds {secret.kind}, at line {line}, column "
                    f"{column}, so nothing was saved. Take it out, or say where it is kept, such "
                    "as the name of a variable, and try again.",
                )
