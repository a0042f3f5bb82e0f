"""Operations that list and show events of any type."""

from typing import Annotated, Any

from msgspec import Meta, Struct, json

from aura.schema.events import Actor, Channel
from aura.schema.fences import fenced
from aura.schema.ledger import Mention, Scope
from aura.schema.operations import Name, Operation, Reply, Request

EVENTS_PER_LIST_MAX = 500
AROUND_BY_DEFAULT = 4
AROUND_MAX = 25


class Listed(Struct):
    id: str
    seq: int
    type: str
    time: str
    actor: Actor
    channel: Channel
    conversation: str | None
    facts: dict[str, Any]
    excerpt: str
    erased: bool


class Logged(Reply):
    events: list[Listed]
    # Pass this as `before_seq` for the next page.
    next_before_seq: int | None


class Log(Request[Logged]):
    """List events, newest first. `type` is a whole type, or its first part such as `memory`."""

    operation = Operation("log", Logged)

    type: Name | None = None
    actor: Actor | None = None
    session: Name | None = None
    before_seq: Annotated[int, Meta(ge=1, le=2**62)] | None = None
    limit: Annotated[int, Meta(ge=1, le=EVENTS_PER_LIST_MAX)] = 30
    scope: Scope = "workspace"


class Nearby(Struct):
    id: str
    text: str  # One line, which says what kind of entry it is.
    kind: str = ""  # Set if the text begins with words for it, and a colon.
    failed: bool = False

    def __str__(self) -> str:
        return f"[{self.id}] {self.text}"


class Passed(Struct):
    """The later run in which a failure was gone, and the last changes to files before it."""

    run: Nearby
    changes: list[Nearby]
    change_count: int


class Shown(Reply):
    event: Listed
    text: str
    body: dict[str, Any] | None
    cited_by: list[Mention]
    # The rest is only for an entry of a conversation.
    title: str = ""
    command: str = ""  # On a result: what its call ran, read or looked for.
    before: list[Nearby] = []
    after: list[Nearby] = []
    passed: Passed | None = None

    def surroundings(self) -> list[tuple[str, str]]:
        """Return headings, each with its recorded text."""
        conversation = self.event.conversation and f"{self.event.conversation} {self.title}"
        found = {"Conversation": (conversation or "").strip(), "Command": self.command}
        if passed := self.passed:
            changes = f"{passed.change_count} change{'s' * (passed.change_count != 1)}"
            heading = f"It passed later, after {changes} to files"
            found[heading] = "\n".join(map(str, [*passed.changes, passed.run]))
        found["Before"] = "\n".join(map(str, self.before))
        found["After"] = "\n".join(map(str, self.after))
        return [(heading, text) for heading, text in found.items() if text]

    def for_model(self) -> str:
        facts = json.encode(self.event.facts).decode()
        heading = f"{self.event.type} {self.event.id} at {self.event.time} {facts}"
        text = "(erased)" if self.event.erased else fenced(self.text)
        around = (f"{name}:\n{fenced(lines)}" for name, lines in self.surroundings())
        return "\n".join([heading, text, *around])


class Show(Request[Shown]):
    """Show an event in full, the entries around it and, for a failure, what made it pass."""

    operation = Operation("show", Shown, toolset="core")

    id: Name
    around: Annotated[int, Meta(ge=0, le=AROUND_MAX)] = AROUND_BY_DEFAULT
