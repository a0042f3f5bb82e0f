"""Formats memory, taste, inbox items and evidence as text for the terminal."""

from aura.cli.wording import indented
from aura.schema.memory import NOTES, MemoryView, notes_of
from aura.schema.review import Awaiting, Evidence, Related
from aura.schema.taste import TasteView
from aura.schema.times import local_time

_KINDS = {
    "memory": "Memory candidate",
    "changed": "Signed memory whose files changed",
    "removed": "Signed memory whose rule left its file",
    "taste": "Taste candidate",
    "card": "Taste card",
    "disputed": "Disputed version",
    "signer": "Unknown signer",
    "request": "Request to change a taste",
}


def field(name: str, text: str) -> str:
    return indented(f"{name}: {text}", 4)[2:]


def evidence_lines(evidence: list[Evidence]) -> list[str]:
    lines = []
    for each in evidence:
        outcome = "failed" * each.failed + (f", exit {each.exit_code}" if each.exit_code else "")
        about = " ".join(filter(None, (each.kind, each.tool, outcome, "imported" * each.imported)))
        doubt = f"; doubt: {each.doubt}" if each.doubt and not each.failed else ""
        lines.append(f"  Evidence {each.id} ({about}{doubt})")
        text = "\n".join(filter(None, (each.command and f"> {each.command}", each.excerpt)))
        lines += [f"    | {line}" for line in text.splitlines()]
    return lines


def nearest(found: list[Related]) -> list[str]:
    return [
        field(f"Nearest candidate {each.title!r}", each.text)
        if each.waits
        else field(f"Nearest signed ({number}) {each.title!r}, {each.id[-8:]}", each.text)
        for number, each in enumerate(found, 1)
    ]


def awaiting(item: Awaiting, *, full: bool) -> str:
    kind = _KINDS.get(item.kind, item.kind.capitalize()) + " (deferred)" * item.deferred
    lines = [f"{kind} {item.id}  {item.title}".rstrip(), indented(item.text, 4)]
    if item.scope == "user":
        lines.append("  Signing this makes it hold in every workspace.")
    if item.kind == "disputed" and not full:
        lines.append(field("Signer", item.details["signer"]))
    if item.kind == "signer":
        lines.append(f"  Only `aura trust {item.id}` makes it count.")
    if item.replaces:
        lines.append(field("Replaces", item.replaces.text))
    lines += nearest(item.resembles)
    if full:
        lines += [field(name.replace("_", " ").capitalize(), v) for name, v in item.details.items()]
        lines += [field("Reason", item.reason)] if item.reason else []
        lines += [field(f"Rival {each.id}", each.text) for each in item.rivals]
        lines += evidence_lines(item.evidence)
    return "\n".join(lines)


def memory(shown: MemoryView) -> str:
    lines = [indented("(erased)" if shown.erased else shown.text, 4)]
    dates = (("From", shown.valid_from), ("Until", shown.valid_to))
    fields = (
        *((NOTES[name].label, note) for name, note in notes_of(shown).items()),
        ("Pinned", "yes" * shown.pinned),
        ("Branch", shown.branch),
        ("Files", ", ".join(shown.files)),
        *((name, local_time(time)) for name, time in dates if time),
        ("Changed since signing", ", ".join(shown.flag.files) if shown.flag else ""),
    )
    return "\n".join([*lines, *(field(name, text) for name, text in fields if text)])


def taste(shown: TasteView) -> str:
    about = f"{shown.status}, {shown.track}, {shown.scope}{', stale' * shown.stale}"
    heading = "Taste" if shown.title is None else f"Card {shown.title!r}"
    fields = (
        ("Example", shown.example),
        ("Avoid", shown.avoid),
        ("Tensions", shown.tensions),
        ("Influence", shown.influence),
        *((each.id, each.text) for each in shown.tastes),
    )
    lines = [f"{heading} {shown.id} ({about})", indented(shown.attitude or "(erased)", 4)]
    return "\n".join([*lines, *(field(name, text) for name, text in fields if text)])
