"""What the commands for maps, plans and runs share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from aura.cli.invocation import LAYER, Invocation, aura_command, signer_option, to_option
from aura.cli.wording import counted, indented
from aura.schema.errors import Refused
from aura.schema.maps import Exported, MapChanged
from aura.schema.runs import Board, Drive, DriveRun, Promoted, RunChanged

map_option = click.option("--map", metavar="ID", help="Default: the map that changed last.")
run_option = click.option("--run", metavar="ID", help="Default: the active run.")
layer_option = click.option(
    "--layer", type=LAYER, help="For a memory. Default: mid for a task's result, and else high."
)


def node_options(command: Callable[..., None]) -> Callable[..., None]:
    marks = click.Choice(["unexplored", "exploring", "expanded", "parked"], case_sensitive=False)
    for option in (
        click.option("--status", type=marks, help="How far it is explored."),
        click.option("--next-step", help="What to do next about it."),
        click.option("--open-questions", help="What is still unknown."),
        click.option("--understanding", help="What is known so far."),
        click.option("--parent", metavar="NODE", help="A node's id, or `root`."),
    ):
        command = option(command)
    return command


def answer_change(aura: Invocation, reply: MapChanged) -> None:
    lines = [f"Added {each.id}: {each.title}" for each in reply.created]
    lines += [f"Already there as {each.id}: {each.title}" for each in reply.matched]
    lines += [f"Queued {reply.message}. See `aura outbox list`."] if reply.message else []
    done = f"Map {reply.map}: {'changed' if reply.events else 'nothing to change'}."
    aura.answer(reply, "\n".join(lines or [done]))


def answer_run(aura: Invocation, reply: RunChanged) -> None:
    place = f" at {reply.current}" if reply.current else ""
    aura.answer(reply, f"Run {reply.run} is {reply.status}{place}. {reply.advice}")


def answer_export(aura: Invocation, reply: Exported, output: Path | None) -> None:
    if reply.notes:
        aura.tell(
            f"This holds {counted(reply.notes, 'personal note')}. --no-notes leaves them out."
        )
    if output:
        aura.save(output, reply.text)
    else:
        aura.answer(reply, reply.text)


def answer_promoted(aura: Invocation, reply: Promoted) -> None:
    advice = " Sign it with `aura review`." * (reply.status in ("proposed", "already_pending"))
    aura.answer(reply, f"{reply.status} {reply.id}.{advice}")


def read_start(path: Path, limit: int) -> bytes:
    """Return at most one byte more than the limit. `-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            return bytes(file.read(limit + 1))
    except OSError as error:
        message = f"{path} cannot be read: {error.strerror}. Check the path."
        raise Refused("unreadable", message) from error


def evidence_text(board: Board) -> str:
    """Return each cited event with its real outcome, under the criterion that it is cited for."""
    lines = []
    for step, state in zip(
        board.plan.graph.nodes, board.run.steps if board.run else (), strict=False
    ):
        cited = state.attempts[-1].evidence if state.attempts else []
        lines += [f"Evidence for {step.id}:"] * bool(cited)
        for each in cited:
            claim = step.completion_criteria[each.criterion - 1 : each.criterion]
            lines.append(indented(": ".join([*claim, each.line()])))
    return "\n".join(lines)


def drive_command(action: Drive, help: str) -> click.Command:
    @run_option
    @click.option("--node", metavar="ID", help="Refuse unless the run is, or can go back, there.")
    @click.option("--reason", default="", help="It is kept, and the agent is told.")
    @signer_option
    def drive(aura: Invocation, **fields: Any) -> None:
        answer_run(aura, aura.call(DriveRun(action, **fields)))

    command = aura_command(to_option(drive) if action == "begin" else drive)
    command.help = help
    return command
