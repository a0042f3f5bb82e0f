import click

from aura.cli.invocation import Invocation, aura_command


@aura_command
@click.option(
    "--lines", "-n", type=click.IntRange(1), default=50, show_default=True, help="How many lines."
)
def command(aura: Invocation, lines: int) -> None:
    """Print the end of the daemon's own log."""
    path = aura.home.log
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    last = text.splitlines()[-lines:]
    aura.answer({"path": str(path), "lines": last}, "\n".join(last) or "The log is empty.")
