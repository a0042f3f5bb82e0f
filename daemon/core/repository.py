"""What memory needs to know from Git: the branch, and what files held in a commit."""

import io
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from aura.daemon.core import git
from aura.daemon.core.links import git_folder
from aura.daemon.ledger.redact import mask
from aura.schema.errors import Refused
from aura.schema.fences import visible

GIT_SECONDS_MAX = 10
BRANCH_FILES_SECONDS_MAX = 1  # A conversation waits for these, and can do without them.
BLOBS_BYTES_MAX = 32 << 20

_IN_A_REFTABLE = "refs/heads/.invalid"  # Only Git itself can read this kind of HEAD.


def branch_of(folder: Path) -> str:
    """Return the checked-out branch, a name for a detached worktree, or else nothing."""
    if not (found := git_folder(folder.resolve())):
        return ""
    _, own = found
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "HEAD"):
        if (own / name).is_file():
            head = (own / name).read_text(encoding="utf-8", errors="replace").strip()
            if head.endswith(_IN_A_REFTABLE):
                head = _git(folder, "symbolic-ref", "--quiet", "HEAD")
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


def _output(
    folder: Path,
    *arguments: str,
    given: str = "",
    cut_at: int | None = None,
    seconds: int = GIT_SECONDS_MAX,
) -> bytes | None:
    """Return Git's output, or None if it failed or is not installed."""
    try:
        return git.read(
            top_of(folder),
            *arguments,
            given=given.encode(),
            cut_at=cut_at,
            seconds=seconds,
            may_fetch=False,
        )
    except (Refused, OSError):
        return None


def _git(folder: Path, *arguments: str, given: str = "", cut_at: int | None = None) -> str:
    return git.text(_output(folder, *arguments, given=given, cut_at=cut_at) or b"")


def head_commit(folder: Path) -> str | None:
    commit = git_folder(folder.resolve()) and _git(folder, "rev-parse", "--verify", "-q", "HEAD")
    return commit.strip() if commit else None


def branch_files(folder: Path) -> list[str]:
    """Return the files with changes that are not committed, or not yet on the main branch."""
    if not git_folder(folder.resolve()):
        return []
    names = (*git.PLAIN_DIFF, "--name-only", "--no-renames", "-z")
    commits = ("-50", "--format=", "--no-show-signature", "--ignore-missing", "HEAD", "--not")
    commands = (
        ("diff-index", *names, "--ignore-submodules", "HEAD", "--"),
        ("log", *names, *commits, "main", "master", "origin/HEAD", "--"),
    )
    outputs = (_output(folder, *each, seconds=BRANCH_FILES_SECONDS_MAX) for each in commands)
    return [path for output in outputs for path in git.text(output or b"").split("\0") if path]


def lacks(folder: Path, commit: str) -> bool:
    """Tell whether Git knows a commit that is not in the history of what is checked out."""
    return bool(_git(folder, "rev-list", "-1", "--end-of-options", f"HEAD..{commit}"))


def commits_of(folder: Path, path: str, most: int) -> list[str]:
    return _git(folder, "rev-list", f"-{most}", "HEAD", "--", path).split()


def reflog(folder: Path, branch: str) -> list[str]:
    options = ("--walk-reflogs", "--date=raw", "--format=%gd%x09%gs", "--no-show-signature")
    return _git(folder, "log", *options, f"refs/heads/{branch}", "--").splitlines()[::-1]


def _objects(top: Path, names: Sequence[str]) -> list[list[str]]:
    """Return the id, type and size of each object, or fewer words where there is none."""
    given = "".join(f"{name}\n" for name in names)
    lines = _git(top, "cat-file", "--batch-check", given=given).split("\n")[:-1] if names else []
    return [["missing"] if line.endswith(" missing") else line.split() for line in lines]


def _blobs(top: Path, ids: set[str], digest: Callable[[Iterable[bytes]], str]) -> dict[str, str]:
    batches: list[list[str]] = []
    found, room = {}, 0
    for id, _, size in (each for each in _objects(top, list(ids)) if each[1:]):
        if (room := room - int(size) - 100) < 0:
            batches.append([])
            room = BLOBS_BYTES_MAX - int(size)
        batches[-1].append(id)
    for batch in batches:
        output = io.BytesIO(_output(top, "cat-file", "--batch", given="\n".join(batch)) or b"")
        while len(head := output.readline().split()) == 3:
            found[head[0].decode()] = digest([output.read(int(head[2]))])
            output.readline()
    return found


def committed(
    top: Path, wanted: Sequence[tuple[str, str]], digest: Callable[[Iterable[bytes]], str]
) -> dict[tuple[str, str], dict[str, str]]:
    """Hash the files at each (commit, path), keyed by their names within that path.

    A path that is itself a file has the name "". Submodules are followed. Anything that Git does
    not have, or will not read, is left out.
    """
    blobs: dict[tuple[str, str], dict[str, str]] = {}
    found: dict[tuple[str, str], dict[str, str]] = {}
    objects = _objects(top, [f"{commit}:{path}" for commit, path in wanted])
    for (commit, path), (id, *rest) in zip(wanted, objects, strict=False):
        if rest[:1] == ["blob"]:
            blobs[commit, path] = {"": id}
            continue
        owner = top_of(top / path)
        start = owner.relative_to(top).as_posix() if top in owner.parents else path
        listing = _git(top, "ls-tree", "-rz", commit, "--", *filter(None, [start]))
        for mode, id, name in re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", listing):
            within = name.removeprefix(path).removeprefix("/")
            if mode != "160000":
                if f"{name}/".startswith(f"{path}/") or not path:
                    blobs.setdefault((commit, path), {})[within] = id
            elif top_of(top / name) != top:
                inner = "" if start == path else path.removeprefix(name).removeprefix("/")
                way = f"{within}/" if within and start == path else ""
                for files in committed(top / name, [(id, inner)], digest).values():
                    found.setdefault((commit, path), {}).update({way + n: files[n] for n in files})
    digests = _blobs(top, {id for files in blobs.values() for id in files.values()}, digest)
    for key, files in blobs.items():
        found.setdefault(key, {}).update({name: digests.get(id, id) for name, id in files.items()})
    return found


def diff(folder: Path, commit: str, path: str) -> str:
    """Show how a path on the disk differs from a commit's."""
    options = (*git.PLAIN_DIFF, "--ignore-cr-at-eol", "--end-of-options")
    text = mask(_git(folder, "diff", *options, commit, "--", path, cut_at=git.DIFF_BYTES_MAX))
    return re.sub(r"^diff --git .*\n(?:index .*\n)?", "", text, flags=re.MULTILINE)
