from typing import Any, get_args

import click

from aura.cli.invocation import Invocation, aura_command, idempotency_option
from aura.cli.maps import answer_run
from aura.schema.runs import Cited, ReportStep, Result


@aura_command
@click.argument("run")
@click.argument("node")
@click.argument("outcome", type=click.Choice(get_args(Result), case_sensitive=False))
@click.option("--summary", required=True, help="What happened.")
@click.option(
    "--evidence", multiple=True, help="An event id, a call id or a quotation. Repeatable."
)
@click.option(
    "--shows",
    type=(int, str),
    multiple=True,
    metavar="N EVIDENCE",
    help="Evidence for criterion N. Repeatable.",
)
@click.option("--output", "outputs", multiple=True, help="A path or link of what was made.")
@click.option("--route", help="For a completed decision.")
@idempotency_option
def command(
    aura: Invocation, evidence: tuple[str, ...], shows: tuple[tuple[int, str], ...], **fields: Any
) -> None:
    """Report on the running node."""
    cited: list[Cited | str] = [
        *evidence,
        *(Cited(source, criterion) for criterion, source in shows),
    ]
    answer_run(aura, aura.call(ReportStep(evidence=cited, **fields)))
