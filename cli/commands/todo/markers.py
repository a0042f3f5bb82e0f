import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.todos import ListMarkers, SwitchMarker


@aura_command
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@click.argument("name", required=False)
def command(aura: Invocation, switch: str | None, name: str | None) -> None:
    """List the kinds of inline marker, or switch them all, or the one called NAME."""
    found = aura.call(SwitchMarker(enabled=switch == "on", name=name) if switch else ListMarkers())
    lines = [f"Markers are {'on' if found.enabled else 'off'}."]
    for kind in found.markers:
        lines.append(f"{kind.name}: {'on' if kind.enabled else 'off'}")
        lines += [f"  {text}" for text in (kind.description, kind.problem) if text]
    aura.answer(found, "\n".join(lines))
