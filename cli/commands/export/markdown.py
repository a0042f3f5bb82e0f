from pathlib import Path

import click

from aura.cli.invocation import FILE, Invocation, aura_command, only_layer_option
from aura.schema.errors import Refused
from aura.schema.memory import Layer
from aura.schema.package import ExportMarkdown


@aura_command
@click.option("--output", "-o", type=FILE, help="The file to write. Default: print it.")
@only_layer_option
@click.option("--force", is_flag=True, help="Overwrite a file that this command did not write.")
def command(aura: Invocation, output: Path | None, layer: Layer | None, force: bool) -> None:
    """Write signed memory as Markdown, for an AGENTS.md or a pull request."""
    reply = aura.call(ExportMarkdown(layer=layer))
    if output is None:
        return aura.answer(reply, reply.markdown)
    heading = reply.markdown.partition("\n")[0].encode()
    if output.exists() and not force and not (output.read_bytes() or heading).startswith(heading):
        raise Refused(
            "file_exists",
            f"{output} has text of its own, which would be lost. Append with "
            f"`aura export markdown >> {output}`, choose another file, or add --force.",
        )
    aura.save(output, reply.markdown)
