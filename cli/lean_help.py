"""The entries in `aura --help` of the commands that `cli/main.py` runs without click."""

from importlib import import_module

import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.hosts import HOSTS


def lean_command(name: str, help: str) -> click.Command:
    @aura_command
    @click.option("--host", type=click.Choice(HOSTS), help="Serve only where it is connected.")
    @click.option("--home", metavar="DIR", help="Aura's data folder. Default: AURA_HOME.")
    def command(aura: Invocation, host: str | None, home: str | None) -> None:
        given = {"host": host, "home": home, "workspace": aura.workspace_given and aura.workspace}
        arguments = [f"--{option}={value}" for option, value in given.items() if value]
        import_module(f"aura.cli.{name}").main(arguments)

    command.help = help
    return command
