"""Memory: what agents propose, people sign, and the next conversation starts from."""

from typing import Annotated, ClassVar, Literal, NamedTuple

from msgspec import Meta, Struct

from aura.schema.errors import Refused
from aura.schema.events import Actor, Body, Facts
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import (
    Citation,
    Evidence,
    Reason,
    Related,
    Signature,
    Signed,
    Signer,
    Source,
    Text,
)

FILES_PER_MEMORY_MAX = 50

Layer = Literal["high", "mid"]
MemoryAction = Literal[
    "accept", "reject", "defer", "edit", "retire", "confirm", "pin", "unpin", "undo", "dispute"
]
MemoryStatus = Literal[
    "pending",
    "deferred",
    "rejected",
    "edited",  # A candidate that was signed in other words.
    "withdrawn",  # A candidate that was erased, or an edit that was undone.
    "current",
    "superseded",
    "retired",
    "disputed",  # Signed on one machine, while another signed something else under its key.
]
_ALLOWED: dict[str, tuple[MemoryAction, ...]] = {
    "pending": ("accept", "reject", "defer", "edit"),
    "deferred": ("accept", "reject", "defer", "edit", "undo"),
    "current": ("edit", "retire", "confirm", "pin", "unpin", "undo"),
    "rejected": ("undo",),
    "retired": ("undo",),
}


def refuse_unless_allowed(id: str, state: str, action: str) -> None:
    if action not in (allowed := _ALLOWED.get(state, ())):
        advice = f"You can {', '.join(allowed)} it." if allowed else "See `aura why` for its key."
        code = "bad_transition" if "accept" in allowed else "already_reviewed"
        raise Refused(code, f"Memory {id} is {state}, so `{action}` does not apply. {advice}")


class Note(NamedTuple):
    label: str
    help: str


# The optional text fields of a memory. Each is a field of `MemoryText`, `MemoryView`,
# `MemoryFields` and `Review`, and has a label in templates/memory/parts.html. Rules, commands,
# pages and the package take them from this table.
NOTES = {"next_step": Note("Next step", "What to do next.")}


def notes_of(memory: "MemoryText | MemoryView") -> dict[str, str]:
    """Return the optional text fields that are filled in, by name."""
    return {name: note for name in NOTES if (note := getattr(memory, name))}


class MemoryText(Body):
    key: str
    text: str
    reason: str = ""
    next_step: str = ""
    files: tuple[str, ...] = ()
    branch: str = ""
    digests: tuple[str, ...] = ()  # Of what each of `files` held when this was claimed.

    def content(self) -> str:
        return "\n".join((f"{self.key}: {self.text}", *notes_of(self).values()))


class MemoryProposed(Facts, frozen=True):
    """One wording of a memory. Its event id is the memory's id."""

    event_type = "memory.proposed"
    body_type = MemoryText

    layer: Layer
    # The first wording with this layer, key and branch, unless this is it.
    subject: str | None = None
    sources: tuple[Citation, ...] = ()
    valid_from_ms: int | None = None
    valid_to_ms: int | None = None
    confidence: float | None = None
    resembles: tuple[str, ...] = ()
    watches_files: bool = False
    # For an edit of a progress note: when the note was made, which tells whose branch it is.
    noted_ms: int | None = None
    # Who wrote the words, where someone else only passed them on from a run or a map.
    author: Actor | None = None
    # Whether signing it also pins it. A memory that replaces a pinned one is pinned in any case.
    pin: bool = False

    def cited(self) -> tuple[str, ...]:
        return tuple(source.id for source in self.sources)


class MemoryReviewed(Facts, frozen=True):
    event_type = "memory.reviewed"
    body_type = Signature

    memory: str
    action: MemoryAction
    # For `edit`: the new wording, which this review signs.
    wording: str | None = None
    # The commit at which the person vouched for a memory that depends on files.
    commit: str | None = None
    # For `pin` and `unpin`: this takes back the one before it, so a further undo goes past both.
    undoes: bool = False


class FileDigests(Body):
    digests: tuple[str, ...]


class MemoryChecked(Facts, frozen=True):
    """What the files of a memory held when a person confirmed it."""

    event_type = "memory.checked"
    body_type = FileDigests

    memory: str


class ChangedFiles(Body):
    files: tuple[str, ...]


class MemoryFlagged(Facts, frozen=True):
    """A commit changed files that a signed memory depends on. Only old ledgers hold these."""

    event_type = "memory.flagged"
    body_type = ChangedFiles

    memory: str
    commit: str
    since_commit: str | None = None


class Flag(Struct):
    files: tuple[str, ...]
    commit: str
    since_commit: str | None


