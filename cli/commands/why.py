import click

from aura.cli import describing
from aura.cli.invocation import Invocation, as_of_option, aura_command
from aura.cli.wording import indented
from aura.schema.memory import Version, Why
from aura.schema.times import local_time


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
    return "\n".join(
        [
            f"{name} ({memory.status})  {memory.id}",
            describing.memory(memory),
            *map(indented, story),
            *describing.evidence_lines(version.evidence),
        ]
    )


@aura_command
@click.argument("key")
@as_of_option
def command(aura: Invocation, key: str, as_of: str | None) -> None:
    """Show the evidence, signer and earlier versions behind a memory."""
    reply = aura.call(Why(key=key, as_of=as_of))
    blocks = [
        block
        for history in reply.histories
        for block in (f"# {history.key} ({history.layer})", *map(_version, history.versions))
    ]
    aura.answer(reply, "\n\n".join(blocks))
