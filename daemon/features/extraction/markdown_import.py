"""Importing a file of instructions, and keeping its memories in step as the file is edited."""

import asyncio
import re
from collections.abc import Iterator
from pathlib import Path

from aura.daemon.core import repository
from aura.daemon.core.call import Call
from aura.daemon.core.inbox import InboxSection
from aura.daemon.core.links import absolute
from aura.daemon.features.evidence import citations
from aura.daemon.features.extraction import rules
from aura.daemon.features.extraction.candidates import (
    file_findings,
    inbox_room,
    key_for,
    known,
)
from aura.daemon.features.extraction.exported import (
    Exported,
    exported,
    is_empty_export,
    is_exported_taste,
)
from aura.daemon.features.extraction.instructions import Instruction, instructions
from aura.daemon.features.extraction.matching import place
from aura.daemon.features.extraction.rules import Earlier, Finding
from aura.daemon.features.index.words import split
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.queries import proposal, text_of
from aura.daemon.features.memory.wording import cleaned, key_of, overlap, words
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.extraction import (
    INSTRUCTIONS_BYTES_MAX,
    Candidate,
    Extracted,
    ImportMarkdown,
    InstructionsImported,
    InstructionsText,
)
from aura.schema.memory import MemoryProposed
from aura.schema.memory_block import without_block
from aura.schema.operations import NAME_CHARS_MAX
from aura.schema.review import CANDIDATES_MAX, TEXT_CHARS_MAX, Awaiting, Review, inbox_full
from aura.schema.times import now_ms, parse_time

# The share of their words that two files must have in common to be taken for versions of one.
SAME_FILE_MIN = 0.35
# Of all rules together, each with the headings and lead-ins that it repeats.
RULES_CHARS_MAX = 16 * INSTRUCTIONS_BYTES_MAX


def check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > INSTRUCTIONS_BYTES_MAX:
        limit = f"{INSTRUCTIONS_BYTES_MAX:,} bytes"
        raise Refused("too_large", f"{path} is over {limit}. Import it in parts.")


