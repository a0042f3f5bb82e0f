"""What the disk says about a folder: which repository holds it, and how to recognise that again.

Everything here is read from files. Nothing is written, and Git is never run.
"""

import os
import re
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

GIT_FILE_BYTES_MAX = 4 << 20
SAME_TIME_NS = 10_000  # A time that came as a float has lost its last digits.
# Every project has branches with such names, so they say nothing about where a log was written.
USUAL_BRANCHES = ("", "HEAD", "main", "master", "trunk", "dev", "develop", "staging", "release")

_ORIGIN = re.compile(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', re.MULTILINE)
_WORKTREE = re.compile(r'^\s*worktree\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)
_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _STATX_BTIME_OFFSET = -100, 0x800, 256, 80


class Node(Struct, frozen=True):
    """One folder on disk. Inodes are reused, but not together with their time of creation."""

    inode: str  # It may be too large for a JSON number.
    born_ns: int  # 0 if the file system does not keep it.

    def is_like(self, other: "Node") -> bool:
        """Go by the time where both have one, since a new mount may renumber the inodes."""
        if self.born_ns and other.born_ns:
            return self.born_ns == other.born_ns
        return self.inode == other.inode


class Mark(Struct, frozen=True, omit_defaults=True):
    """How a workspace is recognised. No part of it travels with a clone, except `origin`."""

    folder: Node | None = None
    git: Node | None = None
    # When Git wrote the repository's `description`. A move to another disk keeps this time.
    made_ns: int = 0
    origin: str = ""  # A hash of the remote's address. It is only ever a hint.
    # Set for a folder that moved before its time of creation was noted: a time when it existed.
    older_than_ns: int = 0

    def is_same(self, other: "Mark") -> bool:
        """Tell whether both are surely the very same folder or repository, wherever it is."""
        if self.older_than_ns and self.folder and other.folder:
            was_there = 0 < other.folder.born_ns <= self.older_than_ns
            return was_there and self.folder.inode == other.folder.inode
        if self.git and other.git:
            return self.git == other.git and bool(self.git.born_ns or self.is_copy(other))
        return bool(self.folder and self.folder.born_ns and self.folder == other.folder)

    def is_copy(self, other: "Mark") -> bool:
        """Tell whether one repository is the other, or was copied from it with its times."""
        return bool(self.made_ns) and self.made_ns == other.made_ns

    def fingerprints(self) -> list[str]:
        """Return short names for the repository and for its folder. The first is the surer."""
        parts = [(self.git, self.made_ns)] if self.git else []
        texts = [repr(part).encode() for part in (*parts, self.folder)]
        return [blake2b(text, digest_size=6).hexdigest() for text in texts]

    def may_stay(self, other: "Mark") -> bool:
        """Tell whether `other`, found where this was, shows no sign of being something else."""
        if self.git and other.git:
            has_times = self.made_ns or other.made_ns
            return self.is_copy(other) if has_times else self.git.is_like(other.git)
        if self.older_than_ns or not (self.folder and other.folder):
            return True
        if self.folder.is_like(other.folder):
            return True
        return not (other.git or (self.folder.born_ns and other.folder.born_ns))


class Place(NamedTuple):
    root: Path  # The main folder, or the Git folder where nothing leads from it to a main one.
    mark: Mark
    git: Path | None = None  # The Git folder that all worktrees share.


@cache
def _statx() -> Callable[[Path], int]:
    """Python's `stat` does not report the time of creation on Linux, but the C library does."""
    import ctypes

    statx = getattr(ctypes.CDLL(None), "statx", None)

    def born_ns(path: Path) -> int:
        found = ctypes.create_string_buffer(_STATX_BYTES)
        if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found):
            return 0
        seconds, nanoseconds = struct.unpack_from("qI", found, _STATX_BTIME_OFFSET)
        is_known = struct.unpack_from("I", found)[0] & _STATX_BTIME
        return int(seconds * 10**9 + nanoseconds) if is_known else 0

    return born_ns


def _reported_birth_ns(path: Path, status: os.stat_result) -> int:
    if sys.platform == "linux":
        born_ns = _statx()(path)
    else:
        created = status.st_ctime if sys.platform == "win32" else 0
        born_ns = int(getattr(status, "st_birthtime", created) * 1e6) * 1000
    return born_ns


def _keeps_births(path: Path, status: os.stat_result, born_ns: int) -> bool:
    """Some file systems give the last change as the time of creation.

    One that keeps the true time shows it here or above, in a folder that changed later.
    """
    # On Windows, `st_ctime` is the time of creation itself.
    changes = (status.st_mtime_ns, status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns)
    if born_ns and all(abs(each - born_ns) > SAME_TIME_NS for each in changes):
        return True
    with suppress(OSError):
        above = path.parent.stat()
        if born_ns and path.parent != path and above.st_dev == status.st_dev:
            return _keeps_births(path.parent, above, _reported_birth_ns(path.parent, above))
    return False


def node_of(folder: Path) -> Node | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    born_ns = _reported_birth_ns(folder, status)
    return Node(str(status.st_ino), born_ns if _keeps_births(folder, status, born_ns) else 0)


def was_copied_up(before: Mark, now: Place) -> bool:
    """Tell whether a plain folder came with a container's image, and has since been written to.

    An overlay mount then gives it a new time of creation. Only there is a folder older than its
    mount, which tells this from a new folder that got a deleted one's inode.
    """
    old, new = before.folder, now.mark.folder
    if before.git or not (old and new and old.inode == new.inode):
        return False
    mount = next(filter(os.path.ismount, now.root.parents), None)
    return bool(mount and 0 < old.born_ns < _reported_birth_ns(mount, mount.stat()))


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises without permission.


def _text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            size = min(os.fstat(stream.fileno()).st_size, GIT_FILE_BYTES_MAX)
            return os.fsdecode(stream.read(size)).replace("\0", "").strip()
    except (OSError, ValueError):
        return ""


def _shared_git(top: Path) -> tuple[Path, bool] | None:
    """Return the Git folder behind a folder's `.git`, and whether it is a linked worktree."""
    git = top / ".git"
    if not exists(git):
        return None
    if git.is_file():
        git = top / _text(git).removeprefix("gitdir:").strip()
    common = _text(git / "commondir")
    git = (git / common).resolve()
    return (git, bool(common)) if exists(git) else None


def place_of_git(git: Path, main: Path | None = None) -> Place:
    config, made_ns = _text(git / "config"), 0
    if main is None:
        # A submodule names its folder. An ordinary or a `.bare` repository lies in it.
        named = _WORKTREE.search(config)
        main = (git / named[1]).resolve() if named else git.parent
        main = main if _shared_git(main) == (git, False) else git
    with suppress(OSError):
        made_ns = (git / "description").stat().st_mtime_ns
    url = _ORIGIN.search(config)
    origin = blake2b(os.fsencode(url[1]), digest_size=8).hexdigest() if url else ""
    return Place(main, Mark(node_of(main), node_of(git), made_ns, origin), git)


def is_git_folder(folder: Path) -> bool:
    parts = (folder / name for name in ("HEAD", "objects", "refs"))
    return all(map(exists, parts)) and not exists(folder / ".git")


def place_at(folder: Path) -> Place:
    """Describe a resolved folder as the top of a working tree, or else as a plain folder."""
    if found := _shared_git(folder):
        git, is_linked = found
        return place_of_git(git, None if is_linked else folder)
    return Place(folder, Mark(node_of(folder)))


def place_filed_at(root: Path) -> Place:
    """Describe a workspace's root. That of a bare repository is the Git folder itself."""
    return place_of_git(root, root) if is_git_folder(root) else place_at(root)


def user_home() -> Path:
    return Path.home().resolve()


def top_of(folder: Path) -> Path:
    """Return the top of the working tree that holds a resolved folder, or the folder itself.

    A repository of dotfiles does not make everything in the home folder one project.
    """
    for top in (folder, *folder.parents):
        if exists(top / ".git"):
            home = user_home()
            return folder if home.is_relative_to(top) and folder.is_relative_to(home) else top
    return folder


def is_loose_in_home(folder: Path) -> bool:
    """Tell whether a resolved folder is below the home folder, in no repository but the home's."""
    home = user_home()
    top = next((each for each in (folder, *folder.parents) if exists(each / ".git")), None)
    return bool(top and home.is_relative_to(top) and home in folder.parents)


def workspace_root(folder: Path) -> Path:
    """Return the repository's main folder, which subfolders and worktrees share, or the folder."""
    return place_at(top_of(folder.resolve())).root


def worktrees(git: Path) -> list[Path]:
    """Return the linked worktrees that Git still lists, whether or not they exist."""
    try:
        entries = list((git / "worktrees").iterdir())
    except OSError:
        return []
    pointers = ((entry, _text(entry / "gitdir")) for entry in entries)
    return [(entry / pointer).resolve().parent for entry, pointer in pointers if pointer]


def had_branch(git: Path, branch: str) -> bool:
    """Tell whether a repository has or once merged a branch whose name is its own."""
    if branch in USUAL_BRANCHES or ".." in branch or "\0" in branch:
        return False
    if os.path.isfile(f"{git}/refs/heads/{branch}"):  # noqa: PTH113 - as in `exists`.
        return True
    name = re.escape(branch)
    mention = re.compile(rf"( refs/(heads|remotes/[^/]+)/{name}$|\tmerge {name}:)", re.MULTILINE)
    return any(mention.search(_text(git / file)) for file in ("packed-refs", "logs/HEAD"))
