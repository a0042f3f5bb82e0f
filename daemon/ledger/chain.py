"""The exact bytes that are hashed. docs/ledger-format.md has the test vectors."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from blake3 import blake3
from msgspec import msgpack

from aura.schema.errors import Refused

HEADER_FIELDS = (
    "seq",
    "id",
    "type",
    "version",
    "recorded_ms",
    "occurred_ms",
    "actor",
    "channel",
    "audience",
    "conversation",
    "origin",
    "batch",
    "facts",
    "body_hash",
)
SALT_BYTES = 16

_CHECKPOINT = re.compile(r"aura1:([0-9a-f]{32}):(\d{1,18}):([0-9a-f]{64})")


class Head(NamedTuple):
    """A point on one ledger's chain: the hash after `seq` events."""

    ledger: str
    seq: int
    hash: bytes

    def __str__(self) -> str:
        return f"aura1:{self.ledger}:{self.seq}:{self.hash.hex()}"


def parse_head(text: str) -> Head:
    match = _CHECKPOINT.fullmatch(text.strip().lower())
    if not match:
        raise Refused(
            "bad_checkpoint",
            f"{text[:140]!r} is not a checkpoint. Pass the whole line that `aura checkpoint` "
            "printed; it starts with aura1:.",
        )
    return Head(match[1], int(match[2]), bytes.fromhex(match[3]))


def genesis(ledger: str) -> Head:
    """Return the head of an empty ledger: BLAKE3(0x00 || id), where id is 16 bytes."""
    return Head(ledger, 0, blake3(b"\x00" + bytes.fromhex(ledger)).digest())


def link_hash(previous: bytes, header: Sequence[object]) -> bytes:
    """Return BLAKE3(0x01 || previous || MessagePack array of the HEADER_FIELDS).

    Each value is hashed as stored, in its shortest MessagePack form. The facts are stored
    JSON text and are never encoded again, so no library's key order can change a hash.
    """
    return blake3(b"\x01" + previous + msgpack.encode(header)).digest()


def body_hash(salt: bytes, body: bytes) -> bytes:
    """Return BLAKE3(0x02 || salt || body), over the uncompressed body.

    Erasing drops the salt with the body, so a short secret cannot be guessed from the hash.
    """
    return blake3(b"\x02" + salt + body).digest()
