"""Commands that connect hosts to Aura, check the connection, and pause capture."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aura.cli.invocation import CommandGroup, Invocation, yes_option
from aura.cli.wording import counted
from aura.schema import todos
from aura.schema.capture import CaptureSettings
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.hosts import HOSTS, ConnectHost, DisconnectHost, Offer, Pause
from aura.schema.sessions import HOST_NAMES, Host
from aura.schema.settings import SetConfig, load_settings

if TYPE_CHECKING:
    from collections.abc import Iterator

    from aura.daemon.hosts.settings_edits import Plan
    from aura.daemon.hosts.setup import Setup

commands = CommandGroup()

OFFERS: list[Offer] = [*todos.CONNECT_OFFERS]
EXTRAS = ["allow-tools", "history", "sync", *(offer.flag for offer in OFFERS)]
host_choice = click.Choice(HOSTS, case_sensitive=False)
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show what would change.")


def _add_host_command(name: str, help: str) -> None:
    """List `hook` or `mcp` in the help. `cli/main.py` normally runs them without click."""

    @commands.add(name, help)
    @click.option("--host", type=click.Choice(HOSTS), help="Serve only where it is connected.")
    @click.option("--home", metavar="DIR", help="Aura's data folder. Default: AURA_HOME.")
    def command(aura: Invocation, host: str | None, home: str | None) -> None:
        given = {"host": host, "home": home, "workspace": aura.workspace_given and aura.workspace}
        arguments = [f"--{option}={value}" for option, value in given.items() if value]
        import_module(f"aura.cli.{name}").main(arguments)


_add_host_command("hook", "Answer a host's hook, given on stdin. `aura connect` installs it.")
_add_host_command("mcp", "Serve the agents' tools over MCP on stdin and stdout.")


def _terms(aura: Invocation, setup: Setup, where: Path | str) -> list[str]:
    what = "tool calls and their results"
    if load_settings(aura.home, CaptureSettings).keep == "everything":
        what = f"prompts, replies, reasoning, {what}"
    return [
        f"Connect {HOST_NAMES[setup.host]} in {where}.",
        f"From now on Aura copies {what} from its logs, with secrets masked, to {aura.home.root}.",
        "An agent's searches reach every conversation of its workspace, other hosts' included.",
        "",
    ]


def _connect(aura: Invocation, setup: Setup, everywhere: bool, allow: bool) -> dict[str, object]:
    from aura.cli.hosts.changes import changed

    folder = str(setup.folder)
    was_connected = Connections.load(aura.home).find(setup.host, folder)
    aura.call(ConnectHost(host=setup.host, folder=folder, everywhere=everywhere))
    try:
        plan = setup.new_plan()  # The settings may have changed since the preview.
        setup.install(plan, allow)
        plan.carry_out()
    except (Refused, OSError):
        if not was_connected:
            aura.call(DisconnectHost(host=setup.host, folder=folder, everywhere=True))
        raise
    setup.keep(plan.receipt)
    return changed(plan)


def _update(aura: Invocation, host: Host | None, dry_run: bool, yes: bool) -> None:
    """Bring the entries of the connected hosts up to date, and change nothing else."""
    from aura.cli.hosts.changes import changes, require_person
    from aura.daemon.hosts import known

    def planned() -> Iterator[tuple[Setup, Plan]]:
        for each in Connections.load(aura.home).connected:
            if host in (None, each.host):
                setup = known.HOSTS[each.host].setup()(aura.home, each.folder)
                setup.install(plan := setup.new_plan(), False)
                yield from [(setup, plan)] if plan.edits else []

    lines = [line for _, plan in planned() for line in changes(plan)]
    paths = [str(edit.path) for _, plan in planned() for edit in plan.edits]
    if paths and not dry_run:
        require_person(aura, "connect --update")
        aura.tell("\n".join(lines) + "\n")
        aura.confirm("Update?", yes=yes)
        lines = []
        for setup, plan in planned():  # The settings may have changed since the preview.
            plan.carry_out()
            setup.keep(plan.receipt)
            lines.append(f"{HOST_NAMES[setup.host]} is up to date. {setup.next_step}")
    aura.answer({"changed": paths}, "\n".join(lines) or "No connected host needs a change.")


@commands.add("connect")
@click.argument("host", type=host_choice, required=False)
@click.option("--update", is_flag=True, help="Give the connected hosts this version's hooks.")
@click.option("--all", "everywhere", is_flag=True, help="In every workspace, not only this one.")
@click.option(
    "--with",
    "extras",
    multiple=True,
    type=click.Choice(EXTRAS),
    help="Accept an offer without being asked. --yes alone declines them.",
)
@dry_run_option
@yes_option
def connect_command(
    aura: Invocation,
    host: Host | None,
    update: bool,
    everywhere: bool,
    extras: tuple[str, ...],
    dry_run: bool,
    yes: bool,
) -> None:
    """Capture a host's conversations here, and start each one with the signed memory.

    It shows what it will change, edits only its own entries, and is safe to repeat.
    """
    from aura.cli.commands import sync
    from aura.cli.hosts import welcome
    from aura.cli.hosts.changes import changed, changes, require_person
    from aura.daemon.core.workspace_identity import workspace_root
    from aura.daemon.hosts import known

    if update:
        return _update(aura, host, dry_run, yes)
    if host is None:
        raise click.UsageError(f"Give a HOST ({', '.join(HOSTS)}), or --update.")
    setup, root = known.HOSTS[host].setup()(aura.home), workspace_root(aura.workspace)
    plan = setup.new_plan()
    setup.install(plan, "allow-tools" in extras)
    terms = _terms(aura, setup, "every workspace" if everywhere else root)
    preview = "\n".join([*terms, *changes(plan)])
    if dry_run:
        aura.answer(changed(plan), preview)
        return
    require_person(aura, f"connect {host}")
    aura.tell(preview + "\n")
    aura.confirm("Connect?", yes=yes)
    offers = welcome.Offers(extras, asks=not yes)
    allow = (
        setup.asks_before_tools
        and not plan.receipt.allowed_tools
        and offers.accepts(
            "allow-tools", "Let it read and propose through Aura's tools without asking each time?"
        )
    )
    reply = _connect(aura, setup, everywhere, allow or "allow-tools" in extras)
    for offer in OFFERS:
        if offers.accepts(offer.flag, offer.question, default=False):
            aura.call(SetConfig(key=offer.setting, value=offer.value))
    if offers.is_open("sync"):
        sync.offer(aura, is_accepted="sync" in extras)
    reply["events"] = welcome.offer_history(aura, offers, setup)
    if not yes:
        welcome.offer_candidates(aura, root, from_history=bool(reply["events"]))
        if reply["events"]:
            welcome.offer_reflection(aura, setup)
    lines = [f"{HOST_NAMES[host]} is connected. {setup.next_step}"]
    if Connections.load(aura.home).paused:
        lines.append("Capture is paused until you run `aura resume`.")
    aura.answer(reply, "\n".join([*lines, "`aura doctor` checks every link."]))


@commands.add("disconnect")
@click.argument("host", type=host_choice)
@click.option("--all", "everywhere", is_flag=True, help="In every workspace, not only this one.")
@dry_run_option
@yes_option
def disconnect_command(
    aura: Invocation, host: Host, everywhere: bool, dry_run: bool, yes: bool
) -> None:
    """Stop capturing a host here. With its last workspace, Aura's entries leave its settings.

    What was captured stays. `aura forget` erases it.
    """
    from aura.cli.filing import filed_root
    from aura.cli.hosts.changes import changed, changes, require_person
    from aura.daemon.hosts import known

    setup, root = known.HOSTS[host].setup()(aura.home), filed_root(aura)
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
        plan = setup.new_plan()  # The settings may have changed since the preview.
        setup.uninstall(plan)
        plan.carry_out()
        setup.keep(None)
    aura.answer(changed(plan), f"{HOST_NAMES[host]} is disconnected. What was captured stays.")


@commands.add("doctor")
def doctor_command(aura: Invocation) -> None:
    """Check each link between the hosts and the ledger, and give the fix for each failure."""
    from aura.cli.hosts.checks import checks

    done = list(checks(aura))
    width, lines = max(len(check.name) for check in done), []
    for check in done:
        lines.append(f"{'ok  ' if check.ok else 'FAIL'}  {check.name:<{width}}  {check.detail}")
        if check.fix:
            lines.append(f"{'':<{width + 8}}Fix: {check.fix}")
    ok = all(check.ok for check in done)
    aura.answer({"ok": ok, "checks": done}, "\n".join(lines), ok=ok)


@commands.add("pause")
def pause_command(aura: Invocation) -> None:
    """Stop capture in every workspace. What is said until `aura resume` is never caught up."""
    aura.answer(aura.call(Pause()), "Capture is paused everywhere, until you run `aura resume`.")


@commands.add("resume")
def resume_command(aura: Invocation) -> None:
    """Start capture again after `aura pause`."""
    aura.answer(aura.call(Pause(paused=False)), "Capture is on again, from this moment.")
