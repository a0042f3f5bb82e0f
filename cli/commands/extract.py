from typing import Any

import click

from aura.cli.candidates import described
from aura.cli.invocation import Invocation, aura_command
from aura.schema.extraction import Extract
from aura.schema.review import CANDIDATES_MAX


@aura_command
@click.argument("keys", nargs=-1)
@click.option("--create", is_flag=True, help="Put the candidates in the inbox.")
@click.option("--session", metavar="S", help="Only this conversation.")
@click.option("--since", metavar="TIME", help="From a date, or an age such as 3d.")
@click.option(
    "--limit",
    type=click.IntRange(1, CANDIDATES_MAX),
    default=30,
    show_default=True,
    help="The most candidates.",
)
def command(aura: Invocation, keys: tuple[str, ...], **options: Any) -> None:
    """Preview memory candidates found by rule in what you said and in unresolved failures.

    Nothing is created without --create. KEYS, from a preview, choose among the candidates.
    """
    found = aura.call(Extract(keys=list(keys), **options))
    aura.answer(found, described(found, to_create="Add --create, and keys to take only those."))
