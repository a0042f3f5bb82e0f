"""Formats the candidates that an extraction or a Markdown import found."""

from aura.cli.wording import counted, indented
from aura.schema.extraction import Extracted


def described(found: Extracted, *, to_create: str) -> str:
    lines = [
        f"{c.key}  ({c.rule}, {c.layer}{', updates this key' * c.updates})\n{indented(c.text)}"
        for c in found.candidates
    ]
    if found.created:
        outcome = f"Created {counted(found.created, 'candidate')}. Sign them with `aura review`."
        outcome += " `aura review --batch` shows them as one list." * (found.created > 1)
    elif found.candidates:
        outcome = (
            f"Found {counted(len(found.candidates), 'candidate')}, and created none. {to_create}"
        )
    else:
        outcome = "Found nothing new to propose."
    known = [f"Left out {found.known:,} that had been proposed before."] * bool(found.known)
    removed = [
        f"Signed, but no longer in the file: {', '.join(found.removed)}. They hold until you "
        "retire them with `aura review`."
    ] * bool(found.removed)
    return "\n".join([*lines, *[""] * bool(lines), outcome, *known, *removed, *found.notes])
