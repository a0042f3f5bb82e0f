"""Operations that list and show events of any type."""

from typing import Annotated, Any

from msgspec import Meta, Struct, json

from aura.schema.events import Actor, Channel
from aura.schema.fences import fenced
from aura.schema.ledger import Mention, Scope
from aura.schema.operations import Name, Operation, Reply, Request

EVENTS_PER_LIST_MAX = 500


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


class Shown(Reply):
    event: Listed
    text: str
    body: dict[str, Any] | None
    cited_by: list[Mention]

    def for_model(self) -> str:
        facts = json.encode(self.event.facts).decode()
        heading = f"{self.event.type} {self.event.id} at {self.event.time} {facts}"
        return f"{heading}\n{'(erased)' if self.event.erased else fenced(self.text)}"


class Show(Request[Shown]):
    """Show one event in full, by its id."""

    operation = Operation("show", Shown, toolset="core")

    id: Name
