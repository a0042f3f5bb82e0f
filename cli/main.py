"""The `aura` entry point."""

import sys
from importlib import import_module

# Hosts wait for these, so each has a `main(arguments)` in this package that needs no click.
LEAN_COMMANDS = ("hook", "mcp")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="replace")
    arguments = sys.argv[1:]
    if arguments and arguments[0] in LEAN_COMMANDS and not {"-h", "--help"} & {*arguments}:
        sys.exit(import_module(f"aura.cli.{arguments[0]}").main(arguments[1:]))
    from aura.cli.tree import run

    sys.exit(run(arguments))
