"""The command that adds up what agents used in every project."""

from datetime import datetime, timedelta

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.overview import Usage, Used

commands = CommandGroup()

_HEADINGS = ("Conversations", "Failures", "Input", "Output", "Cache read", "Cache write", "Cost")


def _cells(name: str, used: Used) -> list[str]:
    tokens = used.input, used.output, used.cache_read, used.cache_write
    known = [] if used.cost_usd is None else [f"${used.cost_usd:,.2f}"]
    cost = " + ".join(known + ["unknown"] * bool(used.unpriced_tokens))
    return [name, *(f"{n:,}" for n in (used.conversations, used.failures, *tokens)), cost]


@commands.add("usage")
@click.option("--since", metavar="TIME", help="From a date, or an age such as 30d.")
@click.option("--until", metavar="TIME", help="Up to a date, or an age.")
def usage_command(aura: Invocation, since: str | None, until: str | None) -> None:
    """Count conversations, failures, tokens and estimated cost, by day, project and model.

    It covers every project, or with --workspace only that one. Only a person may use it.
    """
    offset = (datetime.now().astimezone().utcoffset() or timedelta()) // timedelta(minutes=1)
    here = aura.workspace_given
    used = aura.call(Usage(since=since, until=until, only_here=here, offset_minutes=offset))
    rows: list[list[str]] = []
    for heading, group in (("Day", used.days), ("Project", used.projects), ("Model", used.models)):
        rows += [[heading, *_HEADINGS], *(_cells(e.name or "(unknown)", e) for e in group), []]
    rows.append(_cells("Total", used.total))
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]
    lines = [
        "  ".join(
            cell.rjust(widths[at]) if at else cell.ljust(widths[0]) for at, cell in enumerate(row)
        )
        for row in rows
    ]
    lines.append("Cost is an estimate at list prices, in US dollars, and not what a plan charges.")
    nothing = "No conversations in this period. `aura session import` adds past ones."
    aura.answer(used, "\n".join([*(lines if used.days else [nothing]), *used.unread]))
