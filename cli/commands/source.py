"""Get evidence from official documentation."""

from typing import Any

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.sources import (
    FETCH_CHARS,
    FETCH_CHARS_MAX,
    FetchSource,
    ListSources,
    RouteQuestion,
    SearchSources,
    SearchSourcesBatch,
)

commands = CommandGroup(__doc__)


@commands.add("fetch")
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
def fetch_command(aura: Invocation, **options: Any) -> None:
    """Print a page as Markdown, and on stderr its evidence id and date."""
    fetched = aura.call(FetchSource(**options))
    aura.answer(fetched, fetched.text)
    if not aura.as_json:
        aura.tell(fetched.described())


@commands.add("list")
def list_command(aura: Invocation) -> None:
    """List the registry's products and their pages."""
    sources = aura.call(ListSources())
    aura.answer(sources, f"{sources.for_model()}\n\nAdd your own in {sources.path}")


@commands.add("route")
@click.argument("question", nargs=-1, required=True)
def route_command(aura: Invocation, question: tuple[str, ...]) -> None:
    """Name the products that QUESTION would be searched under. This uses no network."""
    routed = aura.call(RouteQuestion(question=" ".join(question)))
    aura.answer(routed, routed.note or "\n".join(routed.entities))


@commands.add("search")
@click.argument("questions", nargs=-1, required=True, metavar="QUESTION...")
@click.option("--limit", type=click.IntRange(1, 20), help="Passages for each question.")
@click.option("--max-sources", type=click.IntRange(1, 10), help="Pages to read for each product.")
@click.option("--site", metavar="DOMAIN", help="Keep to this domain.")
@click.option("--batch", is_flag=True, help="Take each argument as a question of its own.")
def search_command(
    aura: Invocation, questions: tuple[str, ...], batch: bool, **options: Any
) -> None:
    """Find verbatim passages that answer QUESTION, which must name the product."""
    given = {name: value for name, value in options.items() if value}
    if not batch:
        evidence = aura.call(SearchSources(question=" ".join(questions), **given))
        return aura.answer(evidence, evidence.described())
    reply = aura.call(SearchSourcesBatch(questions=list(questions), **given))
    aura.answer(reply, reply.described(), ok=not any(each.error for each in reply.results))
