"""How you like things done. Change one with `aura review ID pause|resume|edit|retire`."""

from typing import Any, get_args

import click

from aura.cli import memory_text
from aura.cli.invocation import CommandGroup, Invocation, idempotency_option, signer_option
from aura.schema.taste import (
    CardCreate,
    CardEdit,
    CardImage,
    CardPart,
    CardQueue,
    CardSplit,
    ListTaste,
    RequestedAction,
    TasteAdd,
    TastePropose,
    TasteReview,
)

commands = CommandGroup(__doc__)
cards = CommandGroup("Group tastes under cards. Accept, pause or retire one with `aura review`.")
commands.add_command(cards, "card")

image_option = click.option(
    "--image",
    type=(str, str, int, str),
    metavar="MODEL PROMPT SEED VERSION",
    callback=lambda ctx, option, given: given and CardImage(*given),
    help="How to make its picture.",
)


@commands.add("add")
@click.argument("attitude")
@click.option("--example", default="", help="Something done the way you like.")
@click.option("--avoid", default="", help="Something not to do.")
@click.option("--reason", default="", help="Why it is worth keeping.")
@click.option(
    "--scope",
    type=click.Choice(["project", "user"], case_sensitive=False),
    default="project",
    help="`user` holds in every workspace. Default: project.",
)
@click.option("--source", multiple=True, help="Propose it as noticed in this evidence.")
@idempotency_option
def add_command(aura: Invocation, source: list[str], **fields: Any) -> None:
    """State a preference. It is active at once on your terminal, and else awaits signing."""
    filed = aura.call(TastePropose(source=source, **fields) if source else TasteAdd(**fields))
    everywhere = " It holds in every workspace." * (fields["scope"] == "user")
    aura.answer(filed, f"{filed.status} {filed.id}\n{filed.message}{everywhere}")


@commands.add("list")
@click.option("--retired", is_flag=True, help="Include what is retired.")
def list_command(aura: Invocation, retired: bool) -> None:
    """List tastes and cards: this workspace's and your own."""
    reply = aura.call(ListTaste(retired=retired))
    text = "\n\n".join(map(memory_text.taste, [*reply.tastes, *reply.cards]))
    aura.answer(reply, text or "There is no taste yet. State one with `aura taste add`.")


@commands.add("request")
@click.argument("id")
@click.argument("action", type=click.Choice(get_args(RequestedAction), case_sensitive=False))
@click.option("--text", "attitude", help="For edit: the new words.")
@click.option("--reason", default="", help="Why, for the person to read.")
def request_command(aura: Invocation, **fields: Any) -> None:
    """Ask the person to change a taste."""
    filed = aura.call(TasteReview(**fields))
    aura.answer(filed, f"{filed.status} {filed.id}\n{filed.message}")


@cards.add("create")
@click.argument("tastes", nargs=-1, required=True)
@click.option("--title", required=True, help="Its name.")
@click.option("--attitude", required=True, help="What its tastes have in common.")
@click.option("--tensions", default="", help="Where they pull against each other.")
@click.option("--influence", default="", help="How they should shape the work.")
@image_option
def card_create_command(aura: Invocation, **fields: Any) -> None:
    """Group the tastes with these ids under a new card."""
    made = aura.call(CardCreate(**fields))
    aura.answer(made, f"{made.status} {made.id}")


@cards.add("edit")
@click.argument("id")
@click.option("--title", help="Its name.")
@click.option("--attitude", help="What its tastes have in common.")
@click.option("--tensions", help="Where they pull against each other.")
@click.option("--influence", help="How they should shape the work.")
@image_option
@signer_option
def card_edit_command(aura: Invocation, **fields: Any) -> None:
    """Change a card, and bring its tastes up to their newest versions."""
    edited = aura.call(CardEdit(**fields))
    aura.answer(edited, f"{edited.status} {edited.id}")


@cards.add("queue")
@click.option(
    "--limit", type=click.IntRange(1, 100), default=5, show_default=True, help="The most cards."
)
def card_queue_command(aura: Invocation, limit: int) -> None:
    """List the cards most due for review."""
    reply = aura.call(CardQueue(limit=limit))
    aura.answer(reply, "\n\n".join(map(memory_text.taste, reply.cards)) or "There are no cards.")


@cards.add("split")
@click.argument("id")
@click.option(
    "--part",
    "parts",
    type=(str, str),
    multiple=True,
    required=True,
    metavar="TITLE ID,ID",
    help="A new card and its tastes. Give two or more.",
)
@signer_option
def card_split_command(
    aura: Invocation, id: str, parts: list[tuple[str, str]], signer: str
) -> None:
    """Retire a card, and share its tastes out among new ones."""
    shares = [CardPart(title, ids.replace(",", " ").split()) for title, ids in parts]
    reply = aura.call(CardSplit(id=id, parts=shares, signer=signer))
    aura.answer(reply, "\n\n".join(map(memory_text.taste, reply.cards)))
