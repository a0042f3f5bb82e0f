"""Record how long each log was when capture began or resumed. Capture starts after that."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from aura.daemon.hosts.discovery import files_under
from aura.daemon.hosts.known import HOSTS
from aura.schema.connections import Connected, Connections, Gap
from aura.schema.events import conversation_id
from aura.schema.home import Home
from aura.schema.sessions import Host
from aura.schema.stored import load_state, save_state
from aura.schema.times import now_ms

log = logging.getLogger("aura")


class Floor(NamedTuple):
    size: int
    inode: int
    since_ms: int  # Stands in for the size once the host has rewritten the file.


class _Survey(Struct):
    since_ms: int = 0
    # "SIZE INODE", as an inode may be too large for JSON.
    logs: dict[str, Annotated[str, Meta(pattern=r"^\d+ \d+$")]] = {}


def log_key(host: Host, path: Path) -> str:
    """Name a log so that archiving, compressing or migrating it keeps the name."""
    own = HOSTS[host].log_identity(path)
    return conversation_id(ascii("/".join((host, *own)).removesuffix(".zst")))


def files_of(connected: Connected) -> Iterator[tuple[Path, os.stat_result]]:
    for folder in connected.log_folders():
        for path in files_under(folder):
            with suppress(OSError):  # The host removed it meanwhile.
                yield path, path.stat()


def _survey_file(home: Home, connected: Connected, scope: str) -> Path:
    name = conversation_id(ascii((connected.host, connected.folder, scope)))
    return home.root / "floors" / f"{name}.json"


def survey(home: Home, connected: Connected, scope: str) -> _Survey:
    """Record the size of each of a host's logs, so that a scope captures only what follows."""
    found = _Survey(now_ms())
    for path, status in files_of(connected):
        found.logs[log_key(connected.host, path)] = f"{status.st_size} {status.st_ino}"
    _save(_survey_file(home, connected, scope), found)
    return found


def _surveyed(home: Home, connected: Connected, scope: str) -> _Survey:
    """Load a survey. If it was lost, take a new one, so that nothing older is captured."""
    found = load_state(_survey_file(home, connected, scope), _Survey)
    if found.since_ms or scope not in connected.scopes:
        return found
    log.warning("The survey of %s was lost, so its capture starts anew", connected.folder)
    return survey(home, connected, scope)


def _save(file: Path, found: _Survey) -> None:
    file.parent.mkdir(exist_ok=True)
    save_state(file, found)


def move(home: Home, connections: Connections, old: Path, new: Path, *, stays_out: bool) -> None:
    """Carry a workspace's connections and exclusions over, each as of its beginning.

    With `stays_out`, the old folder is left with the exclusions too.
    """
    for connected in connections.connected:
        found = load_state(_survey_file(home, connected, str(old)), _Survey)
        if found.since_ms and str(new) not in connected.scopes:
            _save(_survey_file(home, connected, str(new)), found)
        if str(old) in connected.scopes:
            if not connected.scopes_over(new):
                connected.scopes.append(str(new))
            connected.scopes.remove(str(old))
    for gap in connections.exclusions:
        is_own = gap.scope == str(old)
        if not (is_own or (gap.covers(old) and not gap.covers(new))):
            continue
        if gap.end_ms is None and (current := connections.open_gap(str(new))):
            current.start_ms = min(current.start_ms, gap.start_ms)
        elif (carried := Gap(str(new), gap.start_ms, gap.end_ms)) not in connections.gaps:
            connections.gaps.append(carried)
        if is_own and not stays_out:
            connections.gaps.remove(gap)


def floor_of(home: Home, connected: Connected, scopes: Iterable[str], file: Path) -> Floor | None:
    key = log_key(connected.host, file)
    surveys = [_surveyed(home, connected, scope) for scope in {*scopes}]
    latest = max((s for s in surveys if key in s.logs), key=lambda s: s.since_ms, default=None)
    if latest is None:
        # A survey may have missed a linked folder, as those of 0.1.0 did, so only time can tell.
        if surveys and file.resolve().parent != file.parent:
            return Floor(0, -1, max(each.since_ms for each in surveys))
        return None
    size, inode = map(int, latest.logs[key].split())
    return Floor(size, inode, latest.since_ms)
