from hashlib import blake2b
from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command, export_option, only_layer_option
from aura.schema.errors import Refused
from aura.schema.memory import Layer
from aura.schema.package import ExportMarkdown

_SEAL = "\n<!-- written by aura export markdown: "


def _sealed(text: str) -> str:
    """End the text with its digest, by which a later export can tell that nobody added to it."""
    digest = blake2b(text.encode(), digest_size=6).hexdigest()
    return f"{text}{_SEAL}{digest} -->\n"


def _is_replaceable(file: Path) -> bool:
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file.exists() else ""
    return text.strip() in ("", _sealed(text.rpartition(_SEAL)[0]).strip())


@aura_command
@export_option
@only_layer_option
@click.option("--force", is_flag=True, help="Overwrite a file that has text of its own.")
def command(aura: Invocation, output: Path | None, layer: Layer | None, force: bool) -> None:
    """Write signed memory as Markdown, for an AGENTS.md or a pull request."""
    reply = aura.call(ExportMarkdown(layer=layer))
    if output is None:
        return aura.answer(reply, reply.markdown)
    if not (force or _is_replaceable(output)):
        raise Refused(
            "file_exists",
            f"{output} has text of its own, which would be lost. Append with "
            f"`aura export markdown >> {output}`, choose another file, or add --force.",
        )
    aura.save(output, _sealed(reply.markdown))
