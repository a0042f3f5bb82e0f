import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.projects import ReadProject


@aura_command
@click.option("--project", metavar="ID", help="Default: that of the latest map.")
def command(aura: Invocation, project: str | None) -> None:
    """Show a project's maps from every conversation."""
    reply = aura.call(ReadProject(project))
    is_empty = not (reply.maps or reply.related)
    aura.answer(
        reply, "No maps yet. Begin one: `aura map new TOPIC`." if is_empty else reply.for_model()
    )
