"""Reading past conversations, and handing one over to the next agent."""

from typing import Annotated

from msgspec import Meta

from aura.schema.operations import Name, Operation, Request
from aura.schema.package import Markdown

HANDOFF_BYTES_DEFAULT = 8000
HANDOFF_BYTES_MIN = 1500
HANDOFF_BYTES_MAX = 200_000


class HandedOff(Markdown):
    conversation: str
    items: list[str]  # The events that it quotes or names.


class Handoff(Request[HandedOff]):
    """Get what you need to continue a conversation, by default the latest other one.

    `conversation` is Aura's id, the host's own id, or the name of a host. `session` is the caller's
    own conversation, which is never the default. `budget` is in bytes.
    """

    operation = Operation("handoff", HandedOff, toolset="core")

    conversation: Annotated[Name, Meta(description="An id or a host.")] | None = None
    budget: Annotated[int, Meta(ge=HANDOFF_BYTES_MIN, le=HANDOFF_BYTES_MAX)] = HANDOFF_BYTES_DEFAULT
    session: Name | None = None
