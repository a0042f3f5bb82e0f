"""Keeping all that belongs to a workspace with it, when it moves or another takes its place.

All of this runs on the event loop.
"""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from aura.daemon.core import workspace_identity
from aura.daemon.core.workspace_identity import Mark, Node, Place, exists, place_at, top_of
from aura.daemon.core.workspace_registry import KnownWorkspace, UsedFolder, WorkspaceRegistry
from aura.schema.times import now_ms

if TYPE_CHECKING:
    from aura.daemon.core.library import Library

CLOCK_TICK_MS = 10  # The times of files lag behind the clock by up to this much.
DOUBT_MS = 7 * 24 * 3_600_000


class Move(NamedTuple):
    old: Path
    new: Path
    # What is at the old folder may be the same project, so an exclusion goes on there as well.
    leaves_exclusion: bool = False


def _arrival_ms(node: Node | None, after_ms: int) -> int:
    """Return when a folder came to its path: at its creation, unless it was moved in."""
    born_ms = node.born_ns // 1_000_000 if node else 0
    return born_ms if born_ms >= after_ms - CLOCK_TICK_MS else now_ms()


class Relocator:
    def __init__(self, library: "Library") -> None:
        self._library = library
        self.registry = WorkspaceRegistry(library.home)
        self._has_started = False

    def start(self) -> None:
        """Take note of the workspaces that were filed by their path alone."""
        if self._has_started:
            return
        is_upgrade, links = not self.registry.file.exists(), self._library.links
        listers = self._library.app.all(lambda feature: feature.filed_under)
        listed = (each(self._library) for each in listers)
        filed = {*links.roots(), *(Path(root) for roots in listed for root in roots)}
        for root in sorted(
            filed - self.registry.known.keys(), key=workspace_identity.is_git_folder
        ):
            is_git = workspace_identity.is_git_folder(root)
            place = workspace_identity.place_of_git(root) if is_git else place_at(root.resolve())
            main = (place.git and self.registry.recognise(place)) or place.root
            if main != root:
                self.tell(Move(root, main))
                if links.files(main) and links.files(root):
                    self._put(root, KnownWorkspace(Mark(), now_ms(), heir=str(main)))
                else:
                    self._library.refile(root, main)
            if main not in self.registry.known:
                was_shared = is_upgrade and place.git and main == workspace_identity.user_home()
                mark = place.mark if place.mark.folder else self._mark_of_lost(main)
                self._put(
                    main, KnownWorkspace(mark, now_ms(), heir=str(main) if was_shared else "")
                )
                self._note(main, place)
        self._has_started = True

    def root_of(self, folder: Path) -> Path:
        """Return the main folder of the workspace that holds a folder, with its state in place."""
        self.start()
        folder = folder.resolve()
        if self.registry.is_shelved(folder):
            return folder
        roots = {each: self._settle(place_at(each)) for each in self.registry.enclosing(folder)}
        top = self.registry.top_of(folder)
        return self.registry.former_owner(folder, now_ms()) or roots.get(top, top)

    def root_then(self, folder: Path, time_ms: int, branch: str) -> Path:
        """Return the workspace of a conversation that began in a folder at a time."""
        root = self.root_of(folder)
        return self.registry.owner_then(folder.resolve(), time_ms or now_ms(), branch) or root

    def keep(self, root: Path) -> None:
        """Recognise a workspace from now on. Call it before filing anything under its folder."""
        if root.is_absolute() and root not in self.registry.known:
            place = workspace_identity.place_filed_at(root)
            self._put(root, KnownWorkspace(place.mark if place.root == root else Mark(), now_ms()))
            self._note(root, place)

    def keep_as_project(self, root: Path) -> None:
        self.keep(root)
        self._put(root, replace(self.registry.known[root], is_project=True))

    def tell(self, move: Move) -> None:
        for listener in self._library.app.all(lambda feature: feature.on_moved):
            listener(self._library, move)

    def linked(self, old: Path, new: Path) -> None:
        """Take a person's word that the workspace of `old` is now at `new`."""
        self.keep(old)
        self.keep(new)
        self.tell(Move(old, new, leaves_exclusion=True))
        known = dict(self.registry.known)
        left = () if exists(old) else (UsedFolder(str(old)),)
        known[new] = replace(
            known[new], used_folders=(*known[new].used_folders, *known[old].used_folders, *left)
        )
        known[old] = replace(known[old], used_folders=(), heir="")
        # The person has decided, so nothing is in doubt here any more.
        known[new] = replace(known[new], since_ms=min(known[new].since_ms, now_ms() - DOUBT_MS))
        if left and not self._library.links.files(old):
            del known[old]
        self.registry.save(known)

    def in_doubt(self, root: Path) -> Path | None:
        """Return where a ledger is filed that may be this workspace's, while that is news."""
        known, links = self.registry.known, self._library.links
        if root in known and now_ms() - known[root].since_ms >= DOUBT_MS:
            return None
        mark = place_at(root).mark
        for old, each in reversed(known.items()):
            if old == root or not (each.heir or links.inode(old)) or not links.files(old):
                continue
            # Between them are a home folder under Git, or a `git init` above a plain workspace.
            was_part = each.heir == str(old) and not mark.git and root.is_relative_to(old)
            took_in = (
                mark.git
                and not each.mark.git
                and str(old).startswith(str(root))
                and top_of(old) == root
            )
            origins = mark.origin, each.mark.origin
            is_alike = origins[0] == origins[1] if all(origins) else old.name == root.name
            if each.heir == str(root) or was_part or took_in or (is_alike and not exists(old)):
                return old
        return None

    def _mark_of_lost(self, root: Path) -> Mark:
        """All that is left of a folder that went unseen is its inode, and its ledger's age."""
        inode, files = self._library.links.inode(root), self._library.links.files(root)
        ledger = files and workspace_identity.node_of(files.database)
        if not (inode and ledger and ledger.born_ns):
            return Mark()
        return Mark(Node(str(inode), 0), older_than_ns=ledger.born_ns)

    def _put(self, root: Path, known: KnownWorkspace) -> None:
        self.registry.save({**self.registry.known, root: known})

    def _settle(self, place: Place) -> Path:
        root, filed = place.root, self.registry.recognise(place)
        if filed and filed != root:
            there = self.registry.present(filed)
            # Nothing leads from a separate Git folder back to its main folder, so that stays.
            if root == place.git and (there or not workspace_identity.is_git_folder(filed)):
                self._note(filed, place._replace(mark=self.registry.known[filed].mark))
                return filed
            # One folder may have two paths, such as in another letter case on macOS.
            if there and there.mark.git == place.mark.git and filed != place.git:
                return filed
        if filed != root and root in self.registry.known:
            self._shelve(place, is_known=filed is not None)
        if filed and filed != root:
            self._move(Move(filed, root), UsedFolder(str(filed)))
        if root in self.registry.known:
            self._note(root, place)
        elif place.git and self.registry.former_users(root):
            self.keep(root)  # The logs written here so far are not the newcomer's.
        return root

    def _shelve(self, place: Place, *, is_known: bool) -> None:
        """File a workspace under a name of its own, since another one has taken its folder."""
        root, old = place.root, self.registry.known[place.root]
        names = (root.parent / f"{root.name}@former-{number}" for number in count(1))
        shelf = next(name for name in names if name not in self.registry.known and not exists(name))
        is_clone = bool(old.mark.origin) and old.mark.origin == place.mark.origin
        move = Move(root, shelf, is_clone or not (old.mark.git or place.git))
        used = UsedFolder(str(root), _arrival_ms(place.mark.git or place.mark.folder, old.since_ms))
        self._move(move, used, heir="" if is_known else str(root))
        if not is_known:
            self.keep(root)

    def _move(self, move: Move, used: UsedFolder, heir: str = "") -> None:
        """The registry is saved last, so that a move that was cut short is made again."""
        self.tell(move)
        self._library.refile(move.old, move.new)
        known = dict(self.registry.known)
        moved = known.pop(move.old)
        known[move.new] = replace(moved, used_folders=(*moved.used_folders, used), heir=heir)
        self.registry.save(known)

    def _note(self, root: Path, place: Place) -> None:
        """Bring a workspace's mark and worktrees up to date."""
        was = self.registry.known[root]
        # A folder that has lost its `.git` is still that repository's, until it gets another.
        mark = place.mark if place.git or (place.mark.folder and not was.mark.git) else was.mark
        listed = (
            [str(each) for each in workspace_identity.worktrees(place.git)] if place.git else []
        )
        added = [
            UsedFolder(folder) for folder in listed if UsedFolder(folder) not in was.used_folders
        ]
        taken = {used.folder for used in added} | ({str(root)} if place.mark.folder else set())
        known = self.registry.known
        if mark != was.mark or added:
            known = {
                **known,
                root: replace(was, mark=mark, used_folders=(*was.used_folders, *added)),
            }
        for folder in taken:
            for other in self.registry.former_users(Path(folder)):
                until_ms = _arrival_ms(
                    workspace_identity.node_of(Path(folder)), known[other].since_ms
                )
                uses = tuple(
                    UsedFolder(folder, until_ms) if used == UsedFolder(folder) else used
                    for used in known[other].used_folders
                )
                known = {**known, other: replace(known[other], used_folders=uses)}
        self.registry.save(known)
