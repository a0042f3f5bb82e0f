from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import map_option, read_start
from aura.cli.wording import counted
from aura.daemon.sessions.ariadne.execution import FILE_BYTES_MAX, plan_in
from aura.schema.plans import WritePlan


@aura_command
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@map_option
def command(aura: Invocation, file: Path, map: str | None) -> None:
    """Give a map the plan in a JSON file: an export, or `{"graph": ..., "uncovered": ...}`."""
    plan = plan_in(read_start(file, FILE_BYTES_MAX))
    reply = aura.call(WritePlan(plan.graph, plan.uncovered, map))
    aura.answer(reply, f"Saved {counted(len(reply.steps), 'node')}. Next: `aura plan confirm`.")
