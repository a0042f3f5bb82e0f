"""Decides which findings become candidates, and what importing a file again changes."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import count
from typing import NamedTuple

from msgspec import Struct

from aura.daemon.features.extraction.matching import Place, matched, place
from aura.daemon.features.memory.lifecycle import OPEN, Memory
from aura.daemon.features.memory.rules import Worded
from aura.daemon.features.memory.wording import digest, folded
from aura.schema.extraction import Candidate, RuleRemoved
from aura.schema.memory import Layer, MemoryText


class Known(NamedTuple):
    """The digests of the keys in use, of the texts ever proposed, and of the rejected texts."""

    keys: Set[str] = frozenset()
    texts: Set[str] = frozenset()
    rejected: Set[str] = frozenset()


class Finding(Struct):
    """A candidate, with the place in its source that it comes from."""

    candidate: Candidate
    start: int = 0
    end: int = 0
    branch: str = ""
    next_step: str = ""
    valid_to_ms: int | None = None


class Earlier(Struct):
    """A rule of the earlier imports, as it was last imported."""

    place: Place
    name: MemoryText  # Its key and branch, which the person may have changed since.
    memories: list[Memory]  # Every wording that came from the file, and the person's edits of them.
    signed_texts: list[str] = []


class Changes(Struct):
    findings: list[Finding] = []
    removals: list[RuleRemoved] = []
    removed_keys: list[str] = []
    known: int = 0


def unproposed(
    known: Known, findings: Iterable[Finding], reserved: Iterable[str] = ()
) -> tuple[list[Finding], int]:
    """Return the findings that were never proposed, and the number of the others.

    Each gets a key of its own: under one that is in use, signing it would replace that memory.
    `reserved` holds the digests of further keys to keep clear of.
    """
    new, old = dict[str, Finding](), set[str]()
    taken = {*known.keys, *reserved}
    numbers: dict[str, Iterator[int]] = {}
    for finding in findings:
        candidate = finding.candidate
        said = digest(candidate.text)
        if said in known.texts:
            old.add(said)
        elif said not in new:
            base = candidate.key
            while digest(candidate.key) in taken:
                candidate.key = f"{base}-{next(numbers.setdefault(base, count(2)))}"
            taken.add(digest(candidate.key))
            new[said] = finding
    return list(new.values()), len(old)


def _update(known: Known, rule: Earlier, finding: Finding, changes: Changes) -> None:
    """Propose a rule's present words under its key, in place of any that still await signing."""
    found, signed = finding.candidate, [m for m in rule.memories if m.status == "current"]
    changes.removals += [RuleRemoved(m.id, is_back=True) for m in signed if m.removal]
    # A rule that was retired for leaving the file is new when it comes back.
    has_left = rule.memories[-1].status == "retired" and rule.memories[-1].removal
    if found.text == rule.place.text and not has_left:
        changes.known += 1
        return
    changes.removals += [RuleRemoved(m.id) for m in rule.memories if m.status in OPEN]
    if found.text in rule.signed_texts or digest(found.text) in known.rejected:
        changes.known += 1
    else:
        found.key, found.updates, finding.branch = rule.name.key, True, rule.name.branch
        found.layer = rule.memories[-1].layer
        changes.findings.append(finding)


def _remove(rule: Earlier, changes: Changes) -> None:
    for memory in rule.memories:
        is_signed = memory.status == "current"
        if memory.status in OPEN or (is_signed and not memory.removal):
            changes.removals.append(RuleRemoved(memory.id))
        if is_signed and memory.removal != "kept":
            changes.removed_keys.append(rule.name.key)


def _identity(layer: Layer, text: MemoryText) -> tuple[str, ...]:
    return layer, digest(text.key), digest(text.text), text.branch, folded(text.next_step)


def reimport(
    known: Known,
    earlier: list[Earlier],
    same_keys: Sequence[Worded],
    text: str,
    rules: list[Finding],
    exports: list[Finding],
) -> Changes:
    """Decide what to propose and what to withdraw, now that a file has this text.

    `earlier` holds the rules of its earlier imports, and `same_keys` the memories under the keys
    of the items that Aura exported into it.
    """
    changes = Changes()
    named = {(digest(e.candidate.key), e.candidate.layer, e.branch): e for e in exports}
    earlier = [
        e for e in earlier if (digest(e.name.key), e.memories[-1].layer, e.name.branch) not in named
    ]
    proposed = {_identity(m.layer, t) for m, _, t, _ in same_keys if m.status != "withdrawn"}
    for finding in named.values():
        found = finding.candidate
        said = MemoryText(found.key, found.text, next_step=finding.next_step, branch=finding.branch)
        if _identity(found.layer, said) in proposed or digest(found.text) in known.rejected:
            changes.known += 1
        else:
            changes.findings.append(finding)
    rules = list({finding.candidate.text: finding for finding in rules}.values())
    places = [place(text, finding.start, finding.end, finding.candidate.text) for finding in rules]
    pairs = matched([rule.place for rule in earlier], places)
    for new, old in pairs.items():
        _update(known, earlier[old], rules[new], changes)
    for old in sorted({*range(len(earlier))} - {*pairs.values()}):
        _remove(earlier[old], changes)
    others = (finding for at, finding in enumerate(rules) if at not in pairs)
    added, old = unproposed(known, others, reserved={key for key, *_ in named})
    changes.findings = sorted([*changes.findings, *added], key=lambda finding: finding.start)
    changes.known += old
    return changes
