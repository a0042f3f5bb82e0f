"""The command that has the person's own agent propose memory from past conversations."""

import click

from aura.cli.invocation import CommandGroup, Invocation, to_option, yes_option
from aura.schema.errors import Refused
from aura.schema.hosts import HOSTS
from aura.schema.outbox import ListOutbox, SendMessage
from aura.schema.reflection import MeasureReflection
from aura.schema.sessions import HOST_NAMES

commands = CommandGroup()


def _recipient(aura: Invocation, conversation: str | None) -> str:
    if not conversation:
        return "the host that you prompt next"
    if found := aura.call(ListOutbox()).recipient(conversation):
        return HOST_NAMES[found.host]
    raise Refused("not_found", f"No open conversation is {conversation!r}. See `aura outbox list`.")


@commands.add("reflect")
@click.option("--host", type=click.Choice(HOSTS), help="Default: the first one connected here.")
@click.option("--outbox", is_flag=True, help="Ask a conversation of yours, and run no host.")
@to_option
@click.option("--again", is_flag=True, help="Start from the beginning of the history.")
@click.option("--dry-run", is_flag=True, help="Only say how much would be sent, and where.")
@yes_option
def reflect_command(
    aura: Invocation,
    host: str | None,
    outbox: bool,
    to: str | None,
    again: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Have your agent read what you said since the last reflection, and propose memories.

    It runs a connected host with only Aura's reading and proposing tools, after saying how much
    text that sends. You can interrupt it, and go on later.
    """
    from aura.cli.hosts import reflecting

    if host and (outbox or to):
        raise click.UsageError("Give --host to run a host, or --outbox to ask a conversation.")
    size = aura.call(MeasureReflection(again=again))
    if not size.pages:
        aura.answer(size, "Nothing new to reflect on. `aura session import` brings in old logs.")
        return
    setup = None if outbox or to else reflecting.chosen(aura, host)
    terms = reflecting.terms(size, setup.basics.title if setup else _recipient(aura, to))
    if dry_run:
        aura.answer(size, terms)
        return
    if not aura.client.is_person():
        raise Refused(
            "person_only",
            "Only a person may have a model run. Run `aura reflect` in a terminal of your own. "
            "In a conversation, the agent can call the tool aura_reflect.",
        )
    aura.tell(terms)
    aura.confirm("Reflect?", yes=yes)
    if setup:
        aura.answer(*reflecting.reflect(aura, setup, size))
    else:
        sent = aura.call(SendMessage(text=size.request, conversation=to))
        aura.answer(sent, f"Queued {sent.id}. `aura outbox list` shows when it arrives.")
