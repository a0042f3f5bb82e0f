from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.sources import SearchSources, SearchSourcesBatch


@aura_command
@click.argument("questions", nargs=-1, required=True, metavar="QUESTION...")
@click.option("--limit", type=click.IntRange(1, 20), help="Passages for each question.")
@click.option("--max-sources", type=click.IntRange(1, 10), help="Pages to read for each product.")
@click.option("--site", metavar="DOMAIN", help="Keep to this domain.")
@click.option("--batch", is_flag=True, help="Take each argument as a question of its own.")
def command(aura: Invocation, questions: tuple[str, ...], batch: bool, **options: Any) -> None:
    """Find verbatim passages that answer QUESTION, which must name the product."""
    given = {name: value for name, value in options.items() if value}
    if not batch:
        evidence = aura.call(SearchSources(question=" ".join(questions), **given))
        return aura.answer(evidence, evidence.described())
    reply = aura.call(SearchSourcesBatch(questions=list(questions), **given))
    aura.answer(reply, reply.described(), ok=not any(each.error for each in reply.results))
