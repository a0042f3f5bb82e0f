from typing import Any

import click

from aura.cli.invocation import LAYER, Invocation, aura_command, idempotency_option, signer_option
from aura.cli.replacing import replaces_option, signed
from aura.schema.memory import Remember, WriteMemory


@aura_command
@click.option(
    "--layer",
    type=LAYER,
    required=True,
    help="high: a lasting decision. mid: progress on this branch.",
)
@click.option("--key", required=True, help="Short and stable. Reuse a key to replace its memory.")
@click.option("--text", required=True, help="What later conversations are told.")
@click.option("--source", multiple=True, help="An event id, a call id or a quotation. Repeatable.")
@click.option("--reason", default="", help="Why it is worth keeping.")
@click.option("--next-step", default="", help="What to do next.")
@click.option("--file", "files", multiple=True, help="A path that it depends on. Repeatable.")
@click.option("--valid-from", metavar="TIME", help="When it starts to hold.")
@click.option("--valid-to", metavar="TIME", help="When it stops holding.")
@click.option("--sign", is_flag=True, help="Sign it yourself at once. Needs no source or reason.")
@replaces_option
@signer_option
@idempotency_option
def command(aura: Invocation, sign: bool, signer: str, replaces: str | None, **fields: Any) -> None:
    """Propose a memory. It counts once a person signs it."""
    if not sign and not (fields["source"] and fields["reason"]):
        raise click.UsageError("Give --source and --reason, or write it yourself with --sign.")
    request = (
        WriteMemory(signer=signer, replaces=replaces, **fields) if sign else Remember(**fields)
    )
    reply = signed(aura, request)
    aura.answer(reply, f"{reply.status} {reply.id}\n{reply.message}")
