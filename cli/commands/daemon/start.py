import sys
import threading
import time

import click

from aura.cli.connection import Connection
from aura.cli.invocation import Invocation, aura_command
from aura.cli.status import report_running
from aura.schema.errors import Refused

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), help="Default: the last one used, or any free one."
)


def _report_when_up(aura: Invocation, port: int | None) -> None:
    while not (connection := Connection.find(aura.home)):
        time.sleep(0.02)
    connection.close()
    try:
        report_running(aura, sign_in=True, wanted_port=port)
    except Refused as refusal:
        aura.tell(refusal.message)
    sys.stdout.flush()


@aura_command
@click.option("--foreground", is_flag=True, help="Stay in this terminal until interrupted.")
@port_option
def command(aura: Invocation, foreground: bool, port: int | None) -> None:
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
