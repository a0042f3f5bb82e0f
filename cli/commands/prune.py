import click

from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.wording import counted, size
from aura.schema.times import zoned_time
from aura.schema.upkeep import Prune


@aura_command
@click.option(
    "--before", default="90d", show_default=True, metavar="TIME", help="A date, or an age: 6mo."
)
@click.option("--dry-run", is_flag=True, help="Only count what would go.")
@yes_option
def command(aura: Invocation, before: str, dry_run: bool, yes: bool) -> None:
    """Erase old tool output that nothing cites, and return its space.

    Each call, its outcome and the chain stay. Writes wait while the file is compacted, which
    needs free space for a copy of the ledger.
    """
    if dry_run or not yes:
        found = aura.call(Prune(before=before, preview=True))
        text = (
            f"{counted(found.matched, 'tool output')} from before {zoned_time(found.cutoff)} "
            f"would go; {found.cited:,} cited stay."
        )
        if dry_run:
            return aura.answer(found, text)
        if found.matched:
            aura.confirm(f"{text} Erase them for good?", yes=False)
        before = found.cutoff  # An age would move on while the person reads.
    done = aura.call(Prune(before=before))
    sizes = f"The ledger went from {size(done.bytes_before)} to {size(done.bytes_after)}."
    erased = f"{counted(done.erased, 'tool output')} from before {zoned_time(done.cutoff)}"
    aura.answer(done, f"Erased {erased}. {sizes}")
