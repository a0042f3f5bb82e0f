"""What memory needs to know from Git: the branch, and which files a commit changed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from aura.daemon.ledger.redact import mask
from aura.daemon.workbench import git
from aura.daemon.workflows.links import git_folder
from aura.schema.errors import Refused
from aura.schema.fences import visible

GIT_SECONDS_MAX = 10
DIFF_CHARS_MAX = 20_000

_IN_A_REFTABLE = "refs/heads/.invalid"  # Which only Git can read.


def branch_of(folder: Path) -> str:
    """Return the checked-out branch, a name for a detached worktree, or else nothing."""
    if not (found := git_folder(folder.resolve())):
        return ""
    _, own = found
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "HEAD"):
        if (own / name).is_file():
            head = (own / name).read_text(encoding="utf-8", errors="replace").strip()
            if head.endswith(_IN_A_REFTABLE):
                head = _git(folder, "symbolic-ref", "--quiet", "HEAD") or ""
            if "refs/heads/" in head:
                return mask(head.partition("refs/heads/")[2].strip())
    return f"worktree {own.name}" if (own / "commondir").is_file() else ""


def top_of(folder: Path) -> Path:
    found = git_folder(folder.resolve())
    return found[0] if found else folder.resolve()


def relative_paths(folder: Path, paths: Sequence[str]) -> tuple[str, ...]:
    """Return existing paths as Git names them: from the top of the tree, with forward slashes."""
    top, found = top_of(folder), []
    for path in paths:
        places = (
            []
            if "\n" in path or visible(path) != path
            else [(base / path).resolve() for base in (folder, top)]
        )
        place = next((p for p in places if p.is_relative_to(top) and os.path.lexists(p)), None)
        if place is None or place == top:
            raise Refused(
                "bad_file",
                f"{path[:200]!r} is not a file or folder inside {top}. Name only paths that exist.",
            )
        found.append(place.relative_to(top).as_posix())
    return tuple(dict.fromkeys(found))


def _git(folder: Path, *arguments: str, given: str = "", cut_at: int | None = None) -> str | None:
    """Return Git's output, or None if it failed or is not installed."""
    try:
        output = git.read(
            top_of(folder),
            *arguments,
            given=given.encode(),
            cut_at=cut_at,
            seconds=GIT_SECONDS_MAX,
            may_fetch=False,
        )
    except (Refused, OSError):
        return None
    return git.text(output)


def head_commit(folder: Path) -> str | None:
    commit = git_folder(folder.resolve()) and _git(folder, "rev-parse", "--verify", "-q", "HEAD")
    return commit.strip() if commit else None


def object_ids(folder: Path, wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return the id of what each (commit, path) names, or "" where there is nothing."""
    names = "".join(f"{commit}:{path}\n" for commit, path in wanted)
    output = _git(folder, "cat-file", "--batch-check=%(objectname)", given=names)
    if output is None:
        raise Refused("git_failed", f"Git could not read the repository at {top_of(folder)}.")
    ids = ["" if line.endswith(" missing") else line for line in output.split("\n")]
    return dict(zip(wanted, ids, strict=False))


def changed_since(folder: Path, since: str, commit: str, paths: Sequence[str]) -> bool:
    """Tell whether `commit` has changes of its own, as an older or a parallel one may not."""
    options = ("--name-only", "--no-ext-diff", "--end-of-options")
    return _git(folder, "diff", *options, f"{since}...{commit}", "--", *paths) != ""


def diff(folder: Path, since: str | None, commit: str, paths: Sequence[str]) -> str:
    options = (*git.PLAIN_DIFF, "--end-of-options")
    arguments = ("diff", *options, since) if since else ("show", "--format=", *options)
    text = mask(_git(folder, *arguments, commit, "--", *paths, cut_at=git.DIFF_BYTES_MAX) or "")
    text = re.sub(r"^diff --git .*\n(?:index .*\n)?", "", text, flags=re.MULTILINE)
    return text if len(text) <= DIFF_CHARS_MAX else text[:DIFF_CHARS_MAX] + "\n…"
