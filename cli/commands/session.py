"""List, read, check, replay and import the logs of the hosts."""

from __future__ import annotations

import gc
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from aura.cli.invocation import (
    FILE,
    CommandGroup,
    Invocation,
    output_option,
    refuse_if_missing,
    yes_option,
)
from aura.cli.wording import counted
from aura.schema.capture import Finding, ImportSession, upcoming_after
from aura.schema.errors import Refused
from aura.schema.hosts import HostStatus
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.reading import (
    SESSIONS_BY_DEFAULT,
    SESSIONS_PER_LIST_MAX,
    ListSessions,
    ShowSession,
)
from aura.schema.replacing import replacing
from aura.schema.times import local_time

if TYPE_CHECKING:
    from aura.daemon.features.sessions.validation import Report

commands = CommandGroup(__doc__)

PROGRESS_EVERY_MS = 1000
LINE_EVERY_SECONDS = 5
# These errors skip one file. Any other, such as a full disk, stops the whole import.
_FAULTS_OF_ONE_FILE = (
    "no_such_file",
    "unreadable",
    "too_large",
    "bad_text",
    "excluded",
    "foreign_log",
    "no_folder",
)
FINDINGS_SHOWN_MAX = 50
STDIN = Path("-")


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
    from aura.cli.progress import progress_bar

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
    from aura.daemon.features.capture.history import logs_of
    from aura.schema.connections import Connections

    aura.call(HostStatus())  # The daemon then knows whether this workspace has moved.
    found = logs_of(aura.home, aura.workspace)
    if found:
        hosts = Counter(host for _, host in found)
        size = sum(path.stat().st_size for path, _ in found if path.is_file())
        listed = ", ".join(f"{number:,} of {host}" for host, number in hosts.items())
        logs = f"{counted(len(found), 'log')} of this workspace"
        gaps = Connections.load(aura.home).gaps if aura.client.is_person() else []
        had_gap = any(gap.covers(aura.workspace) for gap in gaps)
        also = ", with what was said while capture was off" * had_gap
        listed += f"; {size / 1e6:,.1f} MB" if size else ""
        aura.confirm(f"Import {logs} ({listed}){also}?", yes=yes)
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


@commands.add("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@yes_option
def import_command(aura: Invocation, paths: tuple[Path, ...], yes: bool) -> None:
    """Add logs, or folders of logs, to the ledger. With no path, offer this workspace's.

    Each log goes to the folder that it was written in, or to --workspace if that is given.
    Excluded workspaces stay out. It is safe to interrupt and to repeat: nothing is added twice.
    """
    from aura.cli.candidates import import_notes
    from aura.daemon.hosts.discovery import logs_in
    from aura.schema.connections import Connections
    from aura.schema.hosts import HOSTS

    logs = logs_in(paths, oldest_first=True) if paths else _offered(aura, yes)
    sizes = [path.stat().st_size if path.is_file() else 0 for path in logs]
    own, files, finished = bool(paths) and not aura.workspace_given, [], 0
    named = set(paths)
    with _progress(sum(sizes)) as show:
        for place, (path, size) in enumerate(zip(logs, sizes, strict=True)):
            request = ImportSession(
                path=str(path.absolute()),
                own_workspace=own,
                in_bulk=bool(paths) and path not in named,
                pause_after_ms=PROGRESS_EVERY_MS,
                upcoming=upcoming_after(logs, place),
            )
            files.append(_import(aura, request, lambda read: show(finished + min(read, size))))  # noqa: B023
            files[-1].path = str(path)
            finished += size
            show(finished)
    connections = Connections.load(aura.home)
    hosts_own = (file for file in files if connections.is_hosts_log(Path(file.path)))
    for host, workspace in dict.fromkeys((file.host, file.workspace) for file in hosts_own):
        if host in HOSTS:
            import_notes(aura, host, workspace)
    unread = [file for file in files if file.error and not (file.host or file.unplaced)]
    reply = {"events": sum(file.events for file in files), "files": files}
    aura.answer(reply, _summary(aura, files), ok=not unread)


def _latest_in(aura: Invocation, database: Path) -> Path:
    """Return the conversation that began last, leaving aside those of subagents."""
    from aura.daemon.hosts.discovery import described, logs_in

    logs = logs_in([database])
    mains = (log for log in reversed(logs) if (found := described(log)) and not found.parent)
    latest = next(mains, logs[-1])
    if len(logs) > 1:
        aura.tell(f"Replaying {latest}, the latest. `aura session validate` lists the others.")
    return latest


@commands.add("replay")
@click.argument("file", type=FILE)
@output_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "markdown"]),
    help="Default: markdown for a name that ends in .md, and else html.",
)
def replay_command(aura: Invocation, file: Path, output: Path, form: str | None) -> None:
    """Write a log, with its subagents, as one file that opens offline. Secrets are masked.

    It needs no daemon and records nothing.
    """
    from aura.daemon.features.sessions.markdown import as_markdown
    from aura.daemon.features.sessions.replay import replay
    from aura.daemon.features.sessions.transcript import replay_html
    from aura.daemon.hosts.discovery import file_of, keeper_of

    refuse_if_missing(file_of(file))
    if output.exists() and output.samefile(file_of(file)):
        raise Refused("same_file", f"{output} is the log itself. Give -o another name.")
    if keeper_of(file):
        file = _latest_in(aura, file)
    gc.disable()  # Everything that is read lives until the command ends.
    played = replay(file)
    kept: list[object] = [played]
    kept.append(kept)  # A frozen cycle is never freed, which makes exiting faster.
    gc.freeze()
    if errors := sum(found.severity == "error" for found in played.findings):
        aura.tell(f"The log has {counted(errors, 'error')}. `aura session validate` lists them.")
    is_markdown = form == "markdown" or (not form and output.suffix.lower() == ".md")
    with replacing(output) as written:
        written.writelines([as_markdown(played).encode()] if is_markdown else replay_html(played))
    aura.answer({"path": str(output.resolve())}, f"Wrote {output.resolve()}")