def _read(call: Call, path: Path) -> InstructionsText:
    top, whole = repository.top_of(call.folder), path.resolve()
    if not (call.is_person or whole.is_relative_to(top)):
        raise Refused(
            "person_only",
            f"{path} is outside the workspace. Ask the person to import it in their own terminal.",
        )
    try:
        if not path.is_file():
            raise Refused("bad_path", f"{path} is not a file. Name a file such as CLAUDE.md.")
        check_size(path, path.stat().st_size)
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refused("bad_path", f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Refused("bad_encoding", f"{path} is not UTF-8 text. Save it as UTF-8 and try again.")
    named = whole.relative_to(top) if whole.is_relative_to(top) else whole
    # This is done before the rules are found, as they cite places in the stored text.
    text = mask(cleaned(without_block(text, path.name)), guesses=not call.is_person)
    return InstructionsText(path.name, text, named.as_posix())


def _exported_finding(rule: Instruction, item: Exported) -> Finding:
    key = key_of(item.text.key)[:NAME_CHARS_MAX]
    found = Candidate(rule="instruction", layer=item.layer, key=key, text=item.text.text)
    ends = parse_time(item.until, end_of_day=True) if item.until else None
    return Finding(found, rule.start, rule.end, item.text.branch, item.text.next_step, ends)


def _findings(text: str) -> tuple[list[Finding], list[Finding], list[str]]:
    """Return a file's rules, the items that Aura exported into it, and what was left out."""
    plain, exports, notes = [], [], []
    size = 0
    for each in instructions(text):
        if (size := size + len(each.text)) > RULES_CHARS_MAX:
            raise Refused(
                "too_large",
                f"With their headings, the file's rules pass {RULES_CHARS_MAX:,} characters at "
                f"line {each.line}. Import it in parts.",
            )
        if item := exported(each):
            finding = _exported_finding(each, item)
            if finding.valid_to_ms is not None and finding.valid_to_ms < now_ms():
                notes.append(f"Line {each.line} held until {item.until}, and was left out.")
            elif max(len(item.text.text), len(item.text.next_step)) > TEXT_CHARS_MAX:
                notes.append(f"Line {each.line} starts a block over {TEXT_CHARS_MAX:,} characters.")
            else:
                exports.append(finding)
        elif is_exported_taste(each):
            notes.append(f"Line {each.line} is a taste and no rule. Add it with `aura taste add`.")
        elif all(re.fullmatch(r"@\S+", line) for line in each.words.split()):
            notes.append(f"Line {each.line} names other files. Import each of those too.")
        elif len(each.text) > TEXT_CHARS_MAX:
            notes.append(f"Line {each.line} starts a block over {TEXT_CHARS_MAX:,} characters.")
        elif not is_empty_export(each):
            key = key_for(" ".join((*split(" ".join(each.context[-1:]))[:2], each.words)))
            found = Candidate(rule="instruction", layer="high", key=key, text=each.text)
            plain.append(Finding(found, each.start, each.end))
    return plain, exports, notes


def _versions(view: View, file: InstructionsText, top: Path) -> Iterator[tuple[str, str]]:
    """Yield the id and the text of each earlier import of this file, under any name."""
    own = words(file.text)
    for event in view.every("e.type = ?", [InstructionsImported.event_type]):
        if not (old := event.body_as(InstructionsText)):
            continue
        could_be = not (top / old.path).exists() if old.path else old.name == file.name
        if old.path == file.path or (could_be and overlap(own, words(old.text)) >= SAME_FILE_MIN):
            yield event.id, old.text


def _earlier(view: View, versions: dict[str, str]) -> list[Earlier]:
    found: dict[str, Earlier] = {}
    for event in view.every("e.type = ?", [MemoryProposed.event_type]) if versions else ():
        source = next(iter(proposal(event).sources), None)
        memory = queries.get(view, event.id) if source and source.id in versions else None
        if not (source and source.end and memory) or memory.erased:
            continue
        text = text_of(event)
        if edited := queries.get(view, memory.edits or ""):
            if memory.status != "withdrawn" and (rule := found.pop(edited.subject, None)):
                found[memory.subject] = Earlier(rule.place, text, [*rule.memories, memory])
        elif memory.status != "withdrawn":
            before = found.pop(memory.subject, None)
            at = place(versions[source.id], source.start, source.end, text.text)
            memories = [*(before.memories if before else ()), memory]
            found[memory.subject] = Earlier(at, text, memories)
    # Those that still hold come last, and so win a tie.
    return sorted(
        found.values(), key=lambda rule: any(m.status == "current" for m in rule.memories)
    )


def _changes(
    view: View, file: InstructionsText, top: Path, found: list[Finding], exports: list[Finding]
) -> rules.Changes:
    earlier = _earlier(view, dict(_versions(view, file, top)))
    for rule in earlier:
        signed = queries.worded(view, [m for m in rule.memories if m.status == "current"])
        rule.signed_texts = [each.text.text for each in signed]
    same_keys = [
        each for finding in exports for each in queries.with_key(view, finding.candidate.key)
    ]
    return rules.reimport(known(view), earlier, same_keys, file.text, found, exports)


async def import_markdown(call: Call, request: ImportMarkdown) -> Extracted:
    file = await asyncio.to_thread(_read, call, absolute(request.path))
    return await import_text(call, file, preview=request.preview)


def _note_findings(text: str, name: str) -> tuple[list[Finding], list[Finding], list[str]]:
    """A note that has a name is one candidate. No note chooses its key, as an export does."""
    if name and 0 < len(text) <= TEXT_CHARS_MAX:
        whole = Candidate(rule="note", layer="high", key=key_for(name), text=text)
        return [Finding(whole, 0, len(text))], [], []
    plain, _, left_out = _findings(text)
    for finding in plain:
        finding.candidate.rule = "note"
    return plain, [], left_out


async def import_text(
    call: Call, file: InstructionsText, *, preview: bool, note_name: str | None = None
) -> Extracted:
    """`note_name` is given for a host's own notes, and is empty if the text holds several."""
    plain, exports, notes = await asyncio.to_thread(
        lambda: _findings(file.text) if note_name is None else _note_findings(file.text, note_name)
    )

    def compare(view: View) -> rules.Changes:
        changes = _changes(view, file, repository.top_of(call.folder), plain, exports)
        if note_name is not None:  # An agent that tidies its notes has no say in what is signed.
            signed = set(queries.signed_ids(view))
            changes.removals = [each for each in changes.removals if each.memory not in signed]
            changes.removed_keys = []
        return changes

    changes = await call.read(compare)
    reply = Extracted(
        candidates=[finding.candidate for finding in changes.findings[:CANDIDATES_MAX]],
        created=0,
        scanned=len(plain) + len(exports),
        known=changes.known,
        notes=notes,
        removed=changes.removed_keys,
    )

    def decide(batch: Batch) -> None:
        if not changes.removals and inbox_room(batch.view) <= 1:
            raise inbox_full("memory")
        source = batch.append(InstructionsImported(), file)
        for finding in changes.findings:
            finding.candidate.source = source.id
        file_findings(batch, changes.findings, reply)
        for removal in changes.removals:
            batch.append(removal)

    if (changes.findings or changes.removals) and not preview:
        await call.write(decide)
    return reply


async def _tally(call: Call) -> dict[str, int]:
    count = await call.read(lambda view: len(queries.left_their_file(view)))
    return {"removed": count} if count else {}


def _removed(view: View, limit: int) -> list[Awaiting]:
    return [
        Awaiting(
            kind="removed",
            id=shown.id,
            version=shown.version,
            title=shown.key,
            text=shown.text,
            actions=("retire", "confirm"),
            time=shown.proposed,
            proposer=shown.proposer,
            evidence=citations.shown(view, proposal(view.get(shown.id)).sources),
        )
        for shown in queries.described(view, queries.left_their_file(view)[:limit])
    ]


async def _load(call: Call, limit: int) -> list[Awaiting]:
    return await call.read(lambda view: _removed(view, limit))


async def _review(call: Call, request: Review) -> None:
    """Leave it to memory's section, which retires and confirms any signed memory."""


INBOX_SECTION = InboxSection(15, _tally, _load, _review)
