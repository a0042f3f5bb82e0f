"""Sync: signed memory that travels between machines through a Git remote."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.errors import Refused
from aura.schema.events import Body, Facts
from aura.schema.ledger import Scope
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import Signature, Signer
from aura.schema.settings import Settings

FINGERPRINT_CHARS_MIN = 16
RETIRED = "(retired)"  # Stands for the text of a version that retires its topic.

Standing = Literal["signed", "paused", "retired"]


class SyncSettings(Settings, frozen=True, forbid_unknown_fields=False):
    section = "sync"

    automatic: Annotated[
        bool, Meta(description="Where sync is on, run it after a signature and every 5 minutes.")
    ] = True


class Named(Body):
    name: str = ""


class TrustChanged(Facts, frozen=True):
    """The person decided whether what a machine signs counts here."""

    event_type = "sync.trust_changed"
    body_type = Named

    machine: str
    trusted: bool


class VersionNote(Signature):
    digests: tuple[str, ...] = ()


class VersionRecorded(Facts, frozen=True):
    """A version that was made here or has arrived. Its words are in the events that it names."""

    event_type = "sync.version_recorded"
    body_type = VersionNote

    id: str
    topic: str
    parents: tuple[str, ...]
    standing: Standing
    wording: str | None = None
    signature: str | None = None  # Without one, this event's own body is the signature.
    pinned: bool = False


class ForgettingRecorded(Facts, frozen=True):
    """A machine erased the `words` of some versions, or the `reasons` of their signers."""

    event_type = "sync.forgetting_recorded"

    id: str
    words: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    travels: bool = True


class DisputeChanged(Facts, frozen=True):
    """These versions of a topic now disagree. With none, the dispute is over."""

    event_type = "sync.dispute_changed"

    topic: str
    versions: tuple[str, ...] = ()


class SharingChanged(Facts, frozen=True):
    """The person keeps a key or a taste on this machine, or shares it again."""

    event_type = "sync.sharing_changed"
    body_type = Named

    stem: str
    local: bool


class Travelling(Struct, kw_only=True, omit_defaults=True):
    """One version, as a person is shown it before it leaves or is trusted."""

    id: str = ""  # Of its wording in this ledger.
    kind: str
    key: str = ""
    text: str
    signer: str = ""
    # The other fields that are filled in, by their names in the format.
    details: dict[str, str] = {}


class SignerView(Struct, kw_only=True):
    id: str  # The fingerprint of its key.
    name: str
    trusted: bool
    waiting: int = 0
    sample: list[Travelling] = []
    declined: bool = False
    # Why its ref is refused, such as "altered" or "rolled back", or else "missing".
    problem: str = ""


def signer_named(signers: list[SignerView], name: str) -> SignerView:
    """Find a signer by its fingerprint, or by a beginning that is too long to imitate."""
    start = "".join(name.split()).lower()
    found = [each for each in signers if each.id.startswith(start)]
    if len(found) == 1 and len(start) >= FINGERPRINT_CHARS_MIN:
        return found[0]
    raise Refused(
        "not_found",
        "No other machine has that fingerprint. Give at least 16 characters of one that "
        "`aura sync` lists.",
    )


class KeptLocal(Struct):
    id: str
    name: str
    leaving: list[Travelling]  # What sharing it again would publish.


class SyncState(Reply):
    on: bool = False
    remote: str = ""
    url: str = ""
    progress: bool = False
    machine: str = ""
    name: str = ""
    signers: list[SignerView] = []
    synced: str | None = None
    warnings: list[str] = []
    repaired: str = ""  # What was wrong with this machine's own ref, which sync has replaced.
    unsent: bool = False
    disputes: int = 0
    local: list[KeptLocal] = []
    sent: int = 0
    received: int = 0


class SyncStatus(Request[SyncState]):
    """Show where sync goes, who else signs there, and what is wrong. It uses no network."""

    operation = Operation("sync_status", SyncState, caller="person")

    scope: Scope = "workspace"


class Troubles(Reply):
    troubles: list[str]


class SyncTroubles(Request[Troubles]):
    """Say what keeps sync from working, in this workspace or for the user's taste."""

    operation = Operation("sync_troubles", Troubles)


class Previewed(Reply):
    remote: str
    url: str
    name: str
    progress: bool
    # Send it as `agreed`. It is empty if the person has agreed to all of this before.
    terms: str
    leaving: list[Travelling] = []
    machines: int | None = None


class PreviewSync(Request[Previewed]):
    """Show what a sync would publish, and where. `look` asks the remote who publishes there."""

    operation = Operation("sync_preview", Previewed, caller="person", uses_network=True)

    scope: Scope = "workspace"
    remote: Annotated[str, Meta(max_length=2000)] = ""
    progress: bool | None = None
    look: bool = False
    in_full: bool = False  # List what the ref would hold, also if sync is on already.


class Sync(Request[SyncState]):
    """Exchange signed memory with a Git remote. The first time needs the preview's `terms`."""

    operation = Operation("sync", SyncState, caller="person", effect="erase", uses_network=True)

    scope: Scope = "workspace"
    remote: Annotated[str, Meta(max_length=2000)] = ""
    progress: bool | None = None
    agreed: str = ""


class StopSync(Request[SyncState]):
    """Turn sync off. What has arrived, and what was published, both stay."""

    operation = Operation("sync_off", SyncState, caller="person", effect="write")

    scope: Scope = "workspace"


class Trusted(Reply):
    id: str
    name: str
    trusted: bool
    received: int = 0
    trouble: str = ""


class Trust(Request[Trusted]):
    """Count what a machine signs as signed here, or withdraw that trust."""

    operation = Operation("trust", Trusted, caller="person", effect="write", uses_network=True)

    id: Name
    trusted: bool = True
    name: Signer = ""  # By default, the name that the machine gives itself.
    scope: Scope = "workspace"


class KeepLocal(Request[SyncState]):
    """Keep a key, or the memory or taste with this id, out of sync; or share it again."""

    operation = Operation("keep_local", SyncState, caller="person", effect="write")

    id: Name
    local: bool = True
    scope: Scope = "workspace"
