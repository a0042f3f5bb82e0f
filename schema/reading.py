"""Reading past conversations, and handing one over to the next agent."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from aura.schema.fences import fenced
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.package import Markdown
from aura.schema.sessions import Host

HANDOFF_BYTES_DEFAULT = 8000
HANDOFF_BYTES_MIN = 1500
HANDOFF_BYTES_MAX = 200_000
SESSIONS_BY_DEFAULT = 20
SESSIONS_PER_LIST_MAX = 1000


class HandedOff(Markdown):
    conversation: str
    items: list[str]  # The events that it quotes or names.


class Handoff(Request[HandedOff]):
    """Get what you need to continue a conversation: by id, by host, or else the latest.

    `conversation` is Aura's id, the host's own id, or the name of a host. `session` is the caller's
    own conversation, which is never the default. `budget` is in bytes.
    """

    operation = Operation("handoff", HandedOff, toolset="core")

    conversation: Name | None = None
    budget: Annotated[int, Meta(ge=HANDOFF_BYTES_MIN, le=HANDOFF_BYTES_MAX)] = HANDOFF_BYTES_DEFAULT
    session: Name | None = None


class ListedSession(Struct):
    id: str
    session: str  # The host's own id.
    host: str  # Empty if it has only notes from `aura record`.
    title: str
    branch: str
    first: str
    last: str
    calls: int
    failures: int
    workspace: str

    def details(self) -> str:
        calls = f"{self.calls} call{'s' * (self.calls != 1)}" if self.host else "only notes"
        failed = f"{self.failures} failed" * bool(self.failures)
        return ", ".join(filter(None, (self.host, " ".join(self.branch.split()), calls, failed)))


class SessionList(Reply):
    sessions: list[ListedSession]
    next_offset: int | None

    def for_model(self) -> str:
        lines = [f"{s.id} {s.last[:16]}Z {s.title} ({s.details()})" for s in self.sessions]
        more = f"\nFor more, give offset {self.next_offset}." * bool(self.next_offset)
        return fenced("\n".join(lines)) + more if lines else "No conversation matches."


class ListSessions(Request[SessionList]):
    """List past conversations.

    The latest come first. `file` is one that they changed.
    `title` takes words that must all be in it. `since` and `until` take a date or an age such as
    3d. `all` lists every workspace's, and is only for a person.
    """

    operation = Operation("session_list", SessionList, toolset="core")
    hidden_from_tools: ClassVar[tuple[str, ...]] = ("all", "limit")

    since: Name | None = None
    until: Name | None = None
    host: Host | None = None
    branch: Name | None = None
    title: Name | None = None
    file: Annotated[str, Meta(max_length=4096)] | None = None
    limit: Annotated[int, Meta(ge=1, le=SESSIONS_PER_LIST_MAX)] = SESSIONS_BY_DEFAULT
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    all: bool = False


class Digest(Markdown):
    conversation: str
    page: int
    pages: int


class ShowSession(Request[Digest]):
    """Read a digest of a conversation, in pages."""

    operation = Operation("session_show", Digest, toolset="core")

    conversation: Name
    page: Annotated[int, Meta(ge=1, le=2**31)] = 1
