"""The tree of commands, which mirrors `aura.cli.commands`, and what becomes of their errors."""

import json
import os
import pkgutil
import sys
from importlib import import_module

import click

from aura.cli.invocation import plain, shared_options
from aura.schema import VERSION
from aura.schema.errors import Refused


class Folder(click.Group):
    """A package of commands. A module gives one as `command`, and a subpackage is a group."""

    def __init__(self, package: str, name: str) -> None:
        self._package = import_module(package)
        super().__init__(name, help=self._package.__doc__, params=shared_options())
        self._modules = {
            module.name.rstrip("_").replace("_", "-"): module
            for module in pkgutil.iter_modules(self._package.__path__)
        }

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._modules and args[0][:1].isalpha() and not ctx.resilient_parsing:
            from difflib import get_close_matches

            is_daemons = ctx.parent is None and args[0] in ("start", "stop", "restart", "status")
            close = (
                [f"daemon {args[0]}"] if is_daemons else get_close_matches(args[0], self._modules)
            )
            hint = f" Did you mean `{ctx.command_path} {close[0]}`?" if close else ""
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (module := self._modules.get(cmd_name)):
            return None
        name = f"{self._package.__name__}.{module.name}"
        return Folder(name, cmd_name) if module.ispkg else import_module(name).command


def root() -> click.Group:
    group = Folder("aura.cli.commands", "aura")
    group.help = (
        "A memory for coding agents that people can trust: agents propose, and you sign.\n\n"
        "Try `aura demo`, or begin with `aura daemon start` in a project."
    )
    group.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
    return click.version_option(VERSION, prog_name="aura")(group)


def _fail(refusal: Refused, arguments: list[str]) -> None:
    if "--json" in arguments:
        print(json.dumps(refusal.as_reply(), ensure_ascii=False))
    else:
        print(f"Error: {plain(refusal.message)}", file=sys.stderr)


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
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(Refused("system_error", f"{error}. Check the path and its permissions."), arguments)
    return 1
