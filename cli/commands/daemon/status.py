from aura.cli.connection import Connection
from aura.cli.invocation import Invocation, aura_command
from aura.cli.status import report_running
from aura.schema.daemon import DaemonStatus


@aura_command
def command(aura: Invocation) -> None:
    """Say whether the daemon is running. This does not start it."""
    if connection := Connection.find(aura.home):
        connection.close()
        report_running(aura, sign_in=False)
    else:
        status = DaemonStatus(running=False, home=str(aura.home.root))
        aura.answer(status, "Aura is not running. Start it with `aura daemon start`.")
