"""Switch the agents' further tools on and off."""

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.cli.wording import counted
from aura.schema.events import conversations_meant
from aura.schema.toolsets import ListToolsets, SwitchToolset, Toolset, Toolsets

commands = CommandGroup(__doc__)


def _state(toolset: Toolset) -> str:
    if toolset.enabled:
        return "on everywhere" if toolset.everywhere else "on"
    if toolset.conversations:
        return f"on in {counted(len(toolset.conversations), 'conversation')}"
    return "off"


def _answer_toolsets(aura: Invocation, found: Toolsets) -> None:
    lines = [f"{each.name}: {_state(each)}\n  {' '.join(each.tools)}" for each in found.toolsets]
    aura.answer(found, "\n".join(lines))


def _add_switch_command(enabled: bool, help: str) -> None:
    @commands.add("enable" if enabled else "disable", help)
    @click.argument("name")
    @click.option("--all", "everywhere", is_flag=True, help="In every workspace.")
    @click.option("--session", metavar="S", help="Only in this conversation.")
    def command(aura: Invocation, name: str, everywhere: bool, session: str | None) -> None:
        if everywhere and session:
            raise click.UsageError("Give --all or --session, not both.")
        request = SwitchToolset(name=name, enabled=enabled, everywhere=everywhere)
        request.conversation = conversations_meant(session)[0] if session else None
        _answer_toolsets(aura, aura.call(request))


_add_switch_command(False, "Keep agents from a toolset in this workspace.")
_add_switch_command(True, "Let agents use a toolset in this workspace.")


@commands.add("list")
def list_command(aura: Invocation) -> None:
    """List the toolsets, their tools, and whether each is on here."""
    _answer_toolsets(aura, aura.call(ListToolsets()))
