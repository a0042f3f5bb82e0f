"""Where each workspace is now, and which folders were its own before.

Ledgers, connections, exclusions and choices are filed under a workspace's main folder. The registry
recognises that workspace elsewhere, and notices another one in its place. Reading is safe on any
thread and in any process. Only the daemon changes it, through `Relocator`.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from aura.daemon.core import workspace_identity
from aura.daemon.core.workspace_identity import Mark, Place, exists, node_of, place_at, top_of
from aura.schema.home import Home
from aura.schema.stored import load_state, save_state

# Tools put worktrees in folders such as `shop-fix` or `workspaces/shop/fix`.
NAMED_PARTS_MAX = 2


class UsedFolder(Struct, frozen=True, omit_defaults=True):
    """A worktree of a workspace, or a folder that it has left. Logs still name such folders."""

    folder: str
    until_ms: int | None = None  # When something else took the folder.

    def holds(self, time_ms: int) -> bool:
        if self.until_ms is not None:
            return time_ms < self.until_ms
        folder = Path(self.folder)
        if not (node := node_of(folder)) or time_ms < node.born_ns // 1_000_000:
            return True
        # A worktree points nowhere from the move of its repository until it is repaired.
        return exists(folder / ".git") and not place_at(folder).git


class KnownWorkspace(Struct, frozen=True, omit_defaults=True):
    mark: Mark
    since_ms: int
    used_folders: tuple[UsedFolder, ...] = ()
    heir: str = ""  # A folder that may have a right to this ledger. Only a person can tell.
    # Set for a folder that a host was connected in. See `WorkspaceRegistry.top_of`.
    is_project: bool = False


def _is_named_after(folder: Path, root: Path) -> bool:
    return any(part.startswith(root.name) for part in folder.parts[-NAMED_PARTS_MAX:])


def _is_within_reach(folder: Path, root: Path) -> bool:
    """Tell whether a folder lies where people and their tools put a repository's worktrees."""
    return folder.is_relative_to(root.parent) or _is_named_after(folder, root)


