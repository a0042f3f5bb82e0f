"""What a machine publishes, how it is signed, and how it is checked. See docs/sync.md."""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct, convert, json, to_builtins

from aura.daemon.features.memory.wording import cleaned, digest
from aura.daemon.features.sync.rules import PARENTS_MAX, machine_of
from aura.daemon.ledger.redact import mask
from aura.schema.events import Actor
from aura.schema.memory import FILES_PER_MEMORY_MAX
from aura.schema.replacing import replacing
from aura.schema.review import TEXT_CHARS_MAX
from aura.schema.sync import Standing

FORMAT = 1
RECORDS_PER_PAGE = 64
PAGES_MAX = 2000
WITNESSED_MAX = 1000
MANIFEST_BYTES_MAX = 256 << 10
PAGE_BYTES_MAX = 4 << 20
MACHINE_BYTES_MAX = 32 << 20
FORGOTTEN_PER_RECORD_MAX = 250
TIME_MS_MAX = 253_402_400_000_000  # The end of the year 9999, in any zone.

# Masking and spelling out unseen characters can lengthen a text that was within its limit.
Words = Annotated[str, Meta(max_length=4 * TEXT_CHARS_MAX)]
Line = Annotated[str, Meta(max_length=1000)]
Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}-[0-9a-f]{16}\Z")]
Ids = Annotated[tuple[Id, ...], Meta(max_length=PARENTS_MAX)]
Topic = Annotated[str, Meta(pattern=r"\A((high|taste)-[0-9a-f]{16}|mid(-[0-9a-f]{16}){2})\Z")]
Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,64}\Z")]
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-z]{1,32}\Z")]
Moment = Annotated[int, Meta(ge=-62_135_700_000_000, le=TIME_MS_MAX)]

_LEAVES_THE_TREE = re.compile(r"\A([/\\]|[A-Za-z]:|\Z)|(\A|[/\\])\.\.([/\\]|\Z)|[\x00-\x1f]")

S = TypeVar("S", bound=Struct)


class Unacceptable(Exception):
    """Published data that is refused. The cause never repeats any of that data."""

    def __init__(
        self,
        cause: Literal[
            "altered", "rolled back", "oversized", "from another project", "in a newer format"
        ],
    ) -> None:
        self.cause = cause


class Memory(Struct, frozen=True, omit_defaults=True):
    key: Line
    text: Words
    reason: Words = ""
    next_step: Words = ""
    branch: Line = ""
    files: Annotated[tuple[Line, ...], Meta(max_length=FILES_PER_MEMORY_MAX)] = ()
    valid_from_ms: Moment | None = None
    valid_to_ms: Moment | None = None
    proposer: Actor = "person"


class Taste(Struct, frozen=True, omit_defaults=True):
    attitude: Words
    example: Words = ""
    avoid: Words = ""
    reason: Words = ""
    track: Literal["authored", "adopted", "mixed"] = "authored"


class Version(Struct, tag="version", omit_defaults=True):
    """Without `memory` or `taste`, it is a retirement, or its words were forgotten."""

    id: Id
    topic: Topic
    standing: Standing
    parents: Ids = ()
    memory: Memory | None = None
    taste: Taste | None = None
    repeats: Id | None = None  # The version that first had these words, and takes them with it.
    pinned: bool = False
    digests: Annotated[tuple[Digest, ...], Meta(max_length=FILES_PER_MEMORY_MAX)] = ()
    signer: Line = ""
    reason: Words = ""
    signed: Line = ""

    @property
    def words(self) -> Memory | Taste | None:
        return self.memory or self.taste


class Forgetting(Struct, tag="forgetting", omit_defaults=True):
    id: Id
    words: Ids = ()
    reasons: Ids = ()


Record = Version | Forgetting


class Project(Struct, frozen=True):
    root: Hash  # The repository's first commit, if it has one.
    place: Hash  # A hash of its path on the remote.


class _Formatted(Struct):
    format: int


class Manifest(_Formatted):
    key: Line
    name: Line
    scope: Literal["workspace", "user"]
    project: Project
    revision: Annotated[int, Meta(ge=1, lt=2**53)]
    pages: Annotated[list[Hash], Meta(max_length=PAGES_MAX)]
    # The highest revision that this machine had seen of each that it trusts.
    seen: Annotated[dict[Hash, int], Meta(max_length=WITNESSED_MAX)] = {}


