"""What the toolset commands share."""

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.wording import counted
from aura.schema.events import conversations_meant
from aura.schema.toolsets import SwitchToolset, Toolset, Toolsets


def _state(toolset: Toolset) -> str:
    if toolset.enabled:
        return "on everywhere" if toolset.everywhere else "on"
    if toolset.conversations:
        return f"on in {counted(len(toolset.conversations), 'conversation')}"
    return "off"


def show(aura: Invocation, found: Toolsets) -> None:
    lines = [f"{each.name}: {_state(each)}\n  {' '.join(each.tools)}" for each in found.toolsets]
    aura.answer(found, "\n".join(lines))


def switch_command(enabled: bool, help: str) -> click.Command:
    @aura_command
    @click.argument("name")
    @click.option("--all", "everywhere", is_flag=True, help="In every workspace.")
    @click.option("--session", metavar="S", help="Only in this conversation.")
    def command(aura: Invocation, name: str, everywhere: bool, session: str | None) -> None:
        if everywhere and session:
            raise click.UsageError("Give --all or --session, not both.")
        request = SwitchToolset(name=name, enabled=enabled, everywhere=everywhere)
        request.conversation = conversations_meant(session)[0] if session else None
        show(aura, aura.call(request))

    command.help = help
    return command
