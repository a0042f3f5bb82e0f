"""Which ledger is each workspace's own."""

import os
import re
from pathlib import Path

from msgspec import Struct, json

from aura.daemon.ledger.storage import LedgerFiles
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.replacing import replacing

# The key under which the user's own ledger is linked. No folder has this path.
USER = Path("user")


class Link(Struct):
    ledger: str
    inode: int | None = None


def absolute(path: str) -> Path:
    """Take a path from a request. The daemon does not share its caller's current folder."""
    if not Path(path).is_absolute() or "\0" in path:
        raise Refused("bad_path", f"{path[:200]!r} is not an absolute path. Give one.")
    return Path(path)


def git_folder(folder: Path) -> tuple[Path, Path] | None:
    """Return the top of the working tree that holds a folder, and that tree's git folder."""
    for top in (folder, *folder.parents):
        marker = top / ".git"
        if not os.path.exists(marker):  # noqa: PTH110 - Path.exists raises without permission.
            continue
        if marker.is_dir():
            return top, marker
        pointer = os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
        return top, top / pointer
    return None


def _inode(root: Path) -> int | None:
    return root.stat().st_ino if root.is_dir() else None


class Links:
    """The folder of each ledger. Only the daemon changes them."""

    def __init__(self, home: Home) -> None:
        self._home = home
        try:
            text = home.links.read_text(encoding="utf-8-sig") if home.links.exists() else "{}"
            stored = json.decode(text, type=dict[str, Link])
        except ValueError as error:
            raise Refused(
                "bad_links",
                f"{home.links} cannot be read: {error}. Correct it. Each entry is "
                f'"FOLDER": {{"ledger": "NAME"}}, for a file NAME.db in {home.ledgers}.',
            ) from error
        self._links = {Path(folder): link for folder, link in stored.items()}

    def roots(self) -> list[Path]:
        return sorted(root for root in self._links if root != USER)

    def files(self, root: Path) -> LedgerFiles | None:
        link = self._links.get(root)
        return self.files_named(link.ledger) if link else None

    def files_named(self, name: str) -> LedgerFiles:
        return LedgerFiles(self._home.ledgers / f"{name}.db", self._home.checkpoints / name)

    def unlinked(self) -> list[Path]:
        """Return the ledgers that no folder has, as after a crash amid a restore."""
        linked = {link.ledger for link in self._links.values()}
        return sorted(path for path in self._home.ledgers.glob("*.db") if path.stem not in linked)

    def fresh_name(self, root: Path) -> str:
        slug = re.sub(r"[^a-z0-9]+", "-", root.name.lower())[:40].strip("-")
        return f"{slug or 'workspace'}-{os.urandom(6).hex()}"

    def link(self, root: Path, name: str) -> None:
        """Give a ledger to a folder, taking it from any other folder that had it."""
        links = {folder: link for folder, link in self._links.items() if link.ledger != name}
        links[root] = Link(name, None if root == USER else _inode(root))
        with replacing(self._home.links) as file:
            file.write(json.format(json.encode({str(key): link for key, link in links.items()})))
        self._links = links

    def inode(self, root: Path) -> int | None:
        """Return the inode that a folder had when it got its ledger, if it existed then."""
        return self._links[root].inode if root in self._links else None
