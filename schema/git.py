"""The workbench's view of a Git repository, and the commands that it runs there."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.operations import Operation, Reply, Request
from aura.schema.terminals import Chunk, Offset
from aura.schema.workbench import CommitId

CHANGES_LISTED_MAX = 1000
COMMITS_PER_PAGE = 120
COMMITS_LISTED_MAX = 3000

Area = Literal["conflicted", "staged", "unstaged", "untracked"]
Unfinished = Literal["merge", "rebase", "cherry-pick", "revert", "am"]
Key = Annotated[str, Meta(min_length=1, max_length=25_000)]


class Change(Struct, gc=False):
    # The path's bytes, percent-encoded, since a name need not be text. A rename has both its
    # paths, with a space between.
    key: str
    path: str
    letter: str  # As `git status --short` has it.
    old_path: str = ""
    added: int | None = None  # None for a binary file, or one that was not counted.
    removed: int | None = None


class GitState(Reply):
    top: str
    branch: str  # Empty when HEAD is detached.
    upstream: str
    ahead: int
    behind: int
    changes: dict[Area, list[Change]]
    totals: dict[Area, int]
    unfinished: Unfinished | None  # The command that waits to be continued or aborted.
    staged_version: str


class GitStatus(Request[GitState]):
    """List the staged, unstaged and untracked changes, with their line counts."""

    operation = Operation("git_status", GitState, caller="person")


class Branches(Reply):
    local: list[str]
    remote: list[str]  # Only those that no local branch is named after.


class GitBranches(Request[Branches]):
    """List the branches, the most recently changed first."""

    operation = Operation("git_branches", Branches, caller="person")


class Patch(Reply):
    text: str
    is_cut: bool


class GitDiff(Request[Patch]):
    """Get the diff of one change, by its `key`, in an area or in a commit."""

    operation = Operation("git_diff", Patch, caller="person")

    key: Key
    area: Area = "unstaged"
    commit: CommitId | None = None


class Commit(Struct):
    id: str
    parents: list[str]
    refs: list[str]
    author: str
    time_ms: int
    message: str


class Commits(Reply):
    commits: list[Commit]
    has_more: bool


class GitLog(Request[Commits]):
    """List the latest commits of every branch, each before its parents."""

    operation = Operation("git_log", Commits, caller="person")

    limit: Annotated[int, Meta(ge=1, le=COMMITS_LISTED_MAX)] = COMMITS_PER_PAGE


class CommitDetails(Reply):
    commit: Commit
    changes: list[Change]
    total: int


class GitShow(Request[CommitDetails]):
    """Get a commit, and what it changed from its first parent."""

    operation = Operation("git_show", CommitDetails, caller="person")

    commit: CommitId


class GitJob(Reply):
    command: str = ""  # Empty if none has run here.
    chunk: Chunk | None = None


class GitRun(Request[GitJob]):
    """Start a Git command. Without `keys`, stage and unstage take every change."""

    operation = Operation("git_run", GitJob, caller="person", effect="erase", uses_network=True)

    action: Literal[
        "stage",
        "unstage",
        "commit",
        "push",
        "pull",
        "switch",
        "create",
        "continue",
        "abort",
        "cancel",
    ]
    keys: Annotated[list[Key], Meta(max_length=CHANGES_LISTED_MAX)] = []
    message: Annotated[str, Meta(max_length=100_000)] = ""
    branch: Annotated[str, Meta(max_length=1000)] = ""
    join_by: Literal["merge", "rebase"] | None = None  # For a pull, when both sides have commits.
    # What the caller saw in `git_status`. The command is refused if that is no longer so.
    on_branch: Annotated[str, Meta(max_length=1000)] | None = None
    staged_version: Annotated[str, Meta(max_length=64)] | None = None


class GitOutput(Request[GitJob]):
    """Get the latest Git command's output from an offset, and wait a while for some."""

    operation = Operation("git_output", GitJob, caller="person")

    offset: Offset = 0
