from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.sources import SearchSources, SearchSourcesBatch


@aura_command
@click.argument("questions", nargs=-1, required=True, metavar="QUESTION...")
@click.option("--limit", type=click.IntRange(1, 20), help="Passages for each question.")
@click.option("--max-sources", type=click.IntRange(1, 10), help="Pages to read for each product.")
@click.option("--site", metavar="DOMAIN", help="Keep to this domain.")
def command(aura: Invocation, questions: tuple[str, ...], **options: Any) -> None:
    """Find verbatim passages that answer a quoted question, or each of several."""
    given = {name: value for name, value in options.items() if value}
    if len(questions) == 1:
        evidence = aura.call(SearchSources(question=questions[0], **given))
        return aura.answer(evidence, evidence.described())
    batch = aura.call(SearchSourcesBatch(questions=list(questions), **given))
    aura.answer(batch, batch.described(), ok=not any(each.error for each in batch.results))
