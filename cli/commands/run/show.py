import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import evidence_text
from aura.schema.runs import ListRuns, ReadPlan


@aura_command
@click.argument("run", required=False)
def command(aura: Invocation, run: str | None) -> None:
    """Show a run with every attempt and its evidence. Default: the active or the latest one."""
    board = aura.call(ReadPlan(run=run or next((r.id for r in aura.call(ListRuns()).runs), None)))
    aura.answer(board, f"{board.outline()}\n\n{evidence_text(board)}")
