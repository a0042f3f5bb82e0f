"""Importing a file of instructions, and keeping its memories in step as the file is edited."""

import asyncio
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import InboxSection
from aura.daemon.core.links import absolute
from aura.daemon.features.evidence import citations
from aura.daemon.features.extraction.candidates import (
    Lead,
    file_leads,
    inbox_room,
    key_for,
    unproposed,
)
from aura.daemon.features.extraction.exported import (
    Exported,
    exported,
    is_empty_export,
    is_exported_taste,
)
from aura.daemon.features.extraction.instructions import Instruction, instructions
from aura.daemon.features.extraction.matching import Place, matched, place
from aura.daemon.features.index.words import split
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.proposals import cleaned, key_of
from aura.daemon.features.memory.queries import proposal, text_of
from aura.daemon.features.memory.rules import OPEN, Memory
from aura.daemon.features.memory.tables import Stored
from aura.daemon.features.memory.wording import digest, folded, overlap, words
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
    RuleRemoved,
)
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.operations import NAME_CHARS_MAX
from aura.schema.review import CANDIDATES_MAX, TEXT_CHARS_MAX, Awaiting, Review, inbox_full
from aura.schema.times import now_ms, parse_time

# The share of their words that two files must have in common to be taken for versions of one.
SAME_FILE_MIN = 0.35
# Of all rules together, each with the headings and lead-ins that it repeats.
RULES_CHARS_MAX = 16 * INSTRUCTIONS_BYTES_MAX

_AWAITS_RETIRING = "status = 'current' AND removal = 'asked'"


class _Earlier(Struct):
    """A rule of the earlier imports, as it was last imported."""

    place: Place
    name: MemoryText  # Its key and branch, which the person may have changed since.
    memories: list[Memory]  # Every wording that came from the file, and the person's edits of them.


