"""Commands that propose memory and read what was signed."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from aura.cli import memory_text
from aura.cli.invocation import (
    LAYER,
    CommandGroup,
    Invocation,
    as_of_option,
    idempotency_option,
    only_layer_option,
    signer_option,
)
from aura.cli.leads import effect_line
from aura.cli.wording import indented
from aura.schema.errors import Refused
from aura.schema.memory import NOTES, Remember, State, Version, Why, WriteMemory
from aura.schema.operations import Reply, Request
from aura.schema.package import BUDGET_BYTES_DEFAULT, BUDGET_BYTES_MAX, BUDGET_BYTES_MIN, Package
from aura.schema.review import CANDIDATES_MAX
from aura.schema.times import local_time

commands = CommandGroup()

R = TypeVar("R", bound=Reply)
replaces_option = click.option(
    "--replaces", metavar="ID", help="The signed memory to replace, if the key is in use."
)


def note_options(*, editing: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add an option for each of a memory's optional text fields."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for name, note in reversed(NOTES.items()):
            default, help = (None, "For edit.") if editing else ("", note.help)
            click.option(f"--{name.replace('_', '-')}", default=default, help=help)(command)
        return command

    return decorate


def signed(aura: Invocation, request: Request[R], *, may_ask: bool = True) -> R:
    """Send a request. If its key is in use, show that memory and ask before replacing it."""
    try:
        return aura.call(request)
    except Refused as refusal:
        if not (may_ask and (other := refusal.details.get("replaces"))):
            raise
        aura.tell(memory_text.field(f"Signed now under the key {other['title']!r}", other["text"]))
        aura.confirm("Replace it?", yes=False)
        return aura.call(replace(request, replaces=other["id"]))


@commands.add("remember")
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
@note_options(editing=False)
@click.option("--file", "files", multiple=True, help="A path that it depends on. Repeatable.")
@click.option("--valid-from", metavar="TIME", help="When it starts to hold.")
@click.option("--valid-to", metavar="TIME", help="When it stops holding.")
@click.option("--pin", is_flag=True, help="Once it is signed, tell it to every conversation.")
@click.option("--sign", is_flag=True, help="Sign it yourself at once. Needs no source or reason.")
@replaces_option
@signer_option
@idempotency_option
def remember_command(
    aura: Invocation, sign: bool, signer: str, replaces: str | None, **fields: Any
) -> None:
    """Propose a memory. It counts once a person signs it."""
    if not sign and not (fields["source"] and fields["reason"]):
        raise click.UsageError("Give --source and --reason, or write it yourself with --sign.")
    request = (
        WriteMemory(signer=signer, replaces=replaces, **fields) if sign else Remember(**fields)
    )
    reply = signed(aura, request)
    aura.answer(reply, f"{reply.status} {reply.id}\n{reply.message}")


@commands.add("extract")
@click.argument("keys", nargs=-1)
@click.option("--create", is_flag=True, help="Put the candidates in the inbox.")
@click.option("--session", metavar="S", help="Only this conversation.")
@click.option("--since", metavar="TIME", help="From a date, or an age such as 3d.")
@click.option(
    "--limit",
    type=click.IntRange(1, CANDIDATES_MAX),
    default=30,
    show_default=True,
    help="The most candidates.",
)
@click.option(
    "--leads", type=click.IntRange(0, 100), default=20, show_default=True, help="The most leads."
)
@click.option("--dismiss", metavar="LEAD", help="Dismiss a lead for good.")
@click.option("--restore", metavar="LEAD", help="Bring back a dismissed lead.")
def extract_command(
    aura: Invocation,
    keys: tuple[str, ...],
    dismiss: str | None,
    restore: str | None,
    **options: Any,
) -> None:
    """Show leads, which recur across conversations, and memory candidates found by rule.

    Nothing is created without --create. KEYS, from a preview, choose among the candidates.
    """
    from aura.cli.candidates import described
    from aura.cli.leads import recurring
    from aura.schema.extraction import DismissLead, Extract

    if lead := dismiss or restore:
        done = aura.call(DismissLead(id=lead, undo=not dismiss))
        undo = f"Dismissed. To undo: aura extract --restore {lead}"
        return aura.answer(done, undo if dismiss else "It is a lead again.")
    found = aura.call(Extract(keys=list(keys), **options))
    rest = described(found, to_create="Add --create, and keys to take only those.")
    if not (found.scanned or found.candidates or found.leads):
        rest += "\nThere was no prompt to read. `aura session import` brings in past conversations."
    return aura.answer(found, "\n\n".join([*recurring(found), rest]))


@commands.add("state")
@only_layer_option
@as_of_option
def state_command(aura: Invocation, **options: Any) -> None:
    """List signed memory."""
    state = aura.call(State(**options))
    blocks = [
        f"{each.key} ({each.layer})  {each.id}  {each.signer or '(name erased)'}, "
        f"{local_time(each.signed or '')}\n" + memory_text.memory(each)
        for each in sorted(state.memories, key=lambda each: (each.layer, each.key.casefold()))
    ]
    aura.answer(state, "\n\n".join(blocks) or "No memory is signed. See `aura inbox`.")


def _version(version: Version) -> str:
    memory = version.memory
    name = f"Version {version.number}" if version.number else "Candidate"
    reviews = [
        f"{each.action} by {each.signer or '(erased)'}, {local_time(each.time)}"
        + (each.reason and f": {each.reason}")
        for each in version.reviews
    ]
    proposed = f"proposed by {memory.proposer}, {local_time(memory.proposed)}"
    story = [proposed + (memory.reason and f": {memory.reason}"), *reviews]
    if first := version.origin:
        source = "reworded from a proposal" if first.is_reworded else "in the words proposed"
        began = f"{source} by {first.proposer}, {local_time(first.proposed)}"
        story[: not memory.reason] = [began + (first.reason and f": {first.reason}")]
    story += [f"Did it help? {effect_line(version.effect)}"] if version.effect else []
    return "\n".join(
        [
            f"{name} ({memory.status})  {memory.id}",
            memory_text.memory(memory),
            *map(indented, story),
            *memory_text.evidence_lines(version.evidence),
        ]
    )


@commands.add("why")
@click.argument("key")
@as_of_option
def why_command(aura: Invocation, key: str, as_of: str | None) -> None:
    """Show the evidence, signer and earlier versions behind a memory."""
    reply = aura.call(Why(key=key, as_of=as_of))
    blocks = [
        block
        for history in reply.histories
        for block in (f"# {history.key} ({history.layer})", *map(_version, history.versions))
    ]
    aura.answer(reply, "\n\n".join(blocks))


@commands.add("package")
@click.option("--task", default="", help="Rank by this, and add evidence that bears on it.")
@click.option(
    "--budget",
    type=click.IntRange(BUDGET_BYTES_MIN, BUDGET_BYTES_MAX),
    default=BUDGET_BYTES_DEFAULT,
    show_default=True,
    metavar="BYTES",
    help="The most that it may take.",
)
@click.option("--session", metavar="S", help="Record that this conversation was given it.")
def package_command(aura: Invocation, **options: Any) -> None:
    """Print the context that a new conversation starts from."""
    packaged = aura.call(Package(**options))
    aura.answer(packaged, packaged.markdown)
