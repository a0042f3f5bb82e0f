"""The vectors in docs/ledger-format.md, worked out here without Aura's own encoder."""

import re
from pathlib import Path

from blake3 import blake3

from aura.daemon.ledger.chain import body_hash, genesis, link_hash

DOCUMENT = (Path(__file__).parents[2] / "docs/ledger-format.md").read_text(encoding="utf-8")
LEDGER = "000102030405060708090a0b0c0d0e0f"
SALT = bytes(range(16, 32))
BODY = '{"text":"用 SQLite"}'.encode()
ID = bytes.fromhex("01a2d3b24400000000000001")
TIME = 1_798_848_000_000


def documented(name):
    return bytes.fromhex(re.search(rf"^{name} +=((?:\s+[0-9a-f]{{2,}}\b)+)$", DOCUMENT, re.M)[1])


def test_the_documented_vectors_are_what_aura_computes():
    digest = body_hash(SALT, BODY)
    header = (1, ID, "note.recorded", 1, TIME, TIME, "agent", "cli", "shared")
    header += (None, None, 1, "{}", digest)

    assert genesis(LEDGER).hash == documented("genesis")
    assert digest == documented("body_hash")
    assert link_hash(genesis(LEDGER).hash, header) == documented("hash")


def test_the_documented_vectors_follow_from_the_documented_bytes():
    time = b"\xcf" + TIME.to_bytes(8)
    header = b"\x9e\x01\xc4\x0c" + ID + b"\xadnote.recorded\x01" + time + time
    header += b"\xa5agent\xa3cli\xa6shared\xc0\xc0\x01\xa2{}\xc4\x20" + documented("body_hash")

    assert header == documented("header")
    assert blake3(b"\x00" + bytes.fromhex(LEDGER)).digest() == documented("genesis")
    assert blake3(b"\x02" + SALT + BODY).digest() == documented("body_hash")
    assert blake3(b"\x01" + documented("genesis") + header).digest() == documented("hash")