class _Changes(Struct):
    leads: list[Lead] = []
    removals: list[RuleRemoved] = []
    removed_keys: list[str] = []
    known: int = 0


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
        if path.stat().st_size > INSTRUCTIONS_BYTES_MAX:
            limit = f"{INSTRUCTIONS_BYTES_MAX:,} bytes"
            raise Refused("too_large", f"{path} is over {limit}. Import it in parts.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refused("bad_path", f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Refused("bad_encoding", f"{path} is not UTF-8 text. Save it as UTF-8 and try again.")
    named = whole.relative_to(top) if whole.is_relative_to(top) else whole
    # This is done before the rules are found, as they cite places in the stored text.
    text = mask(cleaned(text), guesses=not call.is_person)
    return InstructionsText(path.name, text, named.as_posix())


def _exported_lead(rule: Instruction, item: Exported) -> Lead:
    key = key_of(item.text.key)[:NAME_CHARS_MAX]
    found = Candidate(rule="instruction", layer=item.layer, key=key, text=item.text.text)
    ends = parse_time(item.until, end_of_day=True) if item.until else None
    return Lead(found, rule.start, rule.end, item.text.branch, item.text.next_step, ends)


def _leads(text: str) -> tuple[list[Lead], list[Lead], list[str]]:
    """Return a file's rules, the items that Aura exported into it, and what was left out."""
    rules, exports, notes = [], [], []
    size = 0
    for each in instructions(text):
        if (size := size + len(each.text)) > RULES_CHARS_MAX:
            raise Refused(
                "too_large",
                f"With their headings, the file's rules pass {RULES_CHARS_MAX:,} characters at "
                f"line {each.line}. Import it in parts.",
            )
        if item := exported(each):
            lead = _exported_lead(each, item)
            if lead.valid_to_ms is not None and lead.valid_to_ms < now_ms():
                notes.append(f"Line {each.line} held until {item.until}, and was left out.")
            elif max(len(item.text.text), len(item.text.next_step)) > TEXT_CHARS_MAX:
                notes.append(f"Line {each.line} starts a block over {TEXT_CHARS_MAX:,} characters.")
            else:
                exports.append(lead)
        elif is_exported_taste(each):
            notes.append(f"Line {each.line} is a taste and no rule. Add it with `aura taste add`.")
        elif all(re.fullmatch(r"@\S+", line) for line in each.words.split()):
            notes.append(f"Line {each.line} names other files. Import each of those too.")
        elif len(each.text) > TEXT_CHARS_MAX:
            notes.append(f"Line {each.line} starts a block over {TEXT_CHARS_MAX:,} characters.")
        elif not is_empty_export(each):
            key = key_for(" ".join((*split(" ".join(each.context[-1:]))[:2], each.words)))
            found = Candidate(rule="instruction", layer="high", key=key, text=each.text)
            rules.append(Lead(found, each.start, each.end))
    return rules, exports, notes


def _versions(view: View, file: InstructionsText, top: Path) -> Iterator[tuple[str, str]]:
    """Yield the id and the text of each earlier import of this file, under any name."""
    own = words(file.text)
    for page in view.pages("e.type = ?", [InstructionsImported.event_type]):
        for event in page:
            if not (old := event.body_as(InstructionsText)):
                continue
            could_be = not (top / old.path).exists() if old.path else old.name == file.name
            if old.path == file.path or (
                could_be and overlap(own, words(old.text)) >= SAME_FILE_MIN
            ):
                yield event.id, old.text


def _earlier(view: View, versions: dict[str, str]) -> list[_Earlier]:
    found: dict[str, _Earlier] = {}
    stored = Stored(view.db)
    for page in view.pages("e.type = ?", [MemoryProposed.event_type]) if versions else ():
        for event in page:
            source = next(iter(proposal(event).sources), None)
            memory = stored.get(event.id) if source and source.id in versions else None
            if not (source and source.end and memory) or memory.erased:
                continue
            text = text_of(event)
            if edited := stored.get(memory.edits or ""):
                if memory.status != "withdrawn" and (rule := found.pop(edited.subject, None)):
                    found[memory.subject] = _Earlier(rule.place, text, [*rule.memories, memory])
            elif memory.status != "withdrawn":
                before = found.pop(memory.subject, None)
                at = place(versions[source.id], source.start, source.end, text.text)
                memories = [*(before.memories if before else ()), memory]
                found[memory.subject] = _Earlier(at, text, memories)
    # Those that still hold come last, and so win a tie.
    return sorted(
        found.values(), key=lambda rule: any(m.status == "current" for m in rule.memories)
    )


def _was_rejected(view: View, text: str) -> bool:
    return any(m.status == "rejected" for m in Stored(view.db).named("text = ?", digest(text)))


def _was_proposed(view: View, lead: Lead) -> bool:
    found = lead.candidate
    same = Stored(view.db).named("key = ? AND text = ?", digest(found.key), digest(found.text))
    texts = (
        text_of(view.get(m.id)) for m in same if m.layer == found.layer and m.status != "withdrawn"
    )
    said = (lead.branch, folded(lead.next_step))
    return any((text.branch, folded(text.next_step)) == said for text in texts)


def _update(view: View, rule: _Earlier, lead: Lead, changes: _Changes) -> None:
    """Propose a rule's present words under its key, in place of any that still await signing."""
    found, signed = lead.candidate, [m for m in rule.memories if m.status == "current"]
    changes.removals += [RuleRemoved(m.id, is_back=True) for m in signed if m.removal]
    # A rule that was retired for leaving the file is new when it comes back.
    has_left = rule.memories[-1].status == "retired" and rule.memories[-1].removal
    if found.text == rule.place.text and not has_left:
        changes.known += 1
        return
    changes.removals += [RuleRemoved(m.id) for m in rule.memories if m.status in OPEN]
    is_signed = any(text_of(view.get(m.id)).text == found.text for m in signed)
    if is_signed or _was_rejected(view, found.text):
        changes.known += 1
    else:
        found.key, found.updates, lead.branch = rule.name.key, True, rule.name.branch
        found.layer = rule.memories[-1].layer
        changes.leads.append(lead)


def _remove(rule: _Earlier, changes: _Changes) -> None:
    for memory in rule.memories:
        is_signed = memory.status == "current"
        if memory.status in OPEN or (is_signed and not memory.removal):
            changes.removals.append(RuleRemoved(memory.id))
        if is_signed and memory.removal != "kept":
            changes.removed_keys.append(rule.name.key)


def _changes(
    view: View, file: InstructionsText, top: Path, rules: list[Lead], exports: list[Lead]
) -> _Changes:
    changes = _Changes()
    named = {(digest(e.candidate.key), e.candidate.layer, e.branch): e for e in exports}
    earlier = []
    for rule in _earlier(view, dict(_versions(view, file, top))):
        if (digest(rule.name.key), rule.memories[-1].layer, rule.name.branch) not in named:
            earlier.append(rule)
    for lead in named.values():
        if _was_proposed(view, lead) or _was_rejected(view, lead.candidate.text):
            changes.known += 1
        else:
            changes.leads.append(lead)
    rules = list({lead.candidate.text: lead for lead in rules}.values())
    places = [place(file.text, lead.start, lead.end, lead.candidate.text) for lead in rules]
    pairs = matched([rule.place for rule in earlier], places)
    for new, old in pairs.items():
        _update(view, earlier[old], rules[new], changes)
    for old in sorted({*range(len(earlier))} - {*pairs.values()}):
        _remove(earlier[old], changes)
    others = (lead for at, lead in enumerate(rules) if at not in pairs)
    added, known = unproposed(view, others, reserved={key for key, *_ in named})
    changes.leads = sorted([*changes.leads, *added], key=lambda lead: lead.start)
    changes.known += known
    return changes


async def import_markdown(call: Call, request: ImportMarkdown) -> Extracted:
    file = await asyncio.to_thread(_read, call, absolute(request.path))
    rules, exports, notes = await asyncio.to_thread(_leads, file.text)
    changes = await call.read(
        lambda view: _changes(view, file, repository.top_of(call.folder), rules, exports)
    )
    reply = Extracted(
        candidates=[lead.candidate for lead in changes.leads[:CANDIDATES_MAX]],
        created=0,
        scanned=len(rules) + len(exports),
        known=changes.known,
        notes=notes,
        removed=changes.removed_keys,
    )

    def decide(batch: Batch) -> None:
        if not changes.removals and inbox_room(batch.view) <= 1:
            raise inbox_full("memory")
        source = batch.append(InstructionsImported(), file)
        for lead in changes.leads:
            lead.candidate.source = source.id
        file_leads(batch, changes.leads, reply)
        for removal in changes.removals:
            batch.append(removal)

    if (changes.leads or changes.removals) and not request.preview:
        await call.write(decide)
    return reply


async def _tally(call: Call) -> dict[str, int]:
    count = await call.read(lambda view: Stored(view.db).count(_AWAITS_RETIRING))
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
        for shown in queries.described(view, Stored(view.db).where(_AWAITS_RETIRING)[:limit])
    ]


async def _load(call: Call, limit: int) -> list[Awaiting]:
    return await call.read(lambda view: _removed(view, limit))


async def _review(call: Call, request: Review) -> None:
    """Leave it to memory's section, which retires and confirms any signed memory."""


HANDLERS: Handlers = {ImportMarkdown: import_markdown}
INBOX_SECTION = InboxSection(15, _tally, _load, _review)
