from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.sources import FETCH_CHARS, FETCH_CHARS_MAX, FetchSource


@aura_command
@click.argument("url")
@click.option(
    "--max-chars",
    type=click.IntRange(100, FETCH_CHARS_MAX),
    default=FETCH_CHARS,
    show_default=True,
    help="The most to print.",
)
@click.option("--offset", type=click.IntRange(0), default=0, help="Start at this character.")
@click.option("--refresh", is_flag=True, help="Ask the site even if the copy is recent.")
def command(aura: Invocation, **options: Any) -> None:
    """Print a page as Markdown, and on stderr its evidence id and date."""
    fetched = aura.call(FetchSource(**options))
    aura.answer(fetched, fetched.text)
    if not aura.as_json:
        aura.tell(fetched.described())
