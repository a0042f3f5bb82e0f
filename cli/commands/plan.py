"""A map's plan: tasks, decisions and checkpoints."""

from pathlib import Path
from typing import Any

import click

from aura.cli.commands.map import answer_export, map_option
from aura.cli.invocation import (
    CommandGroup,
    Invocation,
    export_option,
    signer_option,
    yes_option,
)
from aura.cli.wording import counted
from aura.schema.errors import Refused
from aura.schema.plans import ConfirmPlan, DiscardPlan, EditStep, WritePlan
from aura.schema.runs import ExportPlan, ReadPlan

commands = CommandGroup(__doc__)


def read_start(path: Path, limit: int) -> bytes:
    """Return at most one byte more than the limit. `-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            return bytes(file.read(limit + 1))
    except OSError as error:
        message = f"{path} cannot be read: {error.strerror}. Check the path."
        raise Refused("unreadable", message) from error


@commands.add("check")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def check_command(aura: Invocation, file: Path) -> None:
    """List every fault of a brainstorm-execution.json, without a daemon. `-` is standard input."""
    from aura.daemon.hosts.dsh.ariadne.execution import FILE_BYTES_MAX, check_execution

    checked = check_execution(read_start(file, FILE_BYTES_MAX))
    run = f", with a run that is {checked.run}" if checked.run else ""
    valid = f"valid ({counted(checked.nodes, 'node')}{run})"
    lines = [f"{file}: {valid if checked.ok else counted(len(checked.faults), 'fault')}"]
    lines += [f"  {fault.code}: {fault}" for fault in checked.faults]
    lines += [f"  warning {fault.code}: {fault}" for fault in checked.warnings]
    aura.answer(checked, "\n".join(lines), ok=checked.ok)


@commands.add("confirm")
@map_option
@signer_option
@yes_option
def confirm_command(aura: Invocation, map: str | None, signer: str, yes: bool) -> None:
    """Read a plan and sign it, so that it can be run."""
    request = ConfirmPlan(signer, map=map)
    if aura.client.is_person() and not yes:
        board = aura.call(ReadPlan(map))
        request.map, request.version = board.map, board.version
        aura.tell(board.in_full())
        aura.confirm("Confirm this plan?", yes=False)
    aura.answer(aura.call(request), "Confirmed. Next: `aura run start`.")


@commands.add("discard")
@map_option
@yes_option
def discard_command(aura: Invocation, map: str | None, yes: bool) -> None:
    """Drop a map's plan and go back to exploring. The pool and past runs are kept."""
    request = DiscardPlan(map=map)
    if aura.client.is_person() and not yes:
        board = aura.call(ReadPlan(map))
        request.map, request.version = board.map, board.version
        aura.confirm(f"Drop the plan for {board.topic!r}?", yes=False)
    aura.answer(aura.call(request), "The map is open for exploring again.")


@commands.add("edit")
@click.argument("node")
@click.option("--title", help="Its new title.")
@click.option("--instruction", help="What the agent is told to do.")
@click.option("--criterion", "criteria", multiple=True, help="Repeatable. They replace the old.")
@click.option("--input", "inputs", multiple=True, help="What it needs. Repeatable, as above.")
@click.option("--output", "outputs", multiple=True, help="What it makes. Repeatable, as above.")
@map_option
def edit_command(aura: Invocation, **fields: Any) -> None:
    """Reword one node of a plan. For its structure, export it, edit that, and write it back."""
    reply = aura.call(EditStep(**{name: value for name, value in fields.items() if value != ()}))
    aura.answer(reply, "Saved. Next: `aura plan confirm`.")


@commands.add("export")
@click.option(
    "--format",
    type=click.Choice(["markdown", "json"], case_sensitive=False),
    help="Default: by the file's name, or else markdown.",
)
@click.option("--run", metavar="ID", help="Default: the plan's latest run.")
@export_option
@map_option
def export_command(aura: Invocation, output: Path | None, format: Any, **fields: Any) -> None:
    """Write a plan and its run as Markdown with Mermaid, or as execution JSON."""
    format = format or ("json" if output and output.suffix.lower() == ".json" else "markdown")
    answer_export(aura, aura.call(ExportPlan(format=format, **fields)), output)


@commands.add("show")
@map_option
def show_command(aura: Invocation, map: str | None) -> None:
    """Show a map's plan in full."""
    board = aura.call(ReadPlan(map))
    aura.answer(board, board.in_full())


@commands.add("write")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@map_option
def write_command(aura: Invocation, file: Path, map: str | None) -> None:
    """Give a map the plan in a JSON file: an export, or `{"graph": ..., "uncovered": ...}`."""
    from aura.daemon.hosts.dsh.ariadne.execution import FILE_BYTES_MAX, plan_in

    plan = plan_in(read_start(file, FILE_BYTES_MAX))
    reply = aura.call(WritePlan(plan.graph, plan.uncovered, map))
    aura.answer(reply, f"Saved {counted(len(reply.steps), 'node')}. Next: `aura plan confirm`.")
