from pathlib import Path

import click

from aura.cli.hosts import welcome
from aura.cli.hosts.known import (
    SETUPS,
    changed,
    changes,
    dry_run_option,
    host_argument,
    require_person,
)
from aura.cli.hosts.setup import Setup
from aura.cli.invocation import Invocation, aura_command, yes_option
from aura.daemon.workflows.places import workspace_root
from aura.schema.capture import CaptureSettings
from aura.schema.catalog import gather
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.hosts import ConnectHost, DisconnectHost, Offer
from aura.schema.sessions import HOST_NAMES, Host
from aura.schema.settings import SetConfig, load_settings

OFFERS: list[Offer] = [each for some in gather("aura.schema", "CONNECT_OFFERS") for each in some]
EXTRAS = ["allow-tools", "history", *(offer.flag for offer in OFFERS)]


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
    folder = str(setup.folder)
    was_connected = Connections.load(aura.home).find(setup.host, folder)
    aura.call(ConnectHost(host=setup.host, folder=folder, everywhere=everywhere))
    try:
        plan = setup.new_plan()  # Anew, as the host may have written while the person read.
        setup.install(plan, allow)
        plan.carry_out()
    except (Refused, OSError):
        if not was_connected:
            aura.call(DisconnectHost(host=setup.host, folder=folder, everywhere=True))
        raise
    setup.keep(plan.receipt)
    return changed(plan)


@aura_command
@host_argument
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
def command(
    aura: Invocation,
    host: Host,
    everywhere: bool,
    extras: tuple[str, ...],
    dry_run: bool,
    yes: bool,
) -> None:
    """Capture a host's conversations here, and start each one with the signed memory.

    It shows what it will change, edits only its own entries, and is safe to repeat.
    """
    setup, root = SETUPS[host](aura.home), workspace_root(aura.workspace)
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
    reply["events"] = welcome.offer_history(aura, offers, setup)
    if not yes:
        welcome.offer_candidates(aura, root, from_history=bool(reply["events"]))
    lines = [f"{HOST_NAMES[host]} is connected. {setup.next_step}"]
    if Connections.load(aura.home).paused:
        lines.append("Capture is paused until you run `aura resume`.")
    aura.answer(reply, "\n".join([*lines, "`aura doctor` checks every link."]))
