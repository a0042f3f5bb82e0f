from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.maps import read_start
from aura.cli.wording import counted
from aura.daemon.sessions.ariadne.execution import FILE_BYTES_MAX, check_execution


@aura_command
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def command(aura: Invocation, file: Path) -> None:
    """List every fault of a brainstorm-execution.json, without a daemon. `-` is standard input."""
    checked = check_execution(read_start(file, FILE_BYTES_MAX))
    run = f", with a run that is {checked.run}" if checked.run else ""
    valid = f"valid ({counted(checked.nodes, 'node')}{run})"
    lines = [f"{file}: {valid if checked.ok else counted(len(checked.faults), 'fault')}"]
    lines += [f"  {fault.code}: {fault}" for fault in checked.faults]
    lines += [f"  warning {fault.code}: {fault}" for fault in checked.warnings]
    aura.answer(checked, "\n".join(lines), ok=checked.ok)
