"""What all commands share: common options, the daemon's client, and printing the answer."""

import os
import sys
from collections.abc import Callable
from functools import cached_property, wraps
from glob import glob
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

        return self._ctx.with_resource(
            TerminalClient(self.workspace, is_named=self.workspace_given)
        )

    def call(self, request: Request[R]) -> R:
        name = request.operation.name
        try:
            if self.as_json or not request.operation.slow:
                return self.client.call(request)
            from aura.cli.progress import watching

            with watching(self.workspace, name):
                return self.client.call(request)
        except Refused as refusal:
            if refusal.code != "person_only" or f"use `{name}`" not in refusal.message:
                raise
            # Whoever typed a command has never heard of the operations behind it.
            raise Refused(
                refusal.code,
                f"Only a person may do this. Ask them to run the same `{self._ctx.command_path}` "
                "command in a terminal of their own, or to use the review page (`aura open`).",
            ) from None

    def answer(self, reply: object, text: str, *, ok: bool = True) -> None:
        """Print the reply as JSON or else the text, and exit with 1 unless `ok`."""
        if self.as_json:
            print(json.encode(reply).decode())
        elif text:
            print(plain(text.rstrip("\n")))
        if not ok:
            self._ctx.exit(1)

    def tell(self, text: str) -> None:
        """Print a message on stderr, so that stdout holds only the answer."""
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


def expanded(value: object) -> object:
    """Expand `~` in a path and wildcards in a list of paths, which Windows' shells leave undone.

    Click would do so to every argument, and so change a query or the text of a memory.
    """
    if isinstance(value, Path):
        return Path(os.path.expanduser(value))  # noqa: PTH111 - an unknown user's stays as it is.
    if not (isinstance(value, tuple) and all(isinstance(each, Path) for each in value)):
        return value
    paths: list[Path] = []
    for name in map(os.path.expanduser, value):
        # Brackets may be part of a name there, while `*` and `?` may not.
        found = glob(name.replace("[", "[[]"), recursive=True)  # noqa: PTH207
        paths += map(Path, sorted(found) or [name])
    return tuple(paths)


class CommandGroup(click.Group):
    """A group whose commands take the shared options. It suggests a name for a misspelt one."""

    def __init__(self, help: str | None = None) -> None:
        super().__init__(help=help, params=shared_options())

    def add(self, name: str, help: str | None = None) -> Callable[[Callable[..., None]], None]:
        """Return a decorator that adds a function as a command, and passes it an Invocation."""

        def decorate(function: Callable[..., None]) -> None:
            @wraps(function)
            def invoke(**options: Any) -> None:
                if sys.platform == "win32":
                    options = {name: expanded(value) for name, value in options.items()}
                function(Invocation(click.get_current_context()), **options)

            self.command(name, help=help)(invoke).params += shared_options()

        return decorate

    def suggestion(self, ctx: click.Context, name: str) -> str | None:
        from difflib import get_close_matches

        return next(iter(get_close_matches(name, self.list_commands(ctx))), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in self.list_commands(ctx) and name[:1].isalpha() and not ctx.resilient_parsing:
            close = self.suggestion(ctx, name)
            hint = f" Did you mean `{ctx.command_path} {close}`?" if close else ""
            ctx.fail(f"No such command {name!r}.{hint}")
        return super().resolve_command(ctx, args)


def refuse_if_missing(path: Path) -> None:
    if not path.exists():
        raise Refused("no_such_file", f"{path} does not exist. Check the path.")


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
