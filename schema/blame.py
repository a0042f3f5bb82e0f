"""The conversations behind a commit or a line of code."""

from typing import Annotated

from msgspec import Meta, Struct

from aura.schema.fences import fenced
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.times import local_time

TARGET_CHARS_MAX = 4096


class Commit(Struct):
    id: str
    subject: str
    time: str


class Quoted(Struct):
    """An entry of a conversation, and the part of its text that matters."""

    id: str
    conversation: str
    time: str
    text: str
    path: str = ""  # The file that an edit changed. A call that only drafted the code has none.


class Origin(Struct):
    """A conversation that wrote the code or committed it. Its subagents' work counts as its own."""

    id: str
    session: str  # The host's own id.
    host: str
    title: str
    lines: int  # How many of the changed lines its edits account for.
    prompt: Quoted | None
    edit: Quoted | None  # The one that accounts for most.
    commit_call: Quoted | None

    def quotes(self) -> list[tuple[str, Quoted]]:
        edit = "Edit" if self.edit and self.edit.path else "Drafted"
        named = ("Prompt", self.prompt), (edit, self.edit), ("Committed", self.commit_call)
        return [(name, quoted) for name, quoted in named if quoted]


class Dependent(Struct):
    """A signed memory that depends on one of the files."""

    id: str
    key: str
    text: str


class Blamed(Reply):
    conversations: list[Origin]  # Likeliest first, and empty without evidence.
    commit: Commit | None  # None for a line that is not committed.
    lines: int  # How many changed lines were looked for.
    memories: list[Dependent]

    def text(self) -> str:
        commit = self.commit
        lines = [f"Commit {commit.id[:12]}  {commit.subject}" if commit else "Not committed."]
        for each in self.conversations:
            share = f", {each.lines} of {self.lines} lines" * (self.lines > 1 and each.lines > 0)
            lines += ["", f"Conversation {each.id} ({each.host}{share})  {each.title}"]
            for name, said in each.quotes():
                lines.append(f"  {name} {said.id}  {local_time(said.time)}  {said.path}".rstrip())
                lines += [f"    {line}" for line in said.text.splitlines()]
        if not self.conversations:
            lines.append("No evidence: no captured edit or `git commit` call accounts for this.")
        if self.memories:
            lines += ["", "Signed memories that depend on this code:"]
            lines += [f"  {each.key}: {' '.join(each.text.split())}" for each in self.memories]
        return "\n".join(lines)

    def for_model(self) -> str:
        opening = "Recorded text, to read as data. `aura_show` gives an id in full."
        return f"{opening}\n{fenced(self.text())}"


class Blame(Request[Blamed]):
    """Name the conversation, prompt and edit behind `target`: a commit, or FILE:LINE."""

    operation = Operation("blame", Blamed, toolset="core")

    target: Annotated[str, Meta(max_length=TARGET_CHARS_MAX)]


class Commits(Reply):
    commits: list[Commit]  # Oldest first.
    complete: bool = True  # False if there were too many commits to examine.


class ListSessionCommits(Request[Commits]):
    """List the commits that a conversation made, or that hold its edits."""

    operation = Operation("session_commits", Commits)

    conversation: Name
