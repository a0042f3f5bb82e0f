"""Reflection: the person's own agent reads what they said, and proposes what should last."""

from typing import Annotated

from msgspec import Meta

from aura.schema.events import Facts
from aura.schema.hosts import Handover
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.sessions import CONTEXT_MARK, Host

REFLECT_TOOL = "aura_reflect"
# All that a host may use when Aura runs it for a reflection.
REFLECTION_TOOLS = (REFLECT_TOOL, "aura_remember", "aura_search", "aura_show", "aura_state")
# As MCP lists it. Claude Code offers it as /mcp__aura__reflect.
MCP_PROMPT = {"name": "reflect", "description": "Propose memories from past conversations."}


def request_to_reflect(page: str = "") -> str:
    """Word the request for an agent. `page` is the start of a reading that the person agreed to."""
    how = f'with page "{page}", since I have agreed to its size' if page else "with no arguments"
    return (
        f"Reflect on this project's past conversations. Call the tool {REFLECT_TOOL} {how}, "
        f"and do as it says until it says that you are done. {CONTEXT_MARK}"
    )


class Reflected(Facts, frozen=True):
    """An agent has worked through what the person said, up to a sequence number."""

    event_type = "reflection.advanced"

    through: int


class ReflectionPage(Reply):
    text: str
    next: str | None = None  # None once the reflection is done.

    def for_model(self) -> str:
        return self.text


class Reflect(Request[ReflectionPage]):
    """When asked to reflect: read the person's past words by pages, to propose memories.

    Without `page` it says how much there is. Each page names the next, and asking for that
    records that the ones before it are done.
    """

    operation = Operation("reflect", ReflectionPage, effect="write", toolset="core")

    page: Annotated[str, Meta(max_length=60)] = ""


class ReflectionSize(Reply):
    prompts: int
    leads: int
    pages: int
    bytes: int
    has_more: bool  # Whether later words are left for another reflection.
    page: str  # The first one, for `reflect`.
    request: str  # What to tell an agent, once the person has agreed.

    @property
    def kilobytes(self) -> int:
        return -(-self.bytes // 1000)

    def __str__(self) -> str:
        return (
            f"{self.kilobytes:,} KB (prompts: {self.prompts:,}, leads: {self.leads:,}, "
            f"pages: {self.pages:,})"
        )


class MeasureReflection(Request[ReflectionSize]):
    """Say how much a reflection would give an agent to read. `again` starts from the beginning."""

    operation = Operation("reflection", ReflectionSize)

    again: bool = False


class HostStopped(Request[Handover]):
    """Get the line for the person at the end of a turn, if the turn left proposals."""

    operation = Operation("host_stopped", Handover)

    host: Host
    session: Name
    if_connected: bool = False
