"""Finds and runs the command that was typed, and turns its errors into messages."""

import errno
import json
import os
import sys
from importlib import import_module

import click

from aura.cli.commands import GROUPS, TOP_LEVEL
from aura.cli.invocation import CommandGroup, plain
from aura.schema import VERSION
from aura.schema.errors import Refused

_MODULE_OF = {name: module for module, names in TOP_LEVEL.items() for name in names} | GROUPS
# The commands whose tool has another name.
_OPERATION_OF = {"open": "ledger", "todo_markers": "markers_list"}


class RootGroup(CommandGroup):
    """The `aura` command itself. It imports only the module of the command that was typed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        group: CommandGroup = import_module(f"aura.cli.commands.{_MODULE_OF[cmd_name]}").commands
        return group if cmd_name in GROUPS else group.commands[cmd_name]

    def suggestion(self, ctx: click.Context, name: str) -> str | None:
        if name in ("start", "stop", "restart", "status"):
            return f"daemon {name}"
        return super().suggestion(ctx, name)


def root() -> click.Group:
    group = RootGroup(
        "A memory for coding agents that people can trust: agents propose, and you sign.\n\n"
        "Try `aura demo`, or begin with `aura daemon start` in a project."
    )
    group.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    return click.version_option(VERSION, prog_name="aura")(group)


def _way_round_sandbox(arguments: list[str]) -> str:
    """A host runs its tools outside the sandbox, so name the one that does this command's job."""
    from aura.schema.catalog import operations

    for name in ("_".join(arguments[:count]).replace("-", "_") for count in (2, 1)):
        name = _OPERATION_OF.get(name, name)
        if name in operations() and (toolset := operations()[name].operation.toolset):
            switch = f", which the person turns on with `aura toolset enable {toolset}`"
            return f"Call the tool `aura_{name}` instead{'' if toolset == 'core' else switch}."
    return "Use Aura's tools (`aura_*`), or ask the person to run this in their own terminal."


def _fail(refusal: Refused, arguments: list[str]) -> None:
    if refusal.code == "sandboxed":
        refusal = Refused(refusal.code, f"{refusal.message} {_way_round_sandbox(arguments)}")
    if "--json" in arguments:
        print(json.dumps(refusal.as_reply(), ensure_ascii=False))
    else:
        print(f"Error: {plain(refusal.message)}", file=sys.stderr)


def _is_closed_pipe(error: OSError) -> bool:
    """Tell whether a program such as `head` has stopped reading our output."""
    as_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or as_on_windows


def run(arguments: list[str]) -> int:
    try:
        status = root().main(arguments, "aura", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except Refused as refusal:
        _fail(refusal, arguments)
    except click.ClickException as error:
        if "--json" in arguments:
            _fail(Refused("usage", error.format_message()), arguments)
        else:
            error.show()
        return error.exit_code
    except click.Abort:
        _fail(Refused("cancelled", "Cancelled."), arguments)
    except OSError as error:
        if _is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            advice = "Check the path and its permissions."
            _fail(Refused("system_error", f"{error}. {advice}"), arguments)
    return 1
