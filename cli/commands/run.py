"""Runs of a plan, which you drive node by node."""

from typing import Any, get_args

import click

from aura.cli.commands.map import answer_promoted, layer_option, map_option
from aura.cli.invocation import (
    CommandGroup,
    Invocation,
    idempotency_option,
    signer_option,
    to_option,
)
from aura.cli.wording import indented
from aura.schema.runs import (
    Board,
    Cited,
    Drive,
    DriveRun,
    ListRuns,
    Promote,
    ReadPlan,
    ReportStep,
    Result,
    RunChanged,
    StartRun,
    TakeStep,
)
from aura.schema.times import local_time

commands = CommandGroup(__doc__)

run_option = click.option("--run", metavar="ID", help="Default: the active run.")


def answer_run(aura: Invocation, reply: RunChanged) -> None:
    place = f" at {reply.current}" if reply.current else ""
    aura.answer(reply, f"Run {reply.run} is {reply.status}{place}. {reply.advice}")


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


def _add_drive_command(action: Drive, help: str) -> None:
    @run_option
    @click.option("--node", metavar="ID", help="Refuse unless the run is, or can go back, there.")
    @click.option("--reason", default="", help="It is kept, and the agent is told.")
    @signer_option
    def drive(aura: Invocation, **fields: Any) -> None:
        answer_run(aura, aura.call(DriveRun(action, **fields)))

    commands.add(action, help)(to_option(drive) if action == "begin" else drive)


_add_drive_command("approve", "Approve the checkpoint at which the run waits.")
_add_drive_command(
    "begin", "Send the current node's prompt to an agent. A failed node is tried again."
)
_add_drive_command("cancel", "End a run. Nothing that was done is rolled back.")
_add_drive_command("reject", "Reject the checkpoint at which the run waits.")
_add_drive_command("reset", "Take the running node back, so that it can be begun again.")
_add_drive_command("retry", "Make a blocked run ready again, at its node or an earlier one.")


@commands.add("list")
def list_command(aura: Invocation) -> None:
    """List runs: the active ones, then the latest."""
    reply = aura.call(ListRuns())
    lines = [
        f"{run.id}  {local_time(run.changed)}  {run.status:<9}  "
        f"{run.completed}/{run.steps}  {run.topic}"
        for run in reply.runs
    ]
    aura.answer(reply, "\n".join(lines) or "No runs yet. Confirm a plan, then `aura run start`.")


@commands.add("promote")
@click.argument("run")
@click.argument("node")
@click.argument("into", type=click.Choice(["memory", "node"], case_sensitive=False))
@click.option("--title", help="The memory's key, or the node's title.")
@layer_option
def promote_command(aura: Invocation, **fields: Any) -> None:
    """Make a memory candidate, or a new node of the map, of a node's result."""
    answer_promoted(aura, aura.call(Promote(**fields)))


@commands.add("report")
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
def report_command(
    aura: Invocation, evidence: tuple[str, ...], shows: tuple[tuple[int, str], ...], **fields: Any
) -> None:
    """Report on the running node."""
    cited: list[Cited | str] = [
        *evidence,
        *(Cited(source, criterion) for criterion, source in shows),
    ]
    answer_run(aura, aura.call(ReportStep(evidence=cited, **fields)))


@commands.add("show")
@click.argument("run", required=False)
def show_command(aura: Invocation, run: str | None) -> None:
    """Show a run with every attempt and its evidence. Default: the active or the latest one."""
    board = aura.call(ReadPlan(run=run or next((r.id for r in aura.call(ListRuns()).runs), None)))
    aura.answer(board, f"{board.outline()}\n\n{evidence_text(board)}")


@commands.add("start")
@map_option
def start_command(aura: Invocation, map: str | None) -> None:
    """Start a run of a map's confirmed plan. No agent is called yet."""
    answer_run(aura, aura.call(StartRun(map)))


@commands.add("step")
@run_option
def step_command(aura: Invocation, run: str | None) -> None:
    """Take the prompt of the node that was begun. The node is then running."""
    reply = aura.call(TakeStep(run))
    aura.answer(reply, reply.prompt)
