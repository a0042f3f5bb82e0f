from aura.cli.invocation import Invocation, aura_command
from aura.schema.runs import ListRuns
from aura.schema.times import local_time


@aura_command
def command(aura: Invocation) -> None:
    """List runs: the active ones, then the latest."""
    reply = aura.call(ListRuns())
    lines = [
        f"{run.id}  {local_time(run.changed)}  {run.status:<9}  "
        f"{run.completed}/{run.steps}  {run.topic}"
        for run in reply.runs
    ]
    aura.answer(reply, "\n".join(lines) or "No runs yet. Confirm a plan, then `aura run start`.")
