from pathlib import Path
from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command, export_option
from aura.cli.maps import answer_export, map_option
from aura.schema.maps import ExportMap


@aura_command
@click.option(
    "--format",
    type=click.Choice(["markdown", "canvas"], case_sensitive=False),
    help="Default: by the file's name, or else markdown.",
)
@click.option(
    "--notes/--no-notes", default=True, help="Your personal notes. Agents never get them."
)
@export_option
@map_option
def command(aura: Invocation, output: Path | None, format: Any, **fields: Any) -> None:
    """Write a map as Markdown, or as JSON Canvas for Obsidian."""
    format = format or ("canvas" if output and output.suffix.lower() == ".canvas" else "markdown")
    answer_export(aura, aura.call(ExportMap(format=format, **fields)), output)
