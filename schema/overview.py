"""All of a person's projects together: search, the inbox, and what their agents used."""

from typing import Annotated

from msgspec import Meta, Struct

from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.review import Inbox
from aura.schema.search import Search


class SearchAll(Search):
    """Search every workspace, best first. Each hit names its `workspace`."""

    operation = Operation("search_all", Search.operation.reply, caller="person")


class InboxAll(Inbox):
    """List what awaits a signature in every workspace, oldest first. Each item names its own."""

    operation = Operation("inbox_all", Inbox.operation.reply, caller="person")


class Used(Struct):
    """What was used on a day, in a project, by a model, or in all."""

    name: str  # Empty for a model that the log did not name.
    conversations: int = 0  # Those that were active. A subagent counts as its parent.
    failures: int = 0  # Tool calls that failed.
    input: int = 0  # Without the tokens read from the cache or written to it.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    tokens: int = 0  # Those four together.
    # An estimate at list prices. It leaves out `unpriced_tokens`, and is null if that is all.
    cost_usd: float | None = None
    unpriced_tokens: int = 0


class UsageReply(Reply):
    total: Used
    days: list[Used]  # Oldest first.
    projects: list[Used]  # By workspace. These and the models have the most tokens first.
    models: list[Used]
    unread: list[str] = []  # For each workspace that is left out, the reason.


class Usage(Request[UsageReply]):
    """Count conversations, failures, tokens and estimated cost, by day, project and model."""

    operation = Operation("usage", UsageReply, caller="person")

    since: Name | None = None
    until: Name | None = None
    only_here: bool = False  # Leave out the other workspaces.
    # The caller's present offset from UTC, which decides where days begin. Default: the daemon's.
    offset_minutes: Annotated[int, Meta(gt=-1440, lt=1440)] | None = None
