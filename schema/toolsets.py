"""Which of the agents' toolsets are switched on, and where."""

from msgspec import Struct

from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.outbox import Conversation

CORE = "core"


class Toolset(Struct):
    name: str
    enabled: bool  # In this workspace, or in the conversation that was asked about.
    everywhere: bool
    conversations: list[str]  # Those of this workspace in which it was switched on.
    tools: list[str]


class Toolsets(Reply):
    toolsets: list[Toolset]


class ListToolsets(Request[Toolsets]):
    """List the toolsets, and whether agents may use them here."""

    operation = Operation("toolsets", Toolsets)

    conversation: Conversation | None = None


class SwitchToolset(Request[Toolsets]):
    """Switch a toolset on or off: in this workspace, in one conversation, or everywhere."""

    operation = Operation("toolset_switch", Toolsets, caller="person", effect="write")

    name: Name
    enabled: bool
    everywhere: bool = False
    conversation: Conversation | None = None
