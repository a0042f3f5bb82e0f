import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.todos import ListTodos


@aura_command
@click.option("--session", metavar="S", help="The conversation. Default: the latest with todos.")
@click.option("--all", "include_deleted", is_flag=True, help="Also show removed todos.")
def command(aura: Invocation, session: str | None, include_deleted: bool) -> None:
    """List a conversation's todos."""
    found = aura.call(ListTodos(session=session, include_deleted=include_deleted))
    if session and not found.conversation:
        aura.tell(f"This workspace has no session {session}. Check the id and --workspace.")
    aura.answer(found, found.for_model())
