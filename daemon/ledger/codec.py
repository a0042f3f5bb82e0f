"""Between typed events and stored bytes."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import zstandard
from msgspec import Struct, json

from aura.daemon.ledger.chain import SALT_BYTES, body_hash
from aura.daemon.ledger.redact import masked
from aura.daemon.ledger.storage import newer_format
from aura.schema.catalog import event_types
from aura.schema.errors import Refused
from aura.schema.events import Audience, Body, Event, Facts

BODY_BYTES_MAX = 32 << 20
COMPRESSION_LEVEL = 1

# The columns that `decode_event` takes, of `events` as e and `bodies` as b.
HEADER_SELECT = (
    "e.seq, e.id, e.type, e.version, e.recorded_ms, e.occurred_ms, e.actor, e.channel, "
    "e.audience, e.conversation, e.batch, e.facts"
)


class _Zstd(threading.local):
    """zstandard's contexts are costly to make and cannot be shared between threads."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=COMPRESSION_LEVEL)
        self.decompressor = zstandard.ZstdDecompressor()


_zstd = _Zstd()


def compress(body: bytes) -> bytes:
    return _zstd.compressor.compress(body)


def decompress(data: bytes) -> bytes:
    if zstandard.frame_content_size(data) > BODY_BYTES_MAX:
        raise zstandard.ZstdError("the frame is larger than any body")
    return _zstd.decompressor.decompress(data, allow_extra_data=False)


def decompress_all(stored: Sequence[Any]) -> list[bytes | None]:
    """Return each body, or None where there is none or it is damaged.

    One call does them all without the GIL, so a thread can run this beside other work.
    """
    frames = [data for data in stored if data is not None]
    with suppress(zstandard.ZstdError, TypeError, ValueError):
        if 0 <= sum(map(zstandard.frame_content_size, frames)) <= BODY_BYTES_MAX:
            done = _zstd.decompressor.multi_decompress_to_buffer(frames)
            bodies = (done[place].tobytes() for place in range(len(frames)))
            return [None if data is None else next(bodies) for data in stored]
    return list(map(_decompress_if_sound, stored))


def _decompress_if_sound(data: Any) -> bytes | None:
    try:
        return decompress(data)
    except (zstandard.ZstdError, TypeError):
        return None


class Draft(Struct, gc=False):
    """An event that is masked, hashed and compressed, and only lacks its place on a chain."""

    facts: Facts
    body: Body
    facts_json: str
    salt: bytes
    data: bytes
    body_hash: bytes
    occurred_ms: int | None
    conversation: str | None
    origin: bytes | None
    audience: Audience


def encode_body(body: Body) -> bytes:
    encoded = json.encode(body)
    if len(encoded) > BODY_BYTES_MAX:
        raise Refused(
            "too_large",
            f"An event's text may take {BODY_BYTES_MAX:,} bytes, and this takes "
            f"{len(encoded):,}. Record it in parts.",
        )
    return encoded


def draft(
    facts: Facts,
    body: Body | None = None,
    *,
    occurred_ms: int | None = None,
    conversation: str | None = None,
    origin: bytes | None = None,
    audience: Audience = "shared",
    is_screened: bool = False,
) -> Draft:
    """Seal an event. Any thread may do this, so that the writer's thread need not.

    Its secrets are masked, unless `is_screened` says that the caller has dealt with them.
    """
    body = body or Body()
    assert type(body) is facts.body_type
    encoded = encode_body(body)
    if not is_screened and (safe := masked(body, encoded)) is not body:
        body, encoded = safe, json.encode(safe)
    salt = os.urandom(SALT_BYTES)
    return Draft(
        facts,
        body,
        json.encode(facts).decode(),
        salt,
        compress(encoded),
        body_hash(salt, encoded),
        occurred_ms,
        conversation,
        origin,
        audience,
    )


@cache
def decoders(name: str, version: int) -> tuple[json.Decoder[Facts], json.Decoder[Body]]:
    facts = event_types().get((name, version))
    if facts is None:
        raise newer_format(f"The ledger holds events of type {name!r}, version {version}")
    return json.Decoder(facts), json.Decoder(facts.body_type)


def decode_event(row: tuple[Any, ...]) -> Event:
    """Decode the HEADER_SELECT columns followed by the stored body, or by NULL."""
    seq, id, name, version, recorded, occurred, actor, channel, audience, *rest = row
    conversation, batch, facts, data = rest
    facts_decoder, body_decoder = decoders(name, version)
    try:
        return Event(
            seq,
            id.hex(),
            recorded,
            occurred,
            actor,
            channel,
            audience,
            conversation and conversation.hex(),
            batch,
            facts_decoder.decode(facts).upcast(),
            body_decoder.decode(decompress(data)) if data else None,
        )
    except (ValueError, TypeError, AttributeError, zstandard.ZstdError) as error:
        raise Refused(
            "ledger_damaged", f"Event {seq} cannot be read ({error}). Run `aura verify`."
        ) from error
