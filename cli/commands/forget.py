from typing import Any

import click
from msgspec.structs import replace

from aura.cli.invocation import Invocation, aura_command, user_option, yes_option
from aura.cli.wording import counted, mentions
from aura.schema.ledger import Forget, Forgotten


def _preview(found: Forgotten) -> str:
    lines = mentions(f"This erases the text of {counted(found.matched, 'event')}:", found.sample)
    if more := found.matched - len(found.sample):
        lines.append(f"  and {more:,} more")
    return "\n".join([*lines, *mentions("Cited by:", found.cited_by)]) or "Nothing matches."


@aura_command
@click.argument("id", required=False)
@click.option("--session", metavar="S", help="Events of this conversation.")
@click.option("--matching", metavar="TEXT", help="Events that hold this text, in any letter case.")
@click.option("--before", metavar="TIME", help="Events before a date, or older than, say, 30d.")
@click.option("--all", is_flag=True, help="Every event, signed memory included.")
@click.option("--dry-run", "--preview", "preview", is_flag=True, help="Only show what would go.")
@user_option
@yes_option
def command(aura: Invocation, yes: bool, **options: Any) -> None:
    """Erase text, for good, from every file that Aura keeps.

    The chain stays valid, and importing the same log again does not bring the text back.
    Erasing a signed memory retires it. Selectors narrow each other.
    """
    request = Forget(**options)
    if not (request.id or request.session or request.matching or request.before or request.all):
        raise click.UsageError("Give an ID, --session, --matching, --before or --all.")
    if request.preview or not yes:
        found = aura.call(replace(request, preview=True))
        if request.preview:
            aura.answer(found, _preview(found))
            return
        if found.matched:
            aura.tell(_preview(found))
            aura.confirm("Erase? This cannot be undone.", yes=False)
        request.up_to_seq = found.up_to_seq
    done = aura.call(request)
    lines = [f"Erased the text of {counted(done.erased, 'event')}."]
    lines += mentions("These cited it, and keep their own text:", done.cited_by)
    lines += mentions(
        "These say the same, and keep it. `--matching` would take them:", done.also_in
    )
    if done.erased:
        lines.append("The hosts' logs, exports and backups are unchanged. Rotate a leaked secret.")
    aura.answer(done, "\n".join(lines))
