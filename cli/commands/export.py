"""Write pages, memory or a whole ledger to a file."""

from hashlib import blake2b
from pathlib import Path

import click

from aura.cli.invocation import (
    CommandGroup,
    Invocation,
    export_option,
    only_layer_option,
    output_option,
    user_option,
)
from aura.cli.wording import counted
from aura.schema.daemon import ExportHtml
from aura.schema.errors import Refused
from aura.schema.ledger import ExportJsonl, Scope
from aura.schema.memory import Layer
from aura.schema.package import ExportMarkdown

commands = CommandGroup(__doc__)

_SEAL = "\n<!-- written by aura export markdown: "


@commands.add("html")
@output_option
@click.option("--sessions", is_flag=True, help="Add whole conversations.")
@click.option("--archive", is_flag=True, help="Add the list of all events.")
def html_command(aura: Invocation, output: Path, sessions: bool, archive: bool) -> None:
    """Write the review pages as one read-only file.

    By default it has decisions, candidates, history (rejections and your reasons included) and
    the lines that they quote.
    """
    aura.save(output, aura.call(ExportHtml(sessions=sessions, archive=archive)).html)


@commands.add("jsonl")
@output_option
@click.option("--personal/--no-personal", default=True, help="Include what only you may read.")
@user_option
def jsonl_command(aura: Invocation, output: Path, personal: bool, scope: Scope) -> None:
    """Write the whole ledger as JSONL that can be verified and restored from the file alone."""
    done = aura.call(ExportJsonl(path=str(output.resolve()), personal=personal, scope=scope))
    aura.answer(done, f"Wrote {counted(done.events, 'event')} to {done.path}\n{done.checkpoint}")


def _sealed(text: str) -> str:
    """Append the text's digest, so that a later export can tell whether the file was edited."""
    digest = blake2b(text.encode(), digest_size=6).hexdigest()
    return f"{text}{_SEAL}{digest} -->\n"


def _is_replaceable(file: Path) -> bool:
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file.exists() else ""
    return text.strip() in ("", _sealed(text.rpartition(_SEAL)[0]).strip())


@commands.add("markdown")
@export_option
@only_layer_option
@click.option("--force", is_flag=True, help="Overwrite a file that has text of its own.")
def markdown_command(
    aura: Invocation, output: Path | None, layer: Layer | None, force: bool
) -> None:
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
