"""The command that shows and changes settings."""

import click
from msgspec import json

from aura.cli.invocation import CommandGroup, Invocation
from aura.schema.errors import Refused
from aura.schema.settings import SetConfig, ShowConfig

commands = CommandGroup()


@commands.add("config")
@click.argument("key", required=False)
@click.argument("value", required=False)
@click.option("--unset", is_flag=True, help="Return KEY to its default.")
def config_command(aura: Invocation, key: str | None, value: str | None, unset: bool) -> None:
    """List the settings, show KEY, or set KEY to VALUE."""
    if unset and (key is None or value is not None):
        raise click.UsageError("--unset takes a KEY and no VALUE.")
    changing = key and (unset or value is not None)
    reply = aura.call(SetConfig(key=key, value=value) if key and changing else ShowConfig())
    reply.settings = [each for each in reply.settings if not key or each.key == key.lower()]
    if key and not reply.settings and reply.problems:
        saved = f"{key} was saved, but is not yet in force. " if changing else ""
        raise Refused("bad_config", saved + " ".join(reply.problems))
    if key and not reply.settings:
        raise Refused("bad_setting", f"There is no setting {key!r}. See `aura config`.")
    lines = [
        f"{each.key} = {json.encode(each.value).decode()}\n    {each.description}"
        for each in reply.settings
    ]
    for problem in () if aura.as_json else reply.problems:
        aura.tell(problem)
    aura.answer(reply, "\n".join(lines if key else [f"# {reply.path}", *lines]))
