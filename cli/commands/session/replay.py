import gc
from pathlib import Path

import click

from aura.cli.invocation import FILE, Invocation, aura_command, output_option
from aura.cli.wording import counted
from aura.daemon.server.transcript import replay_html
from aura.daemon.sessions.markdown import as_markdown
from aura.daemon.sessions.replay import replay
from aura.schema.errors import Refused
from aura.schema.replacing import replacing


@aura_command
@click.argument("file", type=FILE)
@output_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "markdown"]),
    help="Default: markdown for a name that ends in .md, and else html.",
)
def command(aura: Invocation, file: Path, output: Path, form: str | None) -> None:
    """Write a log, with its subagents, as one file that opens offline. Secrets are masked.

    It needs no daemon and records nothing.
    """
    if not file.exists():
        raise Refused("no_such_file", f"{file} does not exist. Check the path.")
    if output.exists() and output.samefile(file):
        raise Refused("same_file", f"{output} is the log itself. Give -o another name.")
    gc.disable()  # Everything that is read lives until the command ends.
    played = replay(file)
    kept: list[object] = [played]
    kept.append(kept)  # With a cycle that no collection visits, exiting need not free each entry.
    gc.freeze()
    if errors := sum(found.severity == "error" for found in played.findings):
        aura.tell(f"The log has {counted(errors, 'error')}. `aura session validate` lists them.")
    is_markdown = form == "markdown" or (not form and output.suffix.lower() == ".md")
    with replacing(output) as written:
        written.writelines([as_markdown(played).encode()] if is_markdown else replay_html(played))
    aura.answer({"path": str(output.resolve())}, f"Wrote {output.resolve()}")
