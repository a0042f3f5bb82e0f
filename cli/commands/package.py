from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.package import BUDGET_BYTES_DEFAULT, BUDGET_BYTES_MAX, BUDGET_BYTES_MIN, Package


@aura_command
@click.option("--task", default="", help="Rank by this, and add evidence that bears on it.")
@click.option(
    "--budget",
    type=click.IntRange(BUDGET_BYTES_MIN, BUDGET_BYTES_MAX),
    default=BUDGET_BYTES_DEFAULT,
    show_default=True,
    metavar="BYTES",
    help="The most that it may take.",
)
@click.option("--session", metavar="S", help="Record that this conversation was given it.")
def command(aura: Invocation, **options: Any) -> None:
    """Print the context that a new conversation starts from."""
    packaged = aura.call(Package(**options))
    aura.answer(packaged, packaged.markdown)
