"""Events and operations about a ledger itself: erasing, verifying, rebuilding, moving."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.operations import Name, Operation, Reply, Request

Scope = Literal["workspace", "user"]


class BodiesErased(Facts, frozen=True):
    event_type = "ledger.erased"

    events: tuple[str, ...]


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
    hidden_from_tools: ClassVar[tuple[str, ...]] = ("known_faults",)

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


class Forgotten(Reply):
    erased: int
    matched: int
    sample: list[Mention]
    cited_by: list[Mention]
    # Events that have the same text of their own, and so keep it.
    also_in: list[Mention]
    up_to_seq: int


class Forget(Request[Forgotten]):
    """Erase the bodies of events from every file that Aura keeps. The chain stays valid.

    Selectors narrow each other. `up_to_seq`, from a preview, leaves later events alone.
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
