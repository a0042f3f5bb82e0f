"""Commands that verify, repair, back up and measure ledgers."""

from pathlib import Path
from typing import Any

import click

from aura.cli.invocation import CommandGroup, Invocation, refuse_if_missing, user_option, yes_option
from aura.cli.wording import counted, size
from aura.schema.errors import Refused
from aura.schema.ledger import Reanchor, Rebuild, Scope, Verified, Verify
from aura.schema.upkeep import Backup, Restore, Share, Stats

commands = CommandGroup()

LEDGERS_SHOWN_MAX = 10
# A fault among older events does not make a checkpoint wrong: `verify --against` still finds it.
CHECKPOINT_EVENTS_CHECKED_MAX = 100_000


def check_here(aura: Invocation, request: Verify, newest: int | None = None) -> Verified:
    """Verify the ledger in this process, so that no daemon is needed or slowed down."""
    from aura.cli.filing import filed_root
    from aura.cli.progress import progress_bar
    from aura.daemon.app import APP
    from aura.daemon.core.links import USER, Links
    from aura.daemon.features.upkeep.verification import check_ledger
    from aura.daemon.ledger import progress

    root = USER if request.scope == "user" else filed_root(aura)
    links = Links(aura.home)
    if not (links.files(root) or aura.workspace.is_dir()):
        raise Refused("bad_workspace", f"{aura.workspace} is not a folder. Check --workspace.")
    with progress_bar() as show:
        progress.listener.set(show)
        return check_ledger(APP.tables, links, root, request, newest)


@commands.add("verify")
@click.option("--quick", is_flag=True, help="Do not replay and compare the projections.")
@click.option("--against", metavar="CHECKPOINT", help="A value that `aura checkpoint` printed.")
@user_option
def verify_command(aura: Invocation, **options: Any) -> None:
    """Check that the ledger is whole and unchanged. This needs no daemon."""
    request = Verify(**options)
    aura.client.refuse_another_workspace()
    verified = check_here(aura, request)
    if not verified.ok:
        lines = [f"FAILED: {verified.path}", *(f"  {f.code}: {f.message}" for f in verified.faults)]
        lines.append("docs/ledger-format.md, under Recovery, says what to do about each fault.")
    elif verified.path is None:
        lines = ["OK: there is no ledger here yet, and so nothing to check."]
    else:
        checked = "chain and checkpoint" if request.quick else "chain, checkpoint and projections"
        lines = [
            f"OK: {counted(verified.events, 'event')} in {verified.path}",
            f"Checked: {checked}.",
        ]
        if verified.unprotected:
            lines.append(f"The checkpoint does not yet cover the last {verified.unprotected}.")
    aura.answer(verified, "\n".join(lines), ok=verified.ok)


@commands.add("checkpoint")
@user_option
def checkpoint_command(aura: Invocation, scope: Scope) -> None:
    """Print a value to keep elsewhere, for `aura verify --against`.

    Only a copy that no program of yours can alter, such as one in a pushed commit, exposes a
    deliberate rewrite of both the ledger and Aura's own checkpoint file.
    """
    from aura.daemon.ledger.chain import parse_head

    verified = check_here(aura, Verify(quick=True, scope=scope), CHECKPOINT_EVENTS_CHECKED_MAX)
    if verified.faults:
        raise Refused(verified.faults[0].code, f"{verified.faults[0].message} Run `aura verify`.")
    if not verified.checkpoint:
        raise Refused("no_ledger", "There is no ledger here yet. Record or import something first.")
    events, checked = parse_head(verified.checkpoint).seq, verified.events
    if checked < events and not aura.as_json:
        aura.tell(f"Checked the newest {checked:,} of {events:,} events. `aura verify` checks all.")
    reply = {"checkpoint": verified.checkpoint, "events": events, "checked": checked}
    aura.answer(reply, verified.checkpoint)


@commands.add("reanchor")
@user_option
@yes_option
def reanchor_command(aura: Invocation, scope: Scope, yes: bool) -> None:
    """Accept a ledger that was restored, cut or lost, so that it takes writes again."""
    if aura.client.is_person():
        aura.confirm("Accept the ledger as it is now, without any events it has lost?", yes=yes)
    reply = aura.call(Reanchor(scope=scope))
    text = f"Re-anchored, and erased {counted(reply.erased_again, 'body', 'bodies')} again."
    aura.answer(
        reply, text if reply.status == "reanchored" else "The ledger matches its checkpoint."
    )


@commands.add("rebuild")
@user_option
def rebuild_command(aura: Invocation, scope: Scope) -> None:
    """Recreate every projection from the events."""
    rebuilt = aura.call(Rebuild(scope=scope))
    aura.answer(rebuilt, f"Rebuilt every projection from {counted(rebuilt.events, 'event')}.")


@commands.add("backup")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def backup_command(aura: Invocation, folder: Path) -> None:
    """Copy every ledger, and the settings, into a new folder. Agents may go on writing."""
    done = aura.call(Backup(path=str(folder.resolve())))
    lines = [f"Backed up {counted(len(done.ledgers), 'ledger')} to {done.path}"]
    lines += [f"Not backed up: {failure}" for failure in done.failures]
    aura.answer(done, "\n".join(lines), ok=not done.failures)


@commands.add("restore")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--all", is_flag=True, help="Every ledger in the backup, each to its own folder.")
@click.option("--from", "source", metavar="DIR", help="The workspace's folder then, or `user`.")
@yes_option
def restore_command(
    aura: Invocation, folder: Path, all: bool, source: str | None, yes: bool
) -> None:
    """Put back this workspace's ledger from a backup. What was forgotten since stays forgotten.

    The ledger that it replaces is kept, as another backup, beside FOLDER.
    """
    if aura.client.is_person():
        refuse_if_missing(folder)
        what = "every ledger in it" if all else f"the ledger of {aura.workspace}"
        aura.confirm(f"Go back to {folder} for {what}?", yes=yes)
    done = aura.call(Restore(path=str(folder.resolve()), all=all, source=source))
    lines = [f"Restored {counted(len(done.ledgers), 'ledger')}."]
    if done.replaced:
        lines.append(
            f"What was there is in {done.replaced}. Restore that to undo this, or delete it."
        )
    aura.answer(done, "\n".join(lines))


def _row(share: Share) -> str:
    rows = f" ({share.rows:,})" if share.rows else ""
    return f"  {size(share.bytes):>10}  {share.name}{rows}"


@commands.add("stats")
def stats_command(aura: Invocation) -> None:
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
