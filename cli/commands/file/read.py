from typing import Any, get_args

import click

from aura.cli.editing import encoding_option
from aura.cli.invocation import Invocation, aura_command
from aura.schema.files import BUDGET_CHARS, BUDGET_CHARS_MAX, Mode, ReadFiles


@aura_command
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode), case_sensitive=False),
    default="auto",
    help="Default: what the other options imply; else the text if it fits, or its map.",
)
@click.option("--symbol", metavar="NAME", help="Show this symbol, heading or key path.")
@click.option("--phrase", metavar="T", help="Search for this, or with --mode around show it.")
@click.option("--lines", metavar="A-B", help="Show these lines: 7, 7-20 or 7-.")
@click.option("--since", metavar="V", help="Show what changed since this version.")
@click.option("--kind", metavar="K", help="Map only this kind of symbol, such as class.")
@click.option("--context", type=click.IntRange(0, 1000), help="Lines on each side of a match.")
@click.option(
    "--budget",
    type=click.IntRange(100, BUDGET_CHARS_MAX),
    default=BUDGET_CHARS,
    show_default=True,
    help="Characters, shared among the files.",
)
@encoding_option
def command(aura: Invocation, paths: tuple[str, ...], **options: Any) -> None:
    """Show as much of each file as an intent needs."""
    readings = aura.call(ReadFiles(paths=list(paths), **options))
    aura.answer(readings, readings.for_model(), ok=not any(each.error for each in readings.files))