class WorkspaceRegistry:
    def __init__(self, home: Home) -> None:
        self.file = home.root / "places.json"
        self.revision = 0
        self._adopt(
            {Path(k): v for k, v in load_state(self.file, dict[str, KnownWorkspace]).items()}
        )

    def _adopt(self, known: dict[Path, KnownWorkspace]) -> None:
        uses: dict[Path, list[tuple[Path, UsedFolder]]] = {}
        for root, each in known.items():
            for used in each.used_folders:
                uses.setdefault(Path(used.folder), []).append((root, used))
        self.known, self._users = known, uses
        self._inodes = {each.mark.folder.inode for each in known.values() if each.mark.folder}

    def save(self, known: dict[Path, KnownWorkspace]) -> None:
        if known is not self.known:
            save_state(self.file, {str(root): each for root, each in known.items()})
            self._adopt(known)
            self.revision += 1

    def present(self, root: Path) -> Place | None:
        """Describe a known workspace, if it still is where it is filed."""
        place, known = workspace_identity.place_filed_at(root), self.known.get(root)
        is_there = place.root == root == root.resolve() and place.mark.folder
        return place if is_there and known and known.mark.is_same(place.mark) else None

    def recognise(self, place: Place) -> Path | None:
        """Return the folder under which the workspace found at a place is filed."""
        known, mark = self.known, place.mark
        here = known.get(place.root)
        if here and (here.mark.is_same(mark) or not mark.folder):
            return place.root
        if same := next((root for root, each in known.items() if each.mark.is_same(mark)), None):
            return same
        if here and here.mark.may_stay(mark) and (mark.git or not self._has_left(place.root)):
            return place.root
        if here and workspace_identity.was_copied_up(here.mark, place):
            return place.root
        # Archives round times to seconds, and those are shared by too many repositories.
        moved = [
            root
            for root, each in known.items()
            if each.mark.is_copy(mark) and each.mark.origin == mark.origin and mark.made_ns % 10**9
            if not self._is_near(root, each.mark)
        ]
        return moved[0] if len(moved) == 1 else None

    def _has_left(self, root: Path) -> bool:
        """Two folders may be made in one tick of the clock, so look for the first one nearby."""
        mark = self.known[root].mark
        return bool(mark.folder and mark.folder.born_ns) and self._is_near(root, mark)

    def _is_near(self, root: Path, mark: Mark) -> bool:
        """A copy is not a move while the original is there, under its own name or another."""
        with suppress(OSError), os.scandir(root.parent) as entries:
            for entry in entries:
                is_alike = entry.name == root.name or (
                    mark.folder and str(entry.inode()) == mark.folder.inode
                )
                if is_alike and mark.is_same(place_at(Path(entry.path)).mark):
                    return True
        return False

    def enclosing(self, folder: Path) -> Iterator[Path]:
        """Yield a resolved folder and those above it, if they may be workspaces, topmost first."""
        for each in (*reversed(folder.parents), folder):
            try:
                inode = str(each.stat().st_ino)
            except OSError:
                return
            if each in self.known or inode in self._inodes or exists(each / ".git"):
                yield each

    def top_of(self, folder: Path) -> Path:
        """Return the top of the workspace that holds a resolved folder.

        In a home folder under Git, a plain folder that was connected holds those below it,
        unless they are workspaces already.
        """
        top = top_of(folder)
        if top != folder or folder in self.known or not workspace_identity.is_loose_in_home(folder):
            return top
        for above in folder.parents:
            filed = workspace_identity.is_loose_in_home(above) and self.recognise(place_at(above))
            if filed and self.known[filed].is_project:
                return above
        return top

    def mark_of(self, root: Path) -> Mark:
        known = self.known.get(root)
        return known.mark if known else workspace_identity.place_filed_at(root).mark

    def former_users(self, folder: Path) -> list[Path]:
        """Return the workspaces that had a folder, and that nothing is known to have replaced."""
        return [root for root, used in self._users.get(folder, ()) if used.until_ms is None]

    def former_owner(self, folder: Path, time_ms: int) -> Path | None:
        """Return the workspace that a resolved folder then belonged to, if it has since left."""
        known, uses = self.known, self._users
        for each in (folder, *folder.parents):
            if held := [pair for pair in uses.get(each, ()) if pair[1].holds(time_ms)]:
                root, _ = min(held, key=lambda pair: pair[1].until_ms or float("inf"))
                is_repository = root in known and known[root].mark.git
                return root if is_repository else root / folder.relative_to(each)
            if each in known and known[each].mark.git and not exists(each):
                return each
        return None

    def worktree_owner(self, folder: Path, branch: str, also: Place | None = None) -> Path | None:
        """Return the repository of a worktree that was removed before Aura ever saw it.

        Git keeps no trace of it but its branch, so that must be in just one repository nearby.
        """
        if exists(folder) or top_of(folder) != folder:
            return None
        candidates = () if branch in workspace_identity.USUAL_BRANCHES else self.known
        nearby = [root for root in candidates if _is_within_reach(folder, root)]
        found = {root: place for root in nearby if (place := self.present(root))}
        found |= {self.recognise(also) or also.root: also} if also else {}
        gits = {root: place.git for root, place in found.items() if place.git}
        owners = [
            root
            for root, git in gits.items()
            if any(map(folder.is_relative_to, workspace_identity.worktrees(git)))
        ] or [
            root
            for root, git in gits.items()
            if _is_within_reach(folder, root) and workspace_identity.had_branch(git, branch)
        ]
        return owners[0] if len(owners) == 1 else None

    def owner_then(
        self, folder: Path, time_ms: int, branch: str = "", also: Place | None = None
    ) -> Path | None:
        """Return the workspace of a log's resolved folder, where the disk no longer shows it."""
        return self.former_owner(folder, time_ms) or self.worktree_owner(folder, branch, also)

    def filed_under(self, folder: Path) -> Path:
        """Return the folder under which the workspace that now holds a folder is filed."""
        folder = folder.resolve()
        if self.is_shelved(folder):
            return folder
        place = place_at(self.top_of(folder))
        return self.recognise(place) or place.root

    def is_taken_over(self, folder: Path) -> bool:
        """Tell whether a folder's workspace is not the one that is still filed under its path."""
        place = place_at(self.top_of(folder.resolve()))
        return place.root in self.known and self.recognise(place) != place.root

    def is_shelved(self, folder: Path) -> bool:
        """Tell whether this is only the name under which a ledger can still be reached."""
        known = self.known.get(folder)
        return bool(known and (not exists(folder) or (known.heir and not known.mark.folder)))

    def _possible_owners(self, folder: Path, time_ms: int, branch: str) -> list[Path]:
        """Return the repositories of which a vanished, unknown folder may have been a worktree.

        These have its branch, wherever they are. Or they lay beside it or gave it their name, and
        were known when it was in use.
        """
        gone = list(takewhile(lambda each: not exists(each), (folder, *folder.parents)))
        was_seen = any(self.known[each].mark.folder for each in gone if each in self.known)
        if not gone or was_seen or top_of(folder) != folder:
            return []
        repositories = {root: each for root, each in self.known.items() if each.mark.git}
        return [
            root
            for root, each in repositories.items()
            if each.since_ms <= time_ms
            if root.parent == gone[-1].parent or _is_named_after(folder, root)
        ] + [
            root
            for root in (() if branch in workspace_identity.USUAL_BRANCHES else repositories)
            if (git := workspace_identity.place_filed_at(root).git)
            and workspace_identity.had_branch(git, branch)
        ]

    def lineage(self, folder: Path, time_ms: int, branch: str | None) -> list[Path]:
        """Return every folder whose exclusion covers what was done in a folder at a time.

        The branch is None for a path that a tool was given, which need never have existed.
        """
        folder = folder.resolve()
        around = (self.recognise(place_at(each)) for each in self.enclosing(folder))
        owner = self.owner_then(folder, time_ms, branch or "")
        unsure = [] if owner or branch is None else self._possible_owners(folder, time_ms, branch)
        return [folder, *filter(None, (*around, owner)), *unsure]
