import sys

import click

from aura.cli.invocation import Invocation, aura_command, idempotency_option
from aura.schema.ledger import Record
from aura.schema.operations import REQUEST_BYTES_MAX


@aura_command
@click.argument("text")
@click.option("--session", metavar="S", help="The conversation that it belongs to.")
@idempotency_option
def command(aura: Invocation, text: str, session: str | None, idempotency_key: str | None) -> None:
    """Record evidence that a memory can cite, and print its id. TEXT may be - for stdin."""
    if text == "-":
        text = sys.stdin.buffer.read(REQUEST_BYTES_MAX + 1).decode("utf-8-sig", "replace")
    recorded = aura.call(Record(text=text, session=session, idempotency_key=idempotency_key))
    aura.answer(recorded, recorded.id)
