"""Reads a repository's commits, diffs and branches from Git's machine-readable output."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from aura.daemon.core.git import DIFF_BYTES_MAX, PLAIN_DIFF, read, text
from aura.schema.errors import Refused
from aura.schema.git import (
    CHANGES_LISTED_MAX,
    Branches,
    Change,
    Commit,
    CommitDetails,
    Commits,
    GitDiff,
    Patch,
)

_COMMIT = ("-z", "--no-show-signature", "--encoding=UTF-8", "--decorate=short")
_COMMIT_FIELDS = ("%H", "%P", "%D", "%an", "%at")


def change(letter: str, path: bytes, old_path: bytes = b"") -> Change:
    key = f"{quote(path)} {quote(old_path)}" if letter == "R" else quote(path)
    return Change(key, text(path), letter, text(old_path))


def paths_in(key: str) -> list[bytes]:
    paths = [unquote_to_bytes(part) for part in key.split()]
    for path in paths or [b""]:
        place = Path(os.fsdecode(path))
        if not path or b"\0" in path or place.anchor or ".." in place.parts:
            raise Refused("bad_path", f"{key[:200]!r} is not the key of a change. Reload the list.")
    return paths


def line_counts(fields: Iterator[bytes]) -> dict[str, tuple[int, int]]:
    """Read `--numstat -z`, by quoted path. Binary files are left out."""
    counts = {}
    for field in filter(None, fields):
        added, removed, path = field.split(b"\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        with suppress(ValueError):
            counts[quote(path)] = int(added), int(removed)
    return counts


def set_counts(changes: list[Change], counts: dict[str, tuple[int, int]]) -> None:
    for each in changes:
        each.added, each.removed = counts.get(each.key.partition(" ")[0], (None, None))


def _time_ms(seconds: str) -> int:
    """Git accepts any date, and prints nothing for one that it cannot read."""
    return int(seconds) * 1000 if seconds.isdecimal() and len(seconds) < 12 else 0


def _commits(top: Path, message: str, *arguments: str) -> list[Commit]:
    format = "%x00".join((*_COMMIT_FIELDS, message))
    fields = map(text, read(top, "log", *_COMMIT, f"--format={format}", *arguments).split(b"\0"))
    return [
        Commit(id, parents.split(), refs.split(", ") if refs else [], who, _time_ms(when), said)
        for id, parents, refs, who, when, said in zip(*[fields] * 6, strict=False)
    ]


def log(top: Path, limit: int) -> Commits:
    every = ("--ignore-missing", "--branches", "--remotes", "--tags", "HEAD", "--")
    commits = _commits(top, "%s", "--date-order", f"--max-count={limit + 1}", *every)
    return Commits(commits=commits[:limit], has_more=len(commits) > limit)


def _against_parent(commit: str, *options: str) -> tuple[str, ...]:
    shown = ("--format=", "--no-show-signature", "--root", "-M", "-m", "--first-parent")
    return ("show", *shown, *PLAIN_DIFF, *options, f"{commit}^{{commit}}", "--")


def show(top: Path, commit: str) -> CommitDetails:
    (found,) = _commits(top, "%B", "-1", f"{commit}^{{commit}}", "--")
    fields = iter(read(top, *_against_parent(commit, "-z", "--name-status")).split(b"\0"))
    changes = []
    for status in filter(None, fields):
        old_path = next(fields) if status[:1] in b"RC" else b""
        changes.append(change(chr(status[0]), next(fields), old_path))
    counted = read(top, *_against_parent(commit, "-z", "--numstat"))
    set_counts(listed := changes[:CHANGES_LISTED_MAX], line_counts(iter(counted.split(b"\0"))))
    return CommitDetails(commit=found, changes=listed, total=len(changes))


def origin_of(top: Path, commit: str) -> tuple[Path, int]:
    """Return the working tree whose reflog says that it made a commit, or else `top`, and when."""
    shown = ("log", "-1", "--no-show-signature", "--format=%H %ct", f"{commit}^{{commit}}", "--")
    id, _, seconds = text(read(top, *shown)).strip().partition(" ")
    time_ms = _time_ms(seconds) + 999  # Git drops the fraction of the second.
    for line in read(top, "worktree", "list", "--porcelain").splitlines():
        if line.startswith(b"worktree "):
            tree = Path(os.fsdecode(line.removeprefix(b"worktree ")))
            with suppress(Refused, OSError):
                if id in text(read(tree, "log", "-g", "--format=%H", "--grep-reflog=^commit")):
                    return tree.resolve(), time_ms
    return top, time_ms


def diff(top: Path, request: GitDiff) -> Patch:
    paths = list(map(os.fsdecode, paths_in(request.key)))
    if request.commit:
        arguments = _against_parent(request.commit, "--patch")
    elif request.area == "untracked":
        if (top / paths[0]).is_dir():  # A repository inside this one, or a link to a folder.
            return Patch(text="", is_cut=False)
        arguments, paths = ("diff", *PLAIN_DIFF, "--no-index", "--", "/dev/null"), [f"./{paths[0]}"]
    else:
        against = {"staged": ["--cached"], "conflicted": ["--ours"]}.get(request.area, [])
        arguments = ("diff", *PLAIN_DIFF, "-M", *against, "--")
    output = read(top, *arguments, *paths, cut_at=DIFF_BYTES_MAX)
    return Patch(text=text(output[:DIFF_BYTES_MAX]), is_cut=len(output) > DIFF_BYTES_MAX)


def branches(top: Path) -> Branches:
    options = ("--sort=-committerdate", "--format=%(refname)", "refs/heads", "refs/remotes")
    refs = [
        ref.split("/", 2) for ref in text(read(top, "for-each-ref", *options)).split("\n") if ref
    ]
    local = [name for _, kind, name in refs if kind == "heads"]
    taken = {*local, "HEAD"}
    remote = [n for _, kind, n in refs if kind == "remotes" and n.partition("/")[2] not in taken]
    return Branches(local=local, remote=remote)
