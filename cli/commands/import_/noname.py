from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.wording import counted, indented
from aura.schema.noname import ImportNoname, NonameImported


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


@aura_command
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--dry-run", "--preview", "preview", is_flag=True, help="Only show what would come.")
@yes_option
def command(aura: Invocation, path: Path | None, preview: bool, yes: bool) -> None:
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
