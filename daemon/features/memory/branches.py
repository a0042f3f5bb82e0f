"""Which branch is checked out, and what it was called before, from Git's log of that branch."""

import re
from pathlib import Path

from aura.daemon.core import repository
from aura.daemon.core.links import git_folder
from aura.daemon.features.memory.tables import FOREVER_MS, BranchName
from aura.daemon.ledger.redact import mask

_ENTRY = re.compile(r"(\d+) [-+]\d{4}\}?\t[Bb]ranch: (Created from|Reset to|copied|renamed) (\S+)")


def _log(folder: Path, common: Path, name: str) -> tuple[list[str], int]:
    """Return a branch's log, oldest first, and when it was last written, if that is known."""
    if (common / "reftable").is_dir():
        return repository.reflog(folder, name), FOREVER_MS
    try:
        file = common / "logs/refs/heads" / name
        lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
        return lines, file.stat().st_mtime_ns // 1_000_000
    except OSError:
        return [], FOREVER_MS


def _names(name: str, log: list[str], written_ms: int) -> list[BranchName]:
    names, until_ms = [], FOREVER_MS
    for place, line in enumerate(reversed(log)):
        if not (entry := "ranch: " in line and _ENTRY.search(line)):
            continue
        # Git logs whole seconds. The file's own time is more exact for its last line.
        earliest = min(int(entry[1]) * 1000, written_ms)
        latest = earliest + 999
        if place == 0 and written_ms <= latest:
            earliest = latest = written_ms
        is_itself = re.fullmatch(f"(.+/)?{re.escape(name)}([~^@].*)?", entry[3])
        if entry[2] == "Reset to" and (is_itself or re.match(r"(\w+) \1 ", line)):
            continue  # Only a reset to another branch's commit starts the work afresh.
        if entry[2] == "Created from" and re.fullmatch(f".+/{re.escape(name)}", entry[3]):
            break  # The same branch, checked out again from a remote.
        names.append(BranchName(mask(name), earliest, until_ms))
        if entry[2] != "renamed":
            return names
        name, until_ms = entry[3].removeprefix("refs/heads/"), latest
    return [*names, BranchName(mask(name), 0, until_ms)]


def names_of(folder: Path) -> list[BranchName]:
    """Return the names that the checked-out branch has had, the present one first."""
    name = repository.branch_of(folder)
    if not name or not (found := git_folder(folder.resolve())):
        return [BranchName("")]
    common, pointer = found[1], found[1] / "commondir"
    if pointer.is_file():
        if name.startswith("worktree "):
            return [BranchName(name, pointer.stat().st_mtime_ns // 1_000_000)]
        common /= pointer.read_text(encoding="utf-8", errors="replace").strip()
    return _names(name, *_log(folder, common, name))
