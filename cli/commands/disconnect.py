import click

from aura.cli.filing import filed_root
from aura.cli.hosts.known import (
    SETUPS,
    changed,
    changes,
    dry_run_option,
    host_argument,
    require_person,
)
from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.cli.wording import counted
from aura.schema.connections import Connections
from aura.schema.hosts import DisconnectHost
from aura.schema.sessions import HOST_NAMES, Host


@aura_command
@host_argument
@click.option("--all", "everywhere", is_flag=True, help="In every workspace, not only this one.")
@dry_run_option
@yes_option
def command(aura: Invocation, host: Host, everywhere: bool, dry_run: bool, yes: bool) -> None:
    """Stop capturing a host here. With its last workspace, Aura's entries leave its settings.

    What was captured stays. `aura forget` erases it.
    """
    setup, root = SETUPS[host](aura.home), filed_root(aura)
    connected = Connections.load(aura.home).find(host, str(setup.folder))
    left = connected.scopes_without(None if everywhere else root) if connected else []
    plan = setup.new_plan()
    if left:
        others = counted(len(left), "other workspace")
        lines = [f"Its settings stay as they are for {others}; --all disconnects those too."]
    else:
        setup.uninstall(plan)
        lines = changes(plan)
    where = root if left else "every workspace"
    preview = "\n".join([f"Disconnect {HOST_NAMES[host]} in {where}.", *lines])
    if dry_run:
        aura.answer(changed(plan), preview)
        return
    if not (connected or plan.edits):
        aura.answer(changed(plan), f"{HOST_NAMES[host]} is not connected in {setup.folder}.")
        return
    require_person(aura, f"disconnect {host}")
    aura.tell(preview + "\n")
    aura.confirm("Disconnect?", yes=yes)
    aura.call(DisconnectHost(host=host, folder=str(setup.folder), everywhere=everywhere))
    if not left:
        plan = setup.new_plan()  # Anew, as the host may have written while the person read.
        setup.uninstall(plan)
        plan.carry_out()
        setup.keep(None)
    aura.answer(changed(plan), f"{HOST_NAMES[host]} is disconnected. What was captured stays.")
