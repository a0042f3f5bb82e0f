"""The `aura` entry point."""

import sys
from importlib import import_module

# A host waits while these commands start, so they skip click, which is slow to import.
# Each is a module of this package with a `main(arguments)` function.
HOST_COMMANDS = ("hook", "mcp")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="replace")
    arguments = sys.argv[1:]
    if arguments and arguments[0] in HOST_COMMANDS and not {"-h", "--help"} & {*arguments}:
        sys.exit(import_module(f"aura.cli.{arguments[0]}").main(arguments[1:]))
    from aura.cli.dispatch import run

    sys.exit(run(arguments))
