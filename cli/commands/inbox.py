import click

from aura.cli import describing
from aura.cli.invocation import Invocation, aura_command
from aura.schema.review import INBOX_ITEMS_MAX, Inbox


@aura_command
@click.option(
    "--limit",
    type=click.IntRange(1, INBOX_ITEMS_MAX),
    default=50,
    show_default=True,
    help="The most items.",
)
@click.option("--full", is_flag=True, help="Add reasons and evidence.")
def command(aura: Invocation, limit: int, full: bool) -> None:
    """List what awaits a person's signature."""
    inbox = aura.call(Inbox(limit=limit))
    blocks = [describing.awaiting(item, full=full) for item in inbox.items]
    blocks.append(
        f"Waiting: {inbox.total}. Go through them with `aura review` or `aura open`."
        if inbox.total
        else "The inbox is empty."
    )
    aura.answer(inbox, "\n\n".join(blocks))
