from aura.cli.commands.daemon.start import port_option
from aura.cli.invocation import Invocation, aura_command
from aura.cli.launch import start, stop
from aura.cli.status import report_running


@aura_command
@port_option
def command(aura: Invocation, port: int | None) -> None:
    """Stop the daemon and start it again. Browsers stay signed in if the port stays."""
    stop(aura.home)
    start(aura.home, port).close()
    report_running(aura, sign_in=True, wanted_port=port)
