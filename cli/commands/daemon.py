"""Start, stop and inspect the daemon."""

import sys
import threading
import time

import click
from msgspec import to_builtins

from aura.cli.connection import Connection
from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.daemon import DaemonStatus, MakeSignInLink, Status
from aura.schema.errors import Refused
from aura.schema.hosts import HOSTS, Hosts, HostState, HostStatus
from aura.schema.sessions import HOST_NAMES
from aura.schema.times import local_time

commands = CommandGroup(__doc__)

EXCLUDED = "This workspace is excluded from capture. `aura workspace include` takes that back."
NO_HOST = f"No host is connected here. Run `aura connect HOST`, with one of: {', '.join(HOSTS)}."
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), help="Default: the last one used, or any free one."
)


def last_capture(state: HostState) -> str:
    if state.last_capture is None:
        return "nothing captured yet"
    return f"last capture {local_time(state.last_capture)}"


def _captures(hosts: Hosts) -> list[str]:
    lines = [f"{HOST_NAMES[each.host]}: {last_capture(each)}" for each in hosts.hosts if each.scope]
    return lines or [EXCLUDED if hosts.excluded else NO_HOST]


def report_running(aura: Invocation, *, sign_in: bool, wanted_port: int | None = None) -> None:
    if not aura.workspace_given:  # An agent may ask about the daemon from any folder.
        aura.client.workspace = aura.client.own_workspace() or aura.client.workspace
    status = aura.call(Status())
    lines = [f"Aura is running on port {status.port} (process {status.pid}). Data: {status.home}"]
    if wanted_port and wanted_port != status.port:
        status.notices.append(
            f"Port {wanted_port} is not the one in use: it is taken, or the daemon was already "
            f"running. To move it, run `aura daemon restart --port {wanted_port}`."
        )
    if sign_in and aura.client.is_person():
        status.url = aura.call(MakeSignInLink()).url
        lines += [
            f"Review: {status.url}",
            "The link signs one browser in. `aura open` makes another.",
        ]
    else:
        lines += [f"Review: {status.url}", "The link is view-only. To sign, run `aura open`."]
    hosts = aura.call(HostStatus())
    lines += _captures(hosts)
    aura.answer(to_builtins(status) | to_builtins(hosts), "\n".join([*lines, *status.notices]))


@commands.add("logs")
@click.option(
    "--lines", "-n", type=click.IntRange(1), default=50, show_default=True, help="How many lines."
)
def logs_command(aura: Invocation, lines: int) -> None:
    """Print the end of the daemon's own log."""
    path = aura.home.log
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    last = text.splitlines()[-lines:]
    aura.answer({"path": str(path), "lines": last}, "\n".join(last) or "The log is empty.")


@commands.add("restart")
@port_option
def restart_command(aura: Invocation, port: int | None) -> None:
    """Stop the daemon and start it again. Browsers stay signed in if the port stays."""
    from aura.cli.launch import start, stop

    stop(aura.home)
    start(aura.home, port).close()
    report_running(aura, sign_in=True, wanted_port=port)


def _report_when_up(aura: Invocation, port: int | None) -> None:
    while not (connection := Connection.find(aura.home)):
        time.sleep(0.02)
    connection.close()
    try:
        report_running(aura, sign_in=True, wanted_port=port)
    except Refused as refusal:
        aura.tell(refusal.message)
    sys.stdout.flush()


@commands.add("start")
@click.option("--foreground", is_flag=True, help="Stay in this terminal until interrupted.")
@port_option
def start_command(aura: Invocation, foreground: bool, port: int | None) -> None:
    """Start the daemon, if it is not running, and print the review URL."""
    if not foreground:
        Connection.ensure(aura.home, port).close()
        report_running(aura, sign_in=True, wanted_port=port)
        return
    if running := Connection.find(aura.home):
        running.close()
        raise Refused(
            "daemon_running", "A daemon is running. End it with `aura daemon stop` first."
        )
    from aura.daemon.server.__main__ import run

    threading.Thread(target=_report_when_up, args=(aura, port), daemon=True).start()
    run(aura.home, port)


@commands.add("status")
def status_command(aura: Invocation) -> None:
    """Say whether the daemon is running. This does not start it."""
    if connection := Connection.find(aura.home):
        connection.close()
        report_running(aura, sign_in=False)
    else:
        status = DaemonStatus(running=False, home=str(aura.home.root))
        aura.answer(status, "Aura is not running. Start it with `aura daemon start`.")


@commands.add("stop")
def stop_command(aura: Invocation) -> None:
    """Stop the daemon, once the writes that it accepted are done."""
    from aura.cli.launch import stop

    text = "Aura stopped." if stop(aura.home) else "Aura was not running."
    aura.answer(DaemonStatus(running=False), text)
