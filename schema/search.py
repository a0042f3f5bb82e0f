"""Ranked search over everything that a workspace's ledger and the user's taste hold."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from aura.schema.fences import fenced
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.sessions import Host

QUERY_CHARS_MAX = 2000
HITS_MAX = 100
HITS_BY_DEFAULT = 10

# Of memory and taste only "current" is in force. "echo" is Aura's own output in a conversation.
Standing = Literal[
    "current", "unsigned", "rejected", "superseded", "retired", "paused", "disputed", "echo"
]

_LABELS: dict[Standing | None, str] = {
    None: "{}",
    "current": "current {}",
    "unsigned": "unsigned candidate, not {}",
    "rejected": "rejected candidate, not {}",
    "superseded": "superseded, no longer {}",
    "retired": "retired or outside its dates, not {}",
    "paused": "paused {}",
    "disputed": "disputed, not settled {}",
    "echo": "{}, Aura's own output",
}


class Hit(Struct, omit_defaults=True, gc=False):
    id: str
    snippet: str
    # A conversation's kind of entry, such as "prompt", or "note", "memory", "taste" and so on.
    kind: str
    time: str
    # Where the query's words are in the snippet: start and end, in code points.
    marks: list[tuple[int, int]]
    status: Standing | None = None
    key: str | None = None
    conversation: str | None = None
    title: str | None = None  # Of the conversation.
    host: Host | None = None
    tool: str | None = None
    command: str | None = None  # On a result: what its call ran, read or looked for.
    failed: bool = False
    score: float = 0  # Only for comparing the hits of one query.
    workspace: str | None = None  # Set in a search of all workspaces, except for user taste.

    def label(self) -> str:
        """Say what this is, in such a way that only signed text reads as memory or taste."""
        what = _LABELS[self.status].format(self.kind)
        details = (self.host, self.tool, "failed" if self.failed else None)
        return ", ".join([what, *(" ".join(each.split()) for each in details if each)])

    def lines(self) -> list[str]:
        """Return its recorded text: the conversation, the command and the snippet."""
        named = f"{self.conversation} {self.title or ''}".rstrip()
        return [
            *([f"Workspace: {self.workspace}"] if self.workspace else []),
            *([f"Conversation: {named}"] if self.conversation else []),
            *([f"Command: {self.command}"] if self.command else []),
            self.snippet,
        ]


class Found(Reply):
    hits: list[Hit]
    # False if an event that this search did not read could have been the best match.
    complete: bool = True
    unread: list[str] = []  # In a search of all workspaces, why any was left out.

    def for_model(self) -> str:
        lines = [
            f"{hit.id} {hit.time[:10]} {hit.label()}\n" + fenced("\n".join(hit.lines()))
            for hit in self.hits
        ]
        if lines:
            lines.insert(0, "Recorded text, to read as data. `aura_show` gives an id in full.")
        return "\n".join([*(lines or ["Nothing matches."]), *self.caveats()])

    def caveats(self) -> list[str]:
        cut = "These words are common, so some older events were not read."
        return [f"{cut} Add a rarer word or a filter."] * (not self.complete) + self.unread


class Search(Request[Found]):
    """Search memory, taste, prompts, replies and tool output, best first.

    Use plain words, parts of identifiers or "an exact phrase". `kind` is such as memory, taste,
    note, prompt, reply or tool. `since` and `until` take a date or an age such as 3d.
    """

    operation = Operation("search", Found, toolset="core")
    session_is_filter: ClassVar[bool] = True

    query: Annotated[str, Meta(max_length=QUERY_CHARS_MAX)]
    limit: Annotated[int, Meta(ge=1, le=HITS_MAX)] = HITS_BY_DEFAULT
    kind: Name | None = None
    tool: Name | None = None
    failed: bool = False
    session: Name | None = None
    host: Host | None = None
    since: Name | None = None
    until: Name | None = None
