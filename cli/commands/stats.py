from aura.cli.invocation import Invocation, aura_command
from aura.cli.wording import counted, size
from aura.schema.upkeep import Share, Stats

LEDGERS_SHOWN_MAX = 10


def _row(share: Share) -> str:
    rows = f" ({share.rows:,})" if share.rows else ""
    return f"  {size(share.bytes):>10}  {share.name}{rows}"


@aura_command
def command(aura: Invocation) -> None:
    """Show where the bytes go."""
    sizes = aura.call(Stats())
    rest = sum(share.bytes for share in sizes.home[LEDGERS_SHOWN_MAX:])
    lines = [
        f"This workspace: {counted(sizes.events, 'event')} in {size(sizes.bytes)}",
        *map(_row, sizes.ledger),
        f"\nAll of {aura.home.root}: {size(sum(share.bytes for share in sizes.home))}",
        *map(_row, sizes.home[:LEDGERS_SHOWN_MAX] + [Share("the rest", rest)] * bool(rest)),
        "\n`aura prune` erases old tool output that nothing cites.",
    ]
    aura.answer(sizes, "\n".join(lines))
