"""Events and operations about a ledger itself: erasing, verifying, rebuilding, moving."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.operations import Name, Operation, Reply, Request

Scope = Literal["workspace", "user"]


class BodiesErased(Facts, frozen=True):
    event_type = "ledger.erased"

    events: tuple[str, ...]


class BodiesWithheld(Facts, frozen=True):
    """Only the person may read the bodies of these events. It replaces the list before it."""

    event_type = "ledger.withheld"

    events: tuple[str, ...] = ()


class LedgerReanchored(Facts, frozen=True):
    """A person accepted a ledger that no longer reached the head kept in its checkpoint."""

    event_type = "ledger.reanchored"

    lost_count: int | None = None
    lost_hash: str | None = None


class OriginBarred(Facts, frozen=True):
    """Holds the origin key of an erased event that a restored ledger does not have."""

    event_type = "ledger.barred"

    event: str


class NoteText(Body):
    text: str
    session: str | None = None

    def content(self) -> str:
        return self.text


class NoteRecorded(Facts, frozen=True):
    event_type = "note.recorded"
    body_type = NoteText
    is_evidence = True


class Recorded(Reply):
    id: str


class Record(Request[Recorded]):
    """Record an observation as evidence that a memory can cite. It is not itself a memory."""

    operation = Operation("record", Recorded, effect="write", toolset="core")

    text: str
    session: Name | None = None


class Fault(Struct, frozen=True):
    code: str
    message: str
    seq: int | None = None
    id: str | None = None


class Verified(Reply):
    ok: bool
    events: int
    path: str | None
    faults: list[Fault]
    checkpoint: str | None = None
    # Events past the head checkpoint, as after a crash. Cutting these off would not show.
    unprotected: int = 0


class Verify(Request[Verified]):
    """Check the hash chain, the head checkpoint and, unless quick, every projection."""

    operation = Operation("verify", Verified, toolset="core", slow=True)
    hidden_from_tools: ClassVar[tuple[str, ...]] = ("against", "scope", "known_faults")

    quick: bool = False
    against: str | None = None
    scope: Scope = "workspace"
    # Check nothing now, and give the faults that the daemon has come upon since it started.
    known_faults: bool = False


class Rebuilt(Reply):
    events: int


class Rebuild(Request[Rebuilt]):
    """Recreate every projection from the events."""

    operation = Operation("rebuild", Rebuilt, effect="write", slow=True)

    scope: Scope = "workspace"


class Reanchored(Reply):
    status: Literal["reanchored", "unchanged"]
    erased_again: int = 0


class Reanchor(Request[Reanchored]):
    """Accept a ledger that was restored, cut or lost, and record that this happened."""

    operation = Operation("reanchor", Reanchored, caller="person", effect="erase")

    scope: Scope = "workspace"


class Mention(Struct):
    id: str
    type: str
    excerpt: str
    retires: str | None = None  # The key of the signed memory that erasing this event retires.


class Place(Struct):
    """What an erasure finds in one ledger."""

    workspace: str  # "user" for the user's own ledger.
    matched: int = 0
    erased: int = 0
    sample: list[Mention] = []
    # Other events that hold the same text and are not erased: how many, and the first few.
    kept: int = 0
    also_in: list[Mention] = []
    problem: str | None = None  # Why the ledger could not be searched.


class Forgotten(Reply):
    erased: int
    matched: int
    sample: list[Mention]
    cited_by: list[Mention]
    # Other events that hold the same text and are not erased.
    also_in: list[Mention]
    up_to_seq: int
    places: list[Place] = []  # Only the ledgers of which there is something to say.
    seen: dict[str, int] = {}  # The last event that was considered in each ledger.
    cutoff: str | None = None  # The time that `before` was read as.


class Forget(Request[Forgotten]):
    """Erase the bodies of events from every file that Aura keeps. The chain stays valid.

    Selectors narrow each other. `matching`, `secrets` and the copies of an `id` reach every
    ledger, unless `confined` to that of `scope`. `seen`, from a preview, leaves later events
    alone, and so does `up_to_seq` in the ledger of `scope`.
    """

    operation = Operation("forget", Forgotten, caller="person", effect="erase", slow=True)

    id: str | None = None
    session: Name | None = None
    matching: Annotated[str, Meta(min_length=1)] | None = None
    before: str | None = None
    all: bool = False
    preview: bool = False
    up_to_seq: int | None = None
    scope: Scope = "workspace"
    # Events stored under earlier masking rules that hold what today's would mask.
    secrets: bool = False
    # With `id`, also other events that hold the same text.
    copies: bool = False
    confined: bool = False
    seen: dict[str, int] | None = None

    def selects(self) -> bool:
        return any((self.id, self.session, self.matching, self.before, self.all, self.secrets))


class SecretsFound(Reply):
    # By workspace, the number of events that the person has neither erased nor chosen to keep.
    found: dict[str, int]
    complete: bool  # False while the search goes on.

    def summary(self) -> str:
        count = sum(self.found.values())
        events = "1 stored event holds" if count == 1 else f"{count:,} stored events hold"
        return f"{events} what looks like a secret, which Aura would mask today."


class FindSecrets(Request[SecretsFound]):
    """Count the stored events that hold what today's masking rules would have hidden.

    An agent is told only of its own workspace and the user's ledger.
    """

    operation = Operation("find_secrets", SecretsFound)


class ErasedIds(Reply):
    ids: list[str]


class FindErased(Request[ErasedIds]):
    """Tell which of these events have lost their words, so that a page can drop its drafts."""

    operation = Operation("find_erased", ErasedIds, caller="person")

    ids: Annotated[list[str], Meta(max_length=1000)] = []


class KeepSecrets(Request[SecretsFound]):
    """Stop pointing out the events that `find_secrets` counts now, and return their number."""

    operation = Operation("keep_secrets", SecretsFound, caller="person", effect="write")

    confined: bool = False
    scope: Scope = "workspace"


SECRETS_ADVICE = "Run `aura forget --secrets` to see and erase them, or add `--keep` to keep them."


class Transferred(Reply):
    path: str
    events: int
    checkpoint: str


class ExportJsonl(Request[Transferred]):
    """Write a whole ledger as JSONL that can be verified and restored from the file alone."""

    operation = Operation("export_jsonl", Transferred, caller="person", effect="write", slow=True)

    path: str
    personal: bool = True
    scope: Scope = "workspace"


class ImportJsonl(Request[Transferred]):
    """Restore an exported ledger into a workspace that has no events."""

    operation = Operation("import_jsonl", Transferred, caller="person", effect="write", slow=True)

    path: str
    scope: Scope = "workspace"
