"""What everything that a person signs has in common: evidence, signatures and the inbox."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.errors import Refused
from aura.schema.events import Actor, Body, Event
from aura.schema.ledger import Scope
from aura.schema.operations import NAME_CHARS_MAX, Name, Operation, Reply, Request
from aura.schema.settings import Settings
from aura.schema.times import iso

# Of each kind: memory candidates in a workspace, and taste candidates and requests in a ledger.
CANDIDATES_MAX = 500
INBOX_ITEMS_MAX = 4 * CANDIDATES_MAX
TEXT_CHARS_MAX = 4000
REASON_CHARS_MAX = 2000
SOURCES_MAX = 20
NEAREST_CHARS_MAX = 400
# The batch that holds every memory candidate.
EVERY_CANDIDATE = "all"

Text = Annotated[str, Meta(max_length=TEXT_CHARS_MAX)]
Reason = Annotated[str, Meta(max_length=REASON_CHARS_MAX)]
Signer = Annotated[str, Meta(max_length=NAME_CHARS_MAX)]
Source = Annotated[
    Text | Annotated[list[Text], Meta(max_length=SOURCES_MAX)],
    Meta(description="An event id, a tool call's id, or an exact quotation. Or a list of them."),
]
Action = Literal[
    "accept",
    "reject",
    "defer",
    "edit",
    "retire",
    "confirm",
    "pause",
    "resume",
    "pin",
    "unpin",
    "undo",
]
# By a key, these actions mean its signed memory even while a candidate waits.
OF_SIGNED: tuple[Action, ...] = ("retire", "confirm", "pin", "unpin")


class ReviewSettings(Settings, frozen=True, forbid_unknown_fields=False):
    section = "review"

    signer: Annotated[
        str, Meta(description="The name on your signatures. Empty means your login name.")
    ] = ""


class Citation(Struct, frozen=True, omit_defaults=True, gc=False):
    """A cited event. A quotation is kept as offsets, so that erasing its source erases it too."""

    id: str
    start: int = 0
    end: int = 0


class Signature(Body):
    signer: str = ""
    reason: str = ""


class Evidence(Struct, omit_defaults=True):
    id: str
    # "erased", or "elsewhere" for an event of another workspace, or else what kind of event it is.
    kind: str
    excerpt: str = ""
    time: str | None = None
    actor: Actor | None = None
    tool: str = ""
    command: str = ""  # For a tool's result, what the tool was asked.
    failed: bool = False
    imported: bool = False  # From a log that was handed in, and not followed as a host wrote it.
    exit_code: int | None = None
    quoted: str = ""
    # Why it may not prove what a run's report cites it for. See `aura.schema.runs.Shown`.
    doubt: str | None = None


class Signed(Struct):
    """One review, as history shows it."""

    id: str
    action: str
    signer: str
    reason: str
    time: str


def signed(event: Event, action: str) -> Signed:
    signature = event.body_as(Signature) or Signature()
    return Signed(event.id, action, signature.signer, signature.reason, iso(event.occurred_ms))


def inbox_full(kind: str) -> Refused:
    return Refused(
        "inbox_full",
        f"{CANDIDATES_MAX} {kind} candidates await review, which is the limit. Ask the person to "
        "go through them with `aura open` or `aura review`, then propose again.",
    )


class Related(Struct, omit_defaults=True):
    id: str
    title: str
    text: str
    waits: bool = False  # Among the nearest, it marks a candidate.

    def as_nearest(self) -> str:
        said = self.text[:NEAREST_CHARS_MAX] + "…" * (len(self.text) > NEAREST_CHARS_MAX)
        return f"- Nearest {'candidate' if self.waits else 'signed'} {self.title!r}: {said!r}"


class Awaiting(Struct, kw_only=True, omit_defaults=True):
    """Something in the inbox."""

    kind: str
    id: str
    # Send this back with a review, which is then refused if anything shown here has changed.
    version: str
    title: str
    text: str
    actions: tuple[Action, ...]
    time: str
    proposer: Actor
    scope: Scope = "workspace"
    reason: str = ""
    deferred: bool = False
    # Further fields by name, such as layer or next_step.
    details: dict[str, str] = {}
    evidence: list[Evidence] = []
    # What accepting would replace.
    replaces: Related | None = None
    rivals: list[Related] = []
    # The nearest signed memories and candidates under other keys.
    resembles: list[Related] = []
    # The imported file that it came from, with whose other candidates it can be reviewed.
    batch: str = ""
    # The page, such as `maps?id=...`, that says more.
    route: str = ""
    workspace: str | None = None  # Set in the inbox of all workspaces, except for user taste.

    def is_in(self, batch: str) -> bool:
        batches = EVERY_CANDIDATE, self.batch.casefold()
        return self.kind == "memory" and batch.casefold() in batches


class InboxReply(Reply):
    items: list[Awaiting]
    counts: dict[str, int]
    total: int
    unread: list[str] = []  # In the inbox of all workspaces, why any was left out.

    def for_model(self) -> str:
        lines = [f"{self.total} await a person's signature. None of this is memory yet."]
        for item in self.items:
            lines.append(f"- {item.kind} {item.id} {item.title!r}: {item.text[:300]!r}")
        return "\n".join(lines)


class Inbox(Request[InboxReply]):
    """List what awaits a person's signature, oldest first."""

    operation = Operation("inbox", InboxReply, toolset="core")

    limit: Annotated[int, Meta(ge=1, le=INBOX_ITEMS_MAX)] = 50


class Reviewed(Reply):
    status: str
    # What to name in a later review, such as an undo. After an edit it is the new version.
    id: str
    # Send it with an undo, which is then refused if another review came in between.
    version: str | None = None
    # The signed memory that accepting or editing a candidate took the place of.
    replaced: Related | None = None
    # The nearest signed memories that still hold beside it.
    resembles: list[Related] = []
    count: int = 1  # How many a review of a batch covered.


class Review(Request[Reviewed]):
    """Sign, or turn down, something in the inbox; or edit, pin or retire what is signed.

    `id` may also be a memory's key. `undo` takes back the last review of that id.
    With `members`, `id` only names the batch, and the reply's id undoes all of them.
    """

    operation = Operation("review", Reviewed, caller="person", effect="write")

    id: Name
    action: Action
    version: str | None = None
    signer: Signer = ""
    reason: Reason = ""
    # From here to `replaces`, these are for `edit`. What is left out stays as it was.
    text: Text | None = None
    key: Name | None = None
    next_step: Text | None = None
    example: Text | None = None
    avoid: Text | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    # With a `key` that is in use: the id of the memory that has it, which the person was shown.
    # With `accept` it may be a memory under another key, which is retired in the same step.
    replaces: str | None = None
    # Memory candidates to accept or reject together, and by id the version that was shown of each.
    members: Annotated[list[Name], Meta(max_length=CANDIDATES_MAX)] | None = None
    versions: dict[str, str] = {}

    def check_edit(self) -> None:
        fields = self.__struct_fields__
        changes = fields[fields.index("text") : fields.index("replaces")]
        has_changes = any(getattr(self, name) is not None for name in changes)
        if self.action == "edit" and not has_changes:
            raise Refused("nothing_edited", "`edit` needs the new words. Give them with --text.")
        if self.action != "edit" and has_changes:
            raise Refused("not_an_edit", f"`{self.action}` changes no words. Use `edit` for that.")

    def not_found(self) -> Refused:
        return Refused(
            "not_found",
            f"Nothing that can be reviewed has the id or key {self.id!r} here. See `aura inbox` "
            "and `aura state`, and check --workspace.",
        )