def _check(path: Path) -> Report:
    from aura.daemon.features.sessions.validation import Report, report_of, validate
    from aura.daemon.hosts.discovery import file_of, keeper_of
    from aura.daemon.hosts.stored_log import log_at

    if path == STDIN:
        return validate(sys.stdin.buffer, None)
    try:
        if keeper_of(file_of(path)):
            deque((log := log_at(path, keeps_entries=False)).whole(), maxlen=0)
            return report_of(log)
        with path.open("rb") as stream:
            return validate(stream, path)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}. Check its path and permissions."
        return Report(
            str(path), None, "corrupt", findings=[Finding(0, "error", "unreadable", message)]
        )


def _described(report: Report, limit: int | None) -> str:
    facts = []
    if report.host:
        facts = [report.host, counted(report.tool_calls, "tool call")]
        facts.append(f"{report.failed_calls:,} failed")
    if report.host == "aura":
        facts = ["an export of a ledger"]
    if report.host_loads is not None:
        facts.append("DSH opens it" if report.host_loads else "DSH refuses it")
    if unknown := sum(report.unknown_records.values()):
        facts.append(f"{counted(unknown, 'record')} of unknown type")
    lines = [f"{report.path}: {report.verdict}" + (f" ({', '.join(facts)})" if facts else "")]
    shown = report.findings[:limit]
    lines += [f"  line {f.line}: {f.severity} {f.code}: {f.message}" for f in shown]
    if more := len(report.findings) - len(shown):
        lines.append(f"  and {more:,} more; add --all to see them")
    return "\n".join(lines)


@commands.add("validate")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--all", "show_all", is_flag=True, help="List every finding of each file.")
def validate_command(aura: Invocation, paths: tuple[Path, ...], show_all: bool) -> None:
    """Check logs, folders of logs, or an export of a ledger. `-` reads standard input.

    It needs no daemon and changes nothing. The exit status is 1 if a file is corrupt.
    """
    from aura.daemon.hosts.discovery import file_of, logs_in

    if not paths and sys.stdin.isatty():
        raise click.UsageError("Name a log or a folder, or pipe a log in.")
    for path in paths:
        if path != STDIN:
            refuse_if_missing(file_of(path))
    reports = []
    for path in logs_in(paths or [STDIN]):
        reports.append(_check(path))
        if not aura.as_json:
            aura.answer(None, _described(reports[-1], None if show_all else FINDINGS_SHOWN_MAX))
    verdicts = Counter(report.verdict for report in reports)
    total = (
        f"{counted(len(reports), 'file')}: {verdicts['valid']:,} valid, "
        f"{verdicts['warnings']:,} with warnings, {verdicts['corrupt']:,} corrupt"
    )
    aura.answer({"files": reports}, total if len(reports) > 1 else "", ok=not verdicts["corrupt"])


@commands.add("list")
@click.option("--since", metavar="WHEN", help="Active after this date, or an age such as 3d.")
@click.option("--until", metavar="WHEN", help="Begun by this date or age.")
@click.option(
    "--host", type=click.Choice(list(KNOWN_HOSTS), case_sensitive=False), help="Only this host's."
)
@click.option("--branch", metavar="NAME", help="Only those that worked on this branch.")
@click.option("--title", metavar="WORDS", help="Only those with these words in their title.")
@click.option("--file", metavar="PATH", help="Only those that changed this file or folder.")
@click.option(
    "--limit",
    type=click.IntRange(1, SESSIONS_PER_LIST_MAX),
    default=SESSIONS_BY_DEFAULT,
    show_default=True,
    help="The most conversations.",
)
@click.option("--offset", type=click.IntRange(0, 2**31), default=0, help="Skip this many.")
@click.option("--all", is_flag=True, help="Of every workspace. Only for a person.")
def list_command(aura: Invocation, **options: Any) -> None:
    """List the recorded conversations, latest first."""
    listed = aura.call(ListSessions(**options))
    lines = [
        f"{each.id}  {local_time(each.last)}  {each.title}\n{'':18}{each.details()}"
        + f", in {each.workspace}" * options["all"]
        for each in listed.sessions
    ]
    if listed.next_offset:
        lines.append(f"Older conversations: add --offset {listed.next_offset}")
    aura.answer(listed, "\n".join(lines) or "No conversations here yet, or none that match.")


@commands.add("show")
@click.argument("conversation")
@click.option("--page", type=click.IntRange(1, 2**31), default=1, help="The page of the digest.")
def show_command(aura: Invocation, conversation: str, page: int) -> None:
    """Print a digest of a conversation, named by Aura's id or the host's."""
    digest = aura.call(ShowSession(conversation=conversation, page=page))
    aura.answer(digest, digest.markdown)
