"""Commands that erase text from ledgers."""

from typing import Any

import click
from msgspec.structs import replace

from aura.cli.invocation import CommandGroup, Invocation, user_option, yes_option
from aura.cli.wording import counted, mentions, size
from aura.schema.ledger import Forget, Forgotten, KeepSecrets, Place
from aura.schema.times import zoned_time
from aura.schema.upkeep import Prune

commands = CommandGroup()


def _name(place: Place) -> str:
    return "your own ledger" if place.workspace == "user" else place.workspace


def _events(count: int, found: Forgotten) -> str:
    cutoff = f" from before {zoned_time(found.cutoff)}" if found.cutoff else ""
    return counted(count, "event") + cutoff


def _left(found: Forgotten, request: Forget) -> list[str]:
    """Describe the events and ledgers in which the text remains."""
    lines = mentions("These cite it, and keep their own text:", found.cited_by)
    for place in found.places:
        heading = f"In {_name(place)}, the same text stays in {counted(place.kept, 'event')}"
        lines += mentions(f"{heading}. `--copies` would take them:", place.also_in)
        if place.problem:
            lines.append(f"Not searched: {_name(place)}. {place.problem}")
    if request.confined and (request.id or request.matching or request.secrets):
        lines.append("Other ledgers were not searched. Leave out --workspace for that.")
    return lines


def _preview(found: Forgotten, request: Forget) -> str:
    lines = [f"This erases the text of {_events(found.matched, found)}."]
    if not found.matched:
        lines = [f"Nothing matches: {_events(0, found)}." if found.cutoff else "Nothing matches."]
    for place in found.places:
        lines += mentions(f"{counted(place.matched, 'event')} in {_name(place)}:", place.sample)
        if more := place.matched - len(place.sample):
            lines.append(f"  and {more:,} more")
    return "\n".join([*lines, *_left(found, request)])


def _outcome(done: Forgotten, request: Forget) -> str:
    lines = [f"Erased the text of {_events(done.erased, done)}."]
    lines += [f"  {place.erased:,} in {_name(place)}" for place in done.places if place.erased]
    lines += _left(done, request)
    if done.erased:
        lines.append("The hosts' logs, exports and backups are unchanged. Rotate a leaked secret.")
    return "\n".join(lines)


def _keep(aura: Invocation, request: Forget) -> None:
    if request != Forget(secrets=True, confined=request.confined, scope=request.scope):
        raise click.UsageError("--keep goes with --secrets, and with no other selector.")
    kept = aura.call(KeepSecrets(confined=request.confined, scope=request.scope))
    events = counted(sum(kept.found.values()), "event")
    aura.answer(kept, f"Keeping {events}. `aura forget --secrets` still lists them.")


@commands.add("forget")
@click.argument("id", required=False)
@click.option("--copies", is_flag=True, help="With an ID, also other events that have its text.")
@click.option("--session", metavar="S", help="Events of this conversation.")
@click.option("--matching", metavar="TEXT", help="Events that hold this text, in any letter case.")
@click.option("--secrets", is_flag=True, help="Events that hold what Aura would mask today.")
@click.option("--keep", is_flag=True, help="With --secrets: erase nothing, and end the notice.")
@click.option("--before", metavar="TIME", help="Events before a date, or older than, say, 30d.")
@click.option("--all", is_flag=True, help="Every event here, signed memory included.")
@click.option("--dry-run", "--preview", "preview", is_flag=True, help="Only show what would go.")
@user_option
@yes_option
def forget_command(aura: Invocation, yes: bool, keep: bool, **options: Any) -> None:
    """Erase text, for good, from every file that Aura keeps.

    --matching, --secrets and the copies of an ID reach every workspace and your own ledger,
    unless --workspace names one. The chain stays valid, and importing the same log again
    does not bring the text back. Erasing a signed memory retires it. Selectors narrow each other.
    """
    request = Forget(**options, confined=aura.workspace_given)
    if keep:
        return _keep(aura, request)
    if not request.selects():
        raise click.UsageError("Give an ID, --session, --matching, --secrets, --before or --all.")
    if request.copies and not request.id:
        raise click.UsageError("--copies goes with an ID. --matching takes every copy of a text.")
    if request.preview or not yes:
        found = aura.call(replace(request, preview=True))
        if request.preview:
            return aura.answer(found, _preview(found, request))
        if found.matched:
            aura.tell(_preview(found, request))
            if (aura.home.root / "sync").exists():
                aura.tell("Where sync is on, signed memory is erased on the other machines too.")
            aura.confirm("Erase? This cannot be undone.", yes=False)
        request.seen, request.before = found.seen, found.cutoff
    done = aura.call(request)
    aura.answer(done, _outcome(done, request))


@commands.add("prune")
@click.option(
    "--before", default="90d", show_default=True, metavar="TIME", help="A date, or an age: 6mo."
)
@click.option("--dry-run", is_flag=True, help="Only count what would go.")
@yes_option
def prune_command(aura: Invocation, before: str, dry_run: bool, yes: bool) -> None:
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
        before = found.cutoff  # Erase only what was previewed, though time has passed since.
    done = aura.call(Prune(before=before))
    sizes = f"The ledger went from {size(done.bytes_before)} to {size(done.bytes_after)}."
    erased = f"{counted(done.erased, 'tool output')} from before {zoned_time(done.cutoff)}"
    aura.answer(done, f"Erased {erased}. {sizes}")
