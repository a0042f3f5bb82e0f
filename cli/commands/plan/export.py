from pathlib import Path
from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command, export_option
from aura.cli.maps import answer_export, map_option
from aura.schema.runs import ExportPlan


@aura_command
@click.option(
    "--format",
    type=click.Choice(["markdown", "json"], case_sensitive=False),
    help="Default: by the file's name, or else markdown.",
)
@click.option("--run", metavar="ID", help="Default: the plan's latest run.")
@export_option
@map_option
def command(aura: Invocation, output: Path | None, format: Any, **fields: Any) -> None:
    """Write a plan and its run as Markdown with Mermaid, or as execution JSON."""
    format = format or ("json" if output and output.suffix.lower() == ".json" else "markdown")
    answer_export(aura, aura.call(ExportPlan(format=format, **fields)), output)
