"""Find session logs in folders and where the hosts keep them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from aura.daemon.hosts import host as hosts
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.store import Stamp
from aura.schema.errors import Refused
from aura.schema.sessions import Host, SessionBody, SessionDescribed

SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.zstd")
PEEK_BYTES = 16 << 10

_STORES = [host.store for host in HOSTS.values() if host.store]


class Opening(NamedTuple):
    """What the first records of a log say about its conversation."""

    host: Host
    session: str
    folder: Path | None  # Where the agent worked, if that is a path on this kind of system.
    # Copied entries belong to the first log imported. A fork may start at its parent's time,
    # and then the younger file is taken for the fork.
    order: tuple[int, float]
    branch: str
    parent: str | None = None  # The conversation whose subagent this is.

    @property
    def began_ms(self) -> int:
        return self.order[0] or int(self.order[1] * 1000)


def logs_in(paths: Iterable[Path], *, oldest_first: bool = False) -> list[Path]:
    """Return the named files and the logs under the named folders, each once."""
    found: dict[Path, None] = {}
    for path in paths:
        found |= dict.fromkeys(logs_under(path) if path.is_dir() else _logs_of(path))
    if not found:
        raise Refused(
            "no_logs", f"No file there ends in {', '.join(SUFFIXES)}. Name a log, or its folder."
        )
    return sorted(found, key=_order) if oldest_first and len(found) > 1 else list(found)


def logs_under(root: Path) -> Iterator[Path]:
    return (log for file in files_under(root) for log in _logs_of(file))


def files_under(root: Path) -> Iterator[Path]:
    """Yield the files that are logs, and the databases that hold logs."""
    walked = [Path(os.path.realpath(root))]
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = [name for name in sorted(folders) if _is_new(Path(folder, name), walked)]
        wanted = live_names(names)
        for store in _STORES:
            if found := sorted(name for name in names if fnmatch(name, store.pattern)):
                wanted += found
                folders[:] = set(folders).difference(store.other_folders)
        folders.sort()
        yield from (path for name in wanted if (path := Path(folder, name)).is_file())


def _is_new(folder: Path, walked: list[Path]) -> bool:
    """Tell whether to enter a folder. A link is followed unless it leads back to a walked tree."""
    if not os.path.islink(folder):  # noqa: PTH114 - this one never raises.
        return True
    target = folder.resolve()
    if any(target.is_relative_to(each) or each.is_relative_to(target) for each in walked):
        return False
    walked.append(target)
    return True


def keeper_of(file: Path) -> hosts.Host | None:
    """Return the host whose database this is, if it is one."""
    keepers = (host for host in HOSTS.values() if host.store and file.suffix in host.store.suffixes)
    return next((host for host in keepers if file.is_file()), None)


def is_log(path: Path) -> bool:
    return "\0" not in str(path) and (path.is_file() or keeper_of(path.parent) is not None)


def file_of(log: Path) -> Path:
    return log.parent if keeper_of(log.parent) else log


def conversations_in(file: Path) -> dict[Path, Stamp]:
    """Return the logs in a database, the oldest first."""
    host = keeper_of(file)
    found = host.store.conversations(file) if host and host.store else {}
    return {file / id: stamp for id, stamp in found.items()}


def _logs_of(file: Path) -> list[Path]:
    """A database that cannot be listed stands for itself, so that reading it tells why."""
    with suppress(OSError):
        return list(conversations_in(file)) or [file]
    return [file]


def changed_file(name: str) -> Path | None:
    """Return the log or the database that a write to this file changes."""
    for store in _STORES:
        if fnmatch((file := Path(name.removesuffix(store.journal_suffix))).name, store.pattern):
            return file
    return Path(name) if name.endswith(SUFFIXES) else None


def stamp_of(file: Path) -> Stamp:
    status = file.stat()
    size, written_ns = status.st_size, status.st_mtime_ns
    if (host := keeper_of(file)) and host.store:
        with suppress(FileNotFoundError):
            journal = Path(f"{file}{host.store.journal_suffix}").stat()
            size, written_ns = size + journal.st_size, max(written_ns, journal.st_mtime_ns)
    return Stamp(status.st_ino, size, written_ns)


def live_names(names: list[str]) -> list[str]:
    """Return the logs among one folder's files, less those that another has replaced."""
    outdated = {name for host in HOSTS.values() for name in host.outdated_logs(names)}
    present = set(names)
    return sorted(
        name
        for name in names
        if name.endswith(SUFFIXES)
        and name not in outdated
        and not (name.endswith(".zst") and name.removesuffix(".zst") in present)
    )


def described(path: Path) -> Opening | None:
    """Return what the start of a log says, reading no further than that."""
    from aura.daemon.hosts.stored_log import log_at  # Commands that only list files start faster.

    written = file_of(path).stat()
    for entries in log_at(path).whole(PEEK_BYTES):
        for entry in entries:
            if isinstance(entry.body, SessionBody):
                folder = Path(entry.body.cwd.replace("\0", ""))
                born = getattr(written, "st_birthtime", written.st_mtime)
                return Opening(
                    entry.facts.host,
                    entry.session,
                    folder if folder.is_absolute() else None,
                    (entry.occurred_ms, born),
                    entry.branch,
                    entry.facts.parent if isinstance(entry.facts, SessionDescribed) else None,
                )
    return None


def _order(path: Path) -> tuple[int, float]:
    try:
        opening = described(path) if is_log(path) else None
    except OSError:
        return 0, 0
    return opening.order if opening else (0, 0)