def kind_of(topic: str) -> str:
    return topic.split("-")[0]


def stem_of(topic: str) -> str:
    """Return the part of a topic that stands for its key or its taste."""
    return topic.split("-")[1]


def key_stem(key: str) -> str:
    return digest(one_line(key))


def memory_topic(layer: str, key: str, branch: str) -> str:
    return f"{layer}-{key_stem(key)}" + f"-{key_stem(branch)}" * (layer == "mid")


def one_line(text: str) -> str:
    return " ".join(mask(cleaned(text)).split())


def made_safe(words: S) -> S:
    """Mask secrets, and spell out what a person could not see."""
    fields = to_builtins(words)
    for name, value in fields.items():
        if isinstance(value, str):
            is_line = name in ("key", "branch", "signer")
            fields[name] = one_line(value) if is_line else mask(cleaned(value))
    if "files" in fields:
        fields["files"] = [mask(cleaned(path)) for path in fields["files"]]
    return convert(fields, type(words))


def page_path(number: int) -> str:
    return f"pages/{number:04}.jsonl"


def hash_of(data: bytes) -> str:
    return sha256(data).hexdigest()


def fingerprint(key: str) -> str:
    return hash_of(b64decode(key, validate=True))[:32]


class Key:
    """This machine's Ed25519 key for one ledger, which is made on first use."""

    def __init__(self, path: Path) -> None:
        from cryptography.hazmat.primitives import serialization as pem
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        if not path.exists():
            form = (pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
            with replacing(path) as file:
                file.write(Ed25519PrivateKey.generate().private_bytes(*form))
            path.chmod(0o600)
        private = pem.load_pem_private_key(path.read_bytes(), None)
        assert isinstance(private, Ed25519PrivateKey)
        self._private = private
        self.public = b64encode(private.public_key().public_bytes_raw()).decode()
        self.machine = fingerprint(self.public)

    def sign(self, manifest: Manifest) -> dict[str, bytes]:
        data = json.format(json.encode(manifest)) + b"\n"
        return {"manifest.json": data, "manifest.sig": b64encode(self._private.sign(data)) + b"\n"}


def read_manifest(machine: str, data: bytes, signature: bytes) -> Manifest:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        if json.decode(data, type=_Formatted).format > FORMAT:
            raise Unacceptable("in a newer format")
        manifest = json.decode(data, type=Manifest)
        Ed25519PublicKey.from_public_bytes(b64decode(manifest.key)).verify(
            b64decode(signature.strip(), validate=True), data
        )
        if fingerprint(manifest.key) == machine and manifest.format == FORMAT:
            return manifest
    except (ValueError, RecursionError, InvalidSignature):
        pass
    raise Unacceptable("altered")


def _is_sound(version: Version) -> bool:
    kind, memory, taste = kind_of(version.topic), version.memory, version.taste
    if version.standing == "retired" and version.words:
        return False
    if kind == "taste":
        return not memory and (not taste or bool(cleaned(taste.attitude)))
    if taste or version.standing == "paused":
        return False
    return not memory or (
        bool(memory.key and cleaned(memory.text))
        and version.topic == memory_topic(kind, memory.key, memory.branch)
        and (kind == "mid" or not memory.branch)
        and len(version.digests) in (0, len(memory.files))
        and len({*memory.files}) == len(memory.files)
        and not any(map(_LEAVES_THE_TREE.search, memory.files))
    )


_RECORDS: json.Decoder[Record] = json.Decoder(Record)


def read_page(machine: str, data: bytes) -> list[Record]:
    """Return a page's records with their text made safe. The caller has checked its hash."""
    lines = list(filter(bytes.strip, data.removeprefix(b"\xef\xbb\xbf").splitlines()))
    if len(lines) > RECORDS_PER_PAGE:
        raise Unacceptable("oversized")
    try:
        records = list(map(_RECORDS.decode, lines))
        for record in records:
            if isinstance(record, Version):
                record.memory = record.memory and made_safe(record.memory)
                record.taste = record.taste and made_safe(record.taste)
                record.signer, record.reason = one_line(record.signer), mask(cleaned(record.reason))
                if not _is_sound(record):
                    raise Unacceptable("altered")
    except (ValueError, RecursionError) as error:
        raise Unacceptable("oversized" if "of length <=" in str(error) else "altered") from None
    if any(machine_of(record.id) != machine for record in records):
        raise Unacceptable("altered")
    return records
