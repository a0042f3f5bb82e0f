"""Find session logs in folders and where the hosts keep them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aura.daemon.hosts.known import HOSTS
from aura.schema.errors import Refused
from aura.schema.sessions import Host, SessionBody

SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.zstd")
PEEK_BYTES = 16 << 10


class Opening(NamedTuple):
    """What the first records of a log say about its conversation."""

    host: Host
    session: str
    folder: Path | None  # Where the agent worked, if that is a path on this kind of system.
    # Copied entries belong to the first log imported. A fork may start at its parent's time,
    # and then the younger file is taken for the fork.
    order: tuple[int, float]
    branch: str

    @property
    def began_ms(self) -> int:
        return self.order[0] or int(self.order[1] * 1000)


def logs_in(paths: Iterable[Path], *, oldest_first: bool = False) -> list[Path]:
    """Return the named files and the logs under the named folders, each once."""
    found: dict[Path, None] = {}
    for path in paths:
        found |= dict.fromkeys(logs_under(path) if path.is_dir() else [path])
    if not found:
        raise Refused(
            "no_logs", f"No file there ends in {', '.join(SUFFIXES)}. Name a log, or its folder."
        )
    return sorted(found, key=_order) if oldest_first and len(found) > 1 else list(found)


def logs_under(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders.sort()
        paths = (Path(folder, name) for name in live_names(names))
        yield from (path for path in paths if path.is_file())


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
    from aura.daemon.hosts.log import Log  # Commands that only list files start faster.

    log = Log(path)
    with path.open("rb") as stream:
        written = os.fstat(stream.fileno())
        for entries in log.read(stream, PEEK_BYTES):
            for entry in entries:
                if isinstance(entry.body, SessionBody):
                    folder = Path(entry.body.cwd.replace("\0", ""))
                    born = getattr(written, "st_birthtime", written.st_mtime)
                    order = entry.occurred_ms, born
                    return Opening(
                        entry.facts.host,
                        entry.session,
                        folder if folder.is_absolute() else None,
                        order,
                        entry.branch,
                    )
    return None


def _order(path: Path) -> tuple[int, float]:
    try:
        opening = described(path) if path.is_file() else None
    except OSError:
        return 0, 0
    return opening.order if opening else (0, 0)
