"""The command that names the conversations behind code."""

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.blame import Blame

commands = CommandGroup()


@commands.add("blame")
@click.argument("target", metavar="COMMIT|FILE:LINE")
def blame_command(aura: Invocation, target: str) -> None:
    """Name the conversation, the prompt and the edit behind a commit or a line.

    It also lists the signed memories that depend on the files. The evidence is the edits and
    `git commit` calls that were captured, so no Git hook or trailer is needed.
    """
    found = aura.call(Blame(target=target))
    aura.answer(found, found.text())
