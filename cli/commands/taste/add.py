from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command, idempotency_option
from aura.schema.taste import TasteAdd, TastePropose


@aura_command
@click.argument("attitude")
@click.option("--example", default="", help="Something done the way you like.")
@click.option("--avoid", default="", help="Something not to do.")
@click.option("--reason", default="", help="Why it is worth keeping.")
@click.option(
    "--scope",
    type=click.Choice(["project", "user"], case_sensitive=False),
    default="project",
    help="`user` holds in every workspace. Default: project.",
)
@click.option("--source", multiple=True, help="Propose it as noticed in this evidence.")
@idempotency_option
def command(aura: Invocation, source: list[str], **fields: Any) -> None:
    """State a preference. It is active at once on your terminal, and else awaits signing."""
    filed = aura.call(TastePropose(source=source, **fields) if source else TasteAdd(**fields))
    everywhere = " It holds in every workspace." * (fields["scope"] == "user")
    aura.answer(filed, f"{filed.status} {filed.id}\n{filed.message}{everywhere}")
