"""Agents' todos, and the inline markers that change them."""

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.todos import ListMarkers, ListTodos, SwitchMarker

commands = CommandGroup(__doc__)


@commands.add("list")
@click.option("--session", metavar="S", help="The conversation. Default: the latest with todos.")
@click.option("--all", "include_deleted", is_flag=True, help="Also show removed todos.")
def list_command(aura: Invocation, session: str | None, include_deleted: bool) -> None:
    """List a conversation's todos."""
    found = aura.call(ListTodos(session=session, include_deleted=include_deleted))
    if session and not found.conversation:
        aura.tell(f"This workspace has no session {session}. Check the id and --workspace.")
    aura.answer(found, found.for_model())


@commands.add("markers")
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@click.argument("name", required=False)
def markers_command(aura: Invocation, switch: str | None, name: str | None) -> None:
    """List the kinds of inline marker, or switch them all, or the one called NAME."""
    found = aura.call(SwitchMarker(enabled=switch == "on", name=name) if switch else ListMarkers())
    lines = [f"Markers are {'on' if found.enabled else 'off'}."]
    for kind in found.markers:
        lines.append(f"{kind.name}: {'on' if kind.enabled else 'off'}")
        lines += [f"  {text}" for text in (kind.description, kind.problem) if text]
    aura.answer(found, "\n".join(lines))
