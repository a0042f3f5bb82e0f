"""Lists the working tree's changes with their line counts, scanning the tree only once."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import get_args

from aura.daemon.core import git
from aura.daemon.core.links import git_folder
from aura.daemon.features.workbench import git_history
from aura.schema.git import CHANGES_LISTED_MAX, Area, Change, GitState, Unfinished

# Git tries every named path against every file, so past this a second scan is cheaper.
PATHS_NAMED_MAX = 40
COUNTED_FILE_BYTES_MAX = 1 << 20
COUNTED_BYTES_MAX = 16 << 20

# For a few paths, the threads that scan the tree would only match the names a second time.
_OF_NAMED = ("-c", "core.preloadIndex=false", "diff-files")

# What each command leaves in the Git folder while it waits. A rebase may be amid a merge.
_MARKERS: dict[str, Unfinished] = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}

_Found = dict[Area, list[tuple[str, bytes, bytes]]]  # A letter, a path and an old path.


def _parse(output: bytes) -> tuple[dict[str, str], _Found]:
    headers: dict[str, str] = {}
    found: _Found = {area: [] for area in get_args(Area)}
    fields = iter(output.split(b"\0"))
    for field in fields:
        match field[:1]:
            case b"#":
                name, _, value = git.text(field[2:]).partition(" ")
                headers[name] = value
            case b"?":
                found["untracked"].append(("?", field[2:], b""))
            case b"u":
                found["conflicted"].append(("U", field.split(b" ", 10)[10], b""))
            case b"1" | b"2" as kind:
                path = field.split(b" ", 8 if kind == b"1" else 9)[-1]
                old_path = next(fields) if kind == b"2" else b""
                areas: tuple[Area, ...] = ("staged", "unstaged")
                for area, letter in zip(areas, field[2:4].decode(), strict=True):
                    if letter != ".":
                        found[area].append((letter, path, old_path if letter in "RC" else b""))
    return headers, found


def _counts(top: Path, command: tuple[str, ...], *paths: str) -> dict[str, tuple[int, int]]:
    output = git.read(top, *command, *git.PLAIN_DIFF, "-M", "--numstat", "-z", "--", *paths)
    return git_history.line_counts(iter(output.split(b"\0")))


def _count_untracked(top: Path, changes: list[Change]) -> None:
    budget = COUNTED_BYTES_MAX
    for each in changes:
        path = top / os.fsdecode(git_history.paths_in(each.key)[0])
        with suppress(OSError):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and found.st_size <= min(budget, COUNTED_FILE_BYTES_MAX):
                data = path.read_bytes()
                budget -= len(data)
                if b"\0" not in data[:8000]:  # Git's own test for a binary file.
                    unended = bool(data) and not data.endswith(b"\n")
                    each.added, each.removed = data.count(b"\n") + unended, 0


def unfinished(top: Path) -> Unfinished | None:
    _, folder = git_folder(top) or (top, top)
    return next((name for marker, name in _MARKERS.items() if (folder / marker).exists()), None)


def staged_version(top: Path) -> str:
    """Return a digest of what a commit would take, which is empty if that is nothing."""
    staged = git.read(top, "diff", "--cached", "--raw", "--no-abbrev", "--no-renames", "-z")
    return blake2b(staged, digest_size=8).hexdigest() if staged else ""


def status(top: Path) -> GitState:
    with ThreadPoolExecutor(1) as beside:
        version = beside.submit(staged_version, top)
        staged = beside.submit(_counts, top, ("diff", "--cached"))
        options = ("--porcelain=v2", "-z", "--branch", "--untracked-files=all")
        headers, found = _parse(git.read(top, "status", *options))
        changes = {
            area: [git_history.change(*each) for each in listed[:CHANGES_LISTED_MAX]]
            for area, listed in found.items()
        }
        if paths := [os.fsdecode(p) for _, *both in found["unstaged"] for p in both if p]:
            named = paths if len(paths) <= PATHS_NAMED_MAX else []
            unstaged = beside.submit(_counts, top, _OF_NAMED if named else ("diff",), *named)
        _count_untracked(top, changes["untracked"])
        git_history.set_counts(changes["staged"], staged.result())
        git_history.set_counts(changes["unstaged"], unstaged.result() if paths else {})
    ahead, behind = (abs(int(number)) for number in headers.get("branch.ab", "0 0").split())
    branch = headers.get("branch.head", "")
    return GitState(
        top=str(top),
        branch="" if branch == "(detached)" else branch,
        upstream=headers.get("branch.upstream", ""),
        ahead=ahead,
        behind=behind,
        changes=changes,
        totals={area: len(listed) for area, listed in found.items()},
        unfinished=unfinished(top),
        staged_version=version.result(),
    )