class MemoryView(Struct, kw_only=True):
    id: str
    layer: Layer
    # In a history, a signed memory outside its dates is not called current.
    status: Literal[MemoryStatus, "expired", "upcoming"]
    # Empty once erased.
    key: str
    text: str
    reason: str
    next_step: str
    branch: str
    files: tuple[str, ...]
    sources: tuple[str, ...]
    proposer: Actor
    proposed: str
    version: str
    signer: str | None = None
    signed: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    flag: Flag | None = None
    pinned: bool = False  # For a candidate: whether signing would pin it.
    erased: bool = False


class Remembered(Reply):
    status: Literal["proposed", "unchanged", "already_pending", "signed"]
    id: str
    message: str = ""
    replaces: str | None = None
    rivals: int = 0
    resembles: list[Related] = []

    def for_model(self) -> str:
        return f"{self.status} {self.id}. {self.message}"


class MemoryFields(Request[Remembered], kw_only=True):
    layer: Annotated[Layer, Meta(description="high: lasting decision. mid: task progress.")]
    key: Annotated[Name, Meta(description="Short and stable. Reuse a key to replace its memory.")]
    text: Text
    next_step: Text = ""
    files: Annotated[
        list[str], Meta(max_length=FILES_PER_MEMORY_MAX, description="Paths that it depends on.")
    ] = []
    valid_from: str | None = None
    valid_to: str | None = None
    pin: Annotated[bool, Meta(description="Ask that every conversation is told it.")] = False


class Remember(MemoryFields, kw_only=True):
    """Propose a memory, citing evidence. Later conversations get it once a person signs it."""

    operation = Operation("remember", Remembered, effect="write", toolset="core")

    hidden_from_tools: ClassVar[tuple[str, ...]] = ("confidence", "valid_from")

    source: Source
    reason: Reason
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    session: Name | None = None


class WriteMemory(MemoryFields, kw_only=True):
    """Write a memory and sign it in one step."""

    operation = Operation("write_memory", Remembered, caller="person", effect="write")

    source: Source = []
    reason: Reason = ""
    signer: Signer = ""
    # If the key is in use: the id of the memory that has it, which the person was shown.
    replaces: str | None = None


class StateReply(Reply):
    memories: list[MemoryView]
    total: int

    def for_model(self) -> str:
        lines = [
            f"- {each.layer} {each.key}{each.branch and f' (branch {each.branch})'}: {each.text!r}"
            f"{each.next_step and f' Next: {each.next_step!r}'} [{each.id}]"
            for each in self.memories
        ]
        if more := self.total - len(lines):
            lines.append(f"{more} not shown: pass offset.")
        return "\n".join(lines) or "No memory is signed."


class State(Request[StateReply]):
    """List signed memory, or that of one key, now or `as_of` a time or an event id."""

    operation = Operation("state", StateReply, toolset="core")

    key: Name | None = None
    layer: Layer | None = None
    as_of: str | None = None
    limit: Annotated[int, Meta(ge=1)] | None = None
    offset: Annotated[int, Meta(ge=0)] = 0


class Origin(Struct):
    """The proposal that a person's edits began from, with its proposer's own reason."""

    id: str
    proposer: Actor
    proposed: str
    reason: str
    is_reworded: bool


class Effect(Struct, kw_only=True):
    """In how many conversations the lead behind a signed memory occurred."""

    memory: str
    key: str
    text: str
    version: str
    pinned: bool
    before: int  # Before it was signed.
    told: int  # Conversations that were told the memory since.
    after: int  # Those of them in which the lead still occurred.
    sources: list[str]  # These recurrences.
    keeps_recurring: bool


class Version(Struct):
    memory: MemoryView
    # Its place among the key's signed versions, from 1.
    number: int | None
    reviews: list[Signed]
    evidence: list[Evidence]
    origin: Origin | None = None
    # The memories that an undo of its signature would restore.
    restores: list[Related] = []
    # What an undo would do to its pin, if it would leave the signature alone.
    undo_would: MemoryAction | None = None
    effect: Effect | None = None


class History(Struct):
    subject: str
    key: str
    layer: Layer
    branch: str
    versions: list[Version]  # Newest first.


class WhyReply(Reply):
    histories: list[History]


class Why(Request[WhyReply]):
    """Show the evidence, signers and earlier versions behind a key or a memory's id."""

    operation = Operation("why", WhyReply)

    key: Name
    as_of: str | None = None


class Confirmed(Reply):
    confirmed: int


class ConfirmMemories(Request[Confirmed]):
    """Confirm memories whose files changed. `versions` maps each id to the version shown."""

    operation = Operation("confirm_memories", Confirmed, caller="person", effect="write")

    versions: dict[str, str]
    signer: Signer = ""
