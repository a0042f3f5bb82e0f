"""Write pages, memory or a whole ledger to a file."""

from hashlib import blake2b
from pathlib import Path

import click

from aura.cli.invocation import (
    FILE,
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
from aura.schema.memory_block import items_in, with_block
from aura.schema.package import ExportMarkdown
from aura.schema.replacing import replacing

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


def _keep_block(aura: Invocation, file: Path, markdown: str, *, check: bool, force: bool) -> None:
    try:
        # Bytes that are not UTF-8 pass through unchanged.
        old = file.read_bytes().decode(errors="surrogateescape") if file.is_file() else ""
    except OSError as error:
        raise Refused("bad_path", f"{file} cannot be read: {error.strerror}.") from error
    if "\0" in old:
        raise Refused("bad_encoding", f"{file} is not UTF-8 text. Save it as UTF-8 and try again.")
    new = with_block(old, markdown, str(file))
    if items_in(old) and not items_in(new) and not force:
        raise Refused(
            "nothing_signed",
            f"Nothing is signed here, but the block in {file} holds memory, perhaps from another "
            "machine. Add --force to empty it.",
        )
    is_stale = new.replace("\r\n", "\n") != old.replace("\r\n", "\n")
    if is_stale and not check:
        with replacing(file) as writing:
            writing.write(new.encode(errors="surrogateescape"))
    said = f"Wrote the block in {file}" if is_stale else f"The block in {file} is current."
    if is_stale and check:
        said = f"The block in {file} is stale or missing. Run this without --check to write it."
    reply = {
        "path": str(file.resolve()),
        "stale": is_stale and check,
        "changed": is_stale and not check,
    }
    aura.answer(reply, said, ok=not (is_stale and check))


@commands.add("markdown")
@export_option
@click.option("--into", type=FILE, help="Keep one marked block in this file, and leave the rest.")
@click.option("--check", is_flag=True, help="With --into: write nothing, and fail if it is stale.")
@click.option("--progress", is_flag=True, help="With --into: add the progress notes.")
@only_layer_option
@click.option("--force", is_flag=True, help="Overwrite a file that has text of its own.")
def markdown_command(
    aura: Invocation,
    output: Path | None,
    into: Path | None,
    check: bool,
    progress: bool,
    layer: Layer | None,
    force: bool,
) -> None:
    """Write signed memory as Markdown, for an AGENTS.md or a pull request."""
    if (into and output) or (check and not into):
        raise click.UsageError("--check needs --into, and --into goes without --output.")
    reply = aura.call(ExportMarkdown(layer=layer, marks=not into, progress=progress or not into))
    if into:
        return _keep_block(aura, into, reply.markdown, check=check, force=force)
    if output is None:
        return aura.answer(reply, reply.markdown)
    if not (force or _is_replaceable(output)):
        raise Refused(
            "file_exists",
            f"{output} has text of its own, which would be lost. Keep a block in it with "
            f"`aura export markdown --into {output}`, choose another file, or add --force.",
        )
    aura.save(output, _sealed(reply.markdown))
