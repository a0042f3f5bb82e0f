import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from msgspec import Struct

from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.progress import progress_bar
from aura.cli.wording import counted
from aura.daemon.sessions.discovery import logs_in
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.hosts import HostStatus

PROGRESS_EVERY_MS = 1000
LINE_EVERY_SECONDS = 5
# Anything else that is refused, such as a full disk, would be refused for every file.
_FAULTS_OF_ONE_FILE = (
    "no_such_file",
    "unreadable",
    "too_large",
    "bad_text",
    "excluded",
    "foreign_log",
    "no_folder",
)


class Imported(Struct):
    path: str
    host: str | None = None
    workspace: str | None = None
    events: int = 0
    left_out: int = 0
    excluded: bool = False
    unplaced: bool = False
    error: str | None = None


@contextmanager
def _progress(total_bytes: int) -> Iterator[Callable[[int], None]]:
    """Draw a bar on a terminal. Elsewhere, print a line now and then if the work is long."""
    last = time.monotonic()

    def tell(done: int) -> None:
        nonlocal last
        show("Importing", done, total_bytes)
        if time.monotonic() - last > LINE_EVERY_SECONDS and not sys.stderr.isatty():
            last = time.monotonic()
            print(f"Imported {done / 1e6:,.0f} of {total_bytes / 1e6:,.0f} MB", file=sys.stderr)

    with progress_bar() as show:
        yield tell


def _import(aura: Invocation, request: ImportSession, advance: Callable[[int], None]) -> Imported:
    done = Imported(request.path)
    try:
        while True:
            reply = aura.call(request)
            done.events += reply.events
            advance(reply.bytes_read)
            if reply.resume is None:
                break
            request.resume = reply.resume
    except Refused as refusal:
        if refusal.code not in _FAULTS_OF_ONE_FILE:
            raise
        done.excluded = refusal.code == "excluded"
        done.unplaced = refusal.code == "no_folder"
        done.error = None if done.excluded and request.in_bulk else refusal.message
        return done
    done.host, done.workspace, done.left_out = reply.host, reply.workspace, reply.left_out
    if reply.findings:
        done.error = f"line {reply.findings[0].line}: {reply.findings[0].message}"
    return done


def _offered(aura: Invocation, yes: bool) -> list[Path]:
    from aura.daemon.workflows.history import logs_of
    from aura.schema.connections import Connections

    aura.call(HostStatus())  # The daemon then knows whether this workspace has moved.
    found = logs_of(aura.home, aura.workspace)
    if found:
        hosts = Counter(host for _, host in found)
        size = sum(path.stat().st_size for path, _ in found)
        listed = ", ".join(f"{number:,} of {host}" for host, number in hosts.items())
        logs = f"{counted(len(found), 'log')} of this workspace"
        gaps = Connections.load(aura.home).gaps if aura.client.is_person() else []
        had_gap = any(gap.covers(aura.workspace) for gap in gaps)
        also = ", with what was said while capture was off" * had_gap
        aura.confirm(f"Import {logs} ({listed}; {size / 1e6:,.1f} MB){also}?", yes=yes)
    return [path for path, _ in found]


def _summary(aura: Invocation, files: list[Imported]) -> str:
    lines = []
    for file in files:
        if file.error:
            advice = " What could be read was imported." if file.host else ""
            lines.append(f"{file.path}: {file.error}{advice}")
        elif not (file.host or file.excluded):
            lines.append(f"{file.path}: skipped, as it holds no session.")
    logs = [file for file in files if file.host]
    for workspace in dict.fromkeys(file.workspace for file in logs):
        own = [file.events for file in logs if file.workspace == workspace]
        lines.append(
            f"Added {counted(sum(own), 'event')} from {counted(len(own), 'log')} to {workspace}."
        )
        if not aura.workspace.is_relative_to(workspace or ""):
            lines.append(f'  Read them with `aura open --workspace "{workspace}"`.')
    if excluded := sum(file.excluded and not file.error for file in files):
        lines.append(f"Skipped {counted(excluded, 'log')} of excluded workspaces.")
    if left_out := sum(file.left_out for file in files):
        lines.append(
            f"Left out {counted(left_out, 'entry', 'entries')} from when capture was off. "
            "A person can import those by naming the log, unless their folder is still excluded."
        )
    return "\n".join(lines) or f"Found no logs of {aura.workspace}. Name a file or a folder."


@aura_command
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@yes_option
def command(aura: Invocation, paths: tuple[Path, ...], yes: bool) -> None:
    """Add logs, or folders of logs, to the ledger. With no path, offer this workspace's.

    Each log goes to the folder that it was written in, or to --workspace if that is given.
    Excluded workspaces stay out. It is safe to interrupt and to repeat: nothing is added twice.
    """
    logs = logs_in(paths, oldest_first=True) if paths else _offered(aura, yes)
    sizes = [path.stat().st_size if path.is_file() else 0 for path in logs]
    own, files, finished = bool(paths) and not aura.workspace_given, [], 0
    named = set(paths)
    with _progress(sum(sizes)) as show:
        for path, size in zip(logs, sizes, strict=True):
            request = ImportSession(
                path=str(path.absolute()),
                own_workspace=own,
                in_bulk=bool(paths) and path not in named,
                pause_after_ms=PROGRESS_EVERY_MS,
            )
            files.append(_import(aura, request, lambda read: show(finished + read)))  # noqa: B023
            files[-1].path = str(path)
            finished += size
            show(finished)
    unread = [file for file in files if file.error and not (file.host or file.unplaced)]
    reply = {"events": sum(file.events for file in files), "files": files}
    aura.answer(reply, _summary(aura, files), ok=not unread)
