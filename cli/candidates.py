"""Formats the candidates that an extraction or a Markdown import found."""

from collections.abc import Sequence

from aura.cli.invocation import Invocation
from aura.cli.wording import counted, indented
from aura.schema.errors import Refused
from aura.schema.extraction import Candidate, Extracted, ImportMarkdown
from aura.schema.known_hosts import KNOWN_HOSTS, HostName


def listed(candidates: Sequence[Candidate]) -> list[str]:
    return [
        f"{c.key}  ({c.rule}, {c.layer}{', updates this key' * c.updates})\n{indented(c.text)}"
        for c in candidates
    ]


def described(found: Extracted, *, to_create: str) -> str:
    lines = listed(found.candidates)
    if found.created:
        outcome = f"Created {counted(found.created, 'candidate')}. Sign them with `aura review`."
        outcome += " `aura review --batch` shows them as one list." * (found.created > 1)
    elif found.candidates:
        outcome = (
            f"Found {counted(len(found.candidates), 'candidate')}, and created none. {to_create}"
        )
    else:
        outcome = f"Found nothing {'else' if found.leads else 'new'} to propose."
    known = [f"Left out {found.known:,} that had been proposed before."] * bool(found.known)
    removed = [
        f"Signed, but no longer in the file: {', '.join(found.removed)}. They hold until you "
        "retire them with `aura review`."
    ] * bool(found.removed)
    return "\n".join([*lines, *[""] * bool(lines), outcome, *known, *removed, *found.notes])


def import_notes(aura: Invocation, host: HostName, workspace: str | None = None) -> None:
    """Follow an import of a host's logs with the notes that it saved for itself."""
    try:
        found = aura.call(ImportMarkdown(notes_of=[host], workspace=workspace))
    except Refused as refusal:
        return aura.tell(refusal.message)
    if found.created:
        made = f"{counted(found.created, 'candidate')} from {KNOWN_HOSTS[host].title}'s own notes"
        aura.tell(f"Created {made}. Read them with `aura review --batch`.")
    for note in found.notes:
        aura.tell(note)
