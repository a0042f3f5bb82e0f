from typing import Any

import click

from aura.cli.invocation import Invocation, aura_command, user_option
from aura.cli.wording import counted
from aura.schema.errors import Refused
from aura.schema.ledger import Verified, Verify


def check_here(aura: Invocation, request: Verify) -> Verified:
    """Verify in this process, which needs no daemon and takes no time from one."""
    from aura.cli.filing import filed_root
    from aura.cli.progress import progress_bar
    from aura.daemon.ledger import progress
    from aura.daemon.workflows.checking import check_ledger
    from aura.daemon.workflows.links import USER, Links

    root = USER if request.scope == "user" else filed_root(aura)
    links = Links(aura.home)
    if not (links.files(root) or aura.workspace.is_dir()):
        raise Refused("bad_workspace", f"{aura.workspace} is not a folder. Check --workspace.")
    with progress_bar() as show:
        progress.listener.set(show)
        return check_ledger(links, root, request)


@aura_command
@click.option("--quick", is_flag=True, help="Do not replay and compare the projections.")
@click.option("--against", metavar="CHECKPOINT", help="A value that `aura checkpoint` printed.")
@user_option
def command(aura: Invocation, **options: Any) -> None:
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
