"""After connecting, offer to import earlier logs and to propose memory from them."""

from pathlib import Path

import click
from msgspec.structs import replace

from aura.cli.candidates import import_notes, listed
from aura.cli.hosts import reflecting
from aura.cli.invocation import Invocation
from aura.cli.progress import progress_bar
from aura.cli.wording import counted
from aura.daemon.features.capture.history import logs_of
from aura.daemon.hosts.setup import Setup
from aura.schema.capture import ImportSession, upcoming_after
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.extraction import Extract, ImportMarkdown
from aura.schema.reflection import MeasureReflection

INSTRUCTION_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
CANDIDATES_SHOWN_MAX = 12


class Offers:
    def __init__(self, accepted: tuple[str, ...], *, asks: bool) -> None:
        self._accepted = accepted
        self._asks = asks

    def is_open(self, flag: str) -> bool:
        return self._asks or flag in self._accepted

    def accepts(self, flag: str, question: str, *, default: bool = True) -> bool:
        return flag in self._accepted or (self._asks and _ask(question, default))


def _ask(question: str, default: bool) -> bool:
    return click.confirm(question, default=default, err=True)


def offer_history(aura: Invocation, offers: Offers, setup: Setup) -> int:
    """Import the host's earlier logs of this workspace, and return the number of new events."""
    found = logs_of(aura.home, aura.workspace) if offers.is_open("history") else []
    logs = [path for path, host in found if host == setup.host]
    size = sum(path.stat().st_size for path in logs if path.is_file())
    question = f"Import this workspace's {counted(len(logs), 'earlier log')}"
    question += f" ({size / 1e6:,.1f} MB)" if size else ""  # A log in a database has no size.
    had_gap = any(gap.covers(aura.workspace) for gap in Connections.load(aura.home).gaps)
    question += ", with what was said while capture was off?" if had_gap else "?"
    if not (logs and offers.accepts("history", question, default=not had_gap)):
        return 0
    events = 0
    with progress_bar() as show:
        for done, path in enumerate(logs):
            show("Importing", done, len(logs))
            try:
                request = ImportSession(path=str(path), upcoming=upcoming_after(logs, done))
                events += aura.call(request).events
            except Refused as refusal:
                aura.tell(refusal.message)
    aura.tell(f"Imported {counted(events, 'event')}.")
    import_notes(aura, setup.host)
    return events


def offer_candidates(aura: Invocation, root: Path, *, from_history: bool) -> None:
    if from_history:
        _offer(aura, "those conversations", "aura extract", Extract(), Extract(create=True))
    # One of these is often a link to another.
    for path in dict.fromkeys((root / name).resolve() for name in INSTRUCTION_FILES):
        if path.is_file():
            create = ImportMarkdown(path=str(path))
            command = f'aura import markdown "{path}" --dry-run'
            _offer(aura, path.name, command, replace(create, preview=True), create)


def offer_reflection(aura: Invocation, setup: Setup) -> None:
    try:
        if not (size := aura.call(MeasureReflection())).pages:
            return
        aura.tell("Your agent can read what you typed in those conversations and propose memories.")
        if reflecting.program_of(setup):
            aura.tell(reflecting.terms(size, setup.basics.title))
            if _ask("Reflect now?", False):
                aura.tell(reflecting.reflect(aura, setup, size)[1])
                return
        aura.tell("`aura reflect` does that whenever you like.")
    except Refused as refusal:
        aura.tell(refusal.message)


def _offer(
    aura: Invocation,
    source: str,
    command: str,
    preview: Extract | ImportMarkdown,
    create: Extract | ImportMarkdown,
) -> None:
    try:
        found = aura.call(preview)
        if found.leads:
            leads = counted(len(found.leads), "lead")
            aura.tell(f"Found {leads} in what recurs across {source}. See `aura extract`.")
        counts = f"{counted(len(found.candidates), 'memory candidate')} from {source}"
        if found.candidates and _ask(f"Preview {counts}?", True):
            aura.tell("\n".join(listed(found.candidates[:CANDIDATES_SHOWN_MAX])))
            if more := len(found.candidates[CANDIDATES_SHOWN_MAX:]):
                aura.tell(f"\nAnd {more:,} more. `{command}` shows them all.")
            # A long file would bury the few candidates that came from the person's own words.
            if _ask(f"\nPut {counts} in the inbox, for you to sign or reject?", not more):
                created = counted(aura.call(create).created, "candidate")
                aura.tell(f"Created {created}. Sign them with `aura open` or `aura review`.")
    except Refused as refusal:
        aura.tell(refusal.message)
