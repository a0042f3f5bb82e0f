import click
from msgspec import to_builtins

from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.wording import counted
from aura.schema.hosts import Exclude
from aura.schema.ledger import Forget


@aura_command
@click.option("--erase", is_flag=True, help="Also erase all that it holds, signed memory included.")
@yes_option
def command(aura: Invocation, erase: bool, yes: bool) -> None:
    """Keep this workspace and its subfolders out of capture, even under `connect --all`."""
    reply = to_builtins(aura.call(Exclude())) | {"erased": 0}
    lines = ["This workspace is excluded. `aura workspace include` takes that back."]
    if held := aura.call(Forget(all=True, preview=True)).matched:
        question = (
            f"Erase the text of its {counted(held, 'event')}, signed memory included? "
            "This cannot be undone."
        )
        if erase if yes else click.confirm(question, default=False, err=True):
            reply["erased"] = aura.call(Forget(all=True)).erased
            lines.append(f"Erased the text of {counted(reply['erased'], 'event')}.")
        else:
            lines.append("What it holds stays, until you run `aura forget --all`.")
    aura.answer(reply, "\n".join(lines))
