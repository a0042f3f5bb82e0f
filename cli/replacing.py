"""Signing under a key that is in use, which takes a look at the memory that has it."""

from typing import TypeVar

import click
from msgspec.structs import replace

from aura.cli import describing
from aura.cli.invocation import Invocation
from aura.schema.errors import Refused
from aura.schema.operations import Reply, Request

R = TypeVar("R", bound=Reply)

replaces_option = click.option(
    "--replaces", metavar="ID", help="The signed memory to replace, if the key is in use."
)


def signed(aura: Invocation, request: Request[R], *, may_ask: bool = True) -> R:
    """Send a request. If its key is in use, show that memory and ask before replacing it."""
    try:
        return aura.call(request)
    except Refused as refusal:
        if not (may_ask and (other := refusal.details.get("replaces"))):
            raise
        aura.tell(describing.field(f"Signed now under the key {other['title']!r}", other["text"]))
        aura.confirm("Replace it?", yes=False)
        return aura.call(replace(request, replaces=other["id"]))
