"""What every command is given: the shared options, the daemon, and a way to answer."""

import sys
from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from msgspec import json

from aura.schema.errors import Refused
from aura.schema.fences import visible
from aura.schema.home import Home
from aura.schema.operations import Reply, Request
from aura.schema.replacing import replacing

if TYPE_CHECKING:
    from aura.cli.client import TerminalClient

R = TypeVar("R", bound=Reply)


def plain(text: str) -> str:
    return visible(text.replace("\r\n", "\n"))


def _keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        ctx.meta[f"aura.{option.name}"] = value


def shared_options() -> list[click.Parameter]:
    shared: dict[str, Any] = {"expose_value": False, "callback": _keep}
    return [
        click.Option(["--json"], is_flag=True, help="Print one JSON object.", **shared),
        click.Option(
            ["--workspace"], metavar="DIR", help="The project. Default: this folder.", **shared
        ),
    ]


class Invocation:
    def __init__(self, ctx: click.Context) -> None:
        self._ctx = ctx
        self.as_json = bool(ctx.meta.get("aura.json"))
        self.workspace_given = "aura.workspace" in ctx.meta
        self.workspace = Path(ctx.meta.get("aura.workspace", ".")).expanduser().resolve()

    @cached_property
    def home(self) -> Home:
        return Home()

    @cached_property
    def client(self) -> "TerminalClient":
        from aura.cli.client import TerminalClient

        return self._ctx.with_resource(TerminalClient(self.workspace))

    def call(self, request: Request[R]) -> R:
        if not request.operation.slow:
            return self.client.call(request)
        from aura.cli.progress import watching

        with watching(self.workspace, request.operation.name):
            return self.client.call(request)

    def answer(self, reply: object, text: str, *, ok: bool = True) -> None:
        """Print the reply as JSON or else the text, and exit with 1 unless `ok`."""
        if self.as_json:
            print(json.encode(reply).decode())
        elif text:
            print(plain(text.rstrip("\n")))
        if not ok:
            self._ctx.exit(1)

    def tell(self, text: str) -> None:
        """Say something that is not the answer."""
        print(plain(text), file=sys.stderr)

    def confirm(self, question: str, *, yes: bool) -> None:
        if yes:
            return
        if not sys.stdin.isatty():
            raise Refused("needs_confirmation", f"{question} There is no terminal, so add --yes.")
        click.confirm(plain(question), abort=True, err=True)

    def save(self, path: Path, text: str) -> None:
        """Write the file that the command was asked for, and answer with its path."""
        with replacing(path) as file:
            file.write(text.encode())
        self.answer({"path": str(path.resolve())}, f"Wrote {path.resolve()}")


def aura_command(function: Callable[..., None]) -> click.Command:
    """Make a command that takes the shared options, and an Invocation as its first argument."""

    @wraps(function)
    def invoke(**options: Any) -> None:
        function(Invocation(click.get_current_context()), **options)

    command = click.command()(invoke)
    command.params += shared_options()
    return command


FILE = click.Path(dir_okay=False, path_type=Path)
LAYER = click.Choice(["high", "mid"], case_sensitive=False)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask. This grants nothing.")
output_option = click.option("--output", "-o", type=FILE, required=True, help="The file to write.")
user_option = click.option(
    "--user",
    "scope",
    is_flag=True,
    callback=lambda ctx, option, given: "user" if given else "workspace",
    help="Use your own ledger, which holds in every workspace.",
)
idempotency_option = click.option(
    "--idempotency-key", metavar="KEY", help="Repeating the command with this key adds nothing."
)
signer_option = click.option(
    "--as", "signer", metavar="NAME", default="", help="Sign as this. Default: review.signer."
)
as_of_option = click.option("--as-of", metavar="WHEN", help="A past time, an age or an event id.")
only_layer_option = click.option(
    "--layer", type=LAYER, help="Only decisions (high), or only progress (mid)."
)
export_option = click.option("--output", "-o", type=FILE, help="The file. Default: print it.")
to_option = click.option(
    "--to", metavar="ID", help="From `aura outbox list`. Default: whichever is prompted next."
)
