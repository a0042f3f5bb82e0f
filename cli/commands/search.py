"""The command that searches a workspace."""

from typing import Any, get_args

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.overview import SearchAll
from aura.schema.search import HITS_BY_DEFAULT, HITS_MAX, Search
from aura.schema.sessions import Host
from aura.schema.times import local_time

commands = CommandGroup()


@commands.add("search")
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1, HITS_MAX), default=HITS_BY_DEFAULT, help="The most hits."
)
@click.option("--kind", metavar="KIND", help="Such as memory, taste, note, prompt, reply or tool.")
@click.option("--tool", metavar="NAME", help="Only calls and results of this tool.")
@click.option("--failed", is_flag=True, help="Only what failed, by its command or its output.")
@click.option("--session", metavar="S", help="Only this conversation.")
@click.option(
    "--host",
    type=click.Choice(get_args(Host), case_sensitive=False),
    help="Only this host's conversations.",
)
@click.option("--since", metavar="TIME", help="From a date, or an age such as 3d.")
@click.option("--until", metavar="TIME", help="Up to a date, or an age.")
@click.option("--all", "everywhere", is_flag=True, help="Every workspace. Only for a person.")
def search_command(
    aura: Invocation, query: tuple[str, ...], everywhere: bool, **options: Any
) -> None:
    """Search memory, taste, prompts, replies and tool output, best first.

    Ask in plain words, in any language. For an exact phrase, let the quotation marks through
    your shell: aura search '"connection refused"'.
    """
    found = aura.call((SearchAll if everywhere else Search)(query=" ".join(query), **options))
    lines = [
        "\n  ".join([f"{hit.id}  {local_time(hit.time)}  {hit.label()}", *hit.lines()])
        for hit in found.hits
    ]
    nothing = "Nothing matches. Try other words or fewer filters."
    aura.answer(found, "\n".join([*(lines or [nothing]), *found.caveats()]))
