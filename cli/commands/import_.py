"""Bring in a ledger, an instructions file or a NoName database."""

from pathlib import Path

import click

from aura.cli.candidates import described
from aura.cli.invocation import (
    FILE,
    CommandGroup,
    Invocation,
    refuse_if_missing,
    user_option,
    yes_option,
)
from aura.cli.wording import counted, indented
from aura.schema.extraction import ImportMarkdown
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.ledger import ImportJsonl, Scope
from aura.schema.noname import ImportNoname, NonameImported

commands = CommandGroup(__doc__)


@commands.add("jsonl")
@click.argument("file", type=FILE)
@user_option
@yes_option
def jsonl_command(aura: Invocation, file: Path, scope: Scope, yes: bool) -> None:
    """Restore what `aura export jsonl` wrote, into a workspace that has no events."""
    if aura.client.is_person():
        refuse_if_missing(file)
        aura.confirm(f"Restore {file}, and trust the memory that is signed in it?", yes=yes)
    done = aura.call(ImportJsonl(path=str(file.resolve()), scope=scope))
    aura.answer(done, f"Restored {counted(done.events, 'event')}.\n{done.checkpoint}")


@commands.add("markdown")
@click.argument("file", type=FILE, required=False)
@click.option("--notes", is_flag=True, help="Instead, take the notes that hosts saved themselves.")
@click.option("--dry-run", "--preview", "preview", is_flag=True, help="Only show the candidates.")
def markdown_command(aura: Invocation, file: Path | None, notes: bool, preview: bool) -> None:
    """Turn the rules in a CLAUDE.md or AGENTS.md into candidates for you to sign."""
    if notes == bool(file):
        raise click.UsageError("Give either a FILE or --notes.")
    path, hosts = (str(file.resolve()), []) if file else ("", list(KNOWN_HOSTS))
    found = aura.call(ImportMarkdown(path=path, preview=preview, notes_of=hosts))
    aura.answer(found, described(found, to_create="Leave out --dry-run to create them."))


def _described(found: NonameImported, verb: str) -> str:
    counts = ", ".join(counted(n, what.removesuffix("s")) for what, n in found.counts.items())
    lines = [f"{verb} {counts or 'nothing new'}."]
    if found.known:
        lines.append(f"Brought by an earlier import: {counted(found.known, 'row')}.")
    if found.everywhere:
        lines.append(f"In force in every workspace: {counted(found.everywhere, 'taste')}.")
    lines.append(
        f"Checked {counted(found.hashes_checked, 'hash', 'hashes')}. NoName hashes only evidence, "
        "so an edit to its memory or taste cannot be seen."
    )
    return "\n".join([*lines, *["Left behind:"] * bool(found.notes), *map(indented, found.notes)])


@commands.add("noname")
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--dry-run", "--preview", "preview", is_flag=True, help="Only show what would come.")
@yes_option
def noname_command(aura: Invocation, path: Path | None, preview: bool, yes: bool) -> None:
    """Bring over a NoName database, history included. By default it is .noname/harness.db here.

    What was approved in NoName is signed in Aura, under the same names and dates.
    """
    source = str((path or aura.workspace).resolve())
    if preview or not yes:
        found = aura.call(ImportNoname(path=source, preview=True))
        if preview or not found.counts:
            aura.answer(found, _described(found, "This would bring"))
            return
        aura.tell(_described(found, "This brings"))
        aura.confirm("Import it, and trust what is approved in it as signed by you?", yes=False)
    done = aura.call(ImportNoname(path=source))
    aura.answer(done, _described(done, "Brought"))
