from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command, output_option
from aura.schema.daemon import ExportHtml


@aura_command
@output_option
@click.option("--sessions", is_flag=True, help="Add whole conversations.")
@click.option("--archive", is_flag=True, help="Add the list of all events.")
def command(aura: Invocation, output: Path, sessions: bool, archive: bool) -> None:
    """Write the review pages as one read-only file.

    By default it has decisions, candidates, history (rejections and your reasons included) and
    the lines that they quote.
    """
    aura.save(output, aura.call(ExportHtml(sessions=sessions, archive=archive)).html)
