"""What the index keeps of an event: its words, its facets, and a number that describes it."""

from bisect import bisect_left
from enum import IntEnum
from functools import cache, lru_cache
from hashlib import blake2b
from typing import get_args

from aura.daemon.search.words import indexed, labels
from aura.schema.catalog import event_types
from aura.schema.events import Body, Event
from aura.schema.sessions import EntryBody, EntryCaptured, Kind

# A row's number is the event's sequence number, then its role, then its length on a log scale.
# Ranking therefore needs nothing but the numbers that a word's entry in the index lists.
ROLE_BITS, LENGTH_BITS = 3, 4
TRAIT_BITS = ROLE_BITS + LENGTH_BITS
TRAIT_MASK = (1 << TRAIT_BITS) - 1
SHORTEST_CHARS, LENGTH_STEP = 24, 1.5


class Role(IntEnum):
    SAID = 0
    JUDGED = 1  # Memory and taste.
    TOOL = 2
    ASIDE = 3
    ECHO = 4


ROLE_MASK = TRAIT_MASK >> LENGTH_BITS << LENGTH_BITS
JUDGED_BITS, ECHO_BITS = Role.JUDGED << LENGTH_BITS, Role.ECHO << LENGTH_BITS

_ROLES = {
    "memory": Role.JUDGED,
    "taste": Role.JUDGED,
    "note": Role.SAID,
    "prompt": Role.SAID,
    "reply": Role.SAID,
    "tool_call": Role.TOOL,
    "tool_result": Role.TOOL,
}


@lru_cache(maxsize=1024)
def facet(name: str, value: str = "") -> str:
    """Return the word that stands for a filter's value. No text folds to one with this sign."""
    return f"§{blake2b(f'{name} {value}'.encode(errors='replace'), digest_size=8).hexdigest()}0"


JUDGED, FAILED, EVIDENCE = facet("judged"), facet("failed"), facet("evidence")


def kind_of(event: Event) -> str:
    facts = event.facts
    return facts.kind if isinstance(facts, EntryCaptured) else facts.event_type.partition(".")[0]


@cache
def kinds() -> list[str]:
    """Return every kind that an event with text can have."""
    with_text = [
        name.partition(".")[0]
        for (name, _), facts in event_types().items()
        if facts.body_type.content is not Body.content and facts is not EntryCaptured
    ]
    return sorted({*with_text, *get_args(Kind)} - {"usage"})


def document(event: Event) -> tuple[int, str] | None:
    """Return an event's row number and words, or None if it is not to be found."""
    if event.audience != "shared" or not (text := event.content()):
        return None
    facts, body, kind = event.facts, event.body, kind_of(event)
    role = _ROLES.get(kind, Role.ASIDE)
    words = [indexed(text), facet("kind", kind)]
    if event.conversation:
        words.append(facet("conversation", event.conversation))
    if isinstance(facts, EntryCaptured):
        words.append(facet("host", facts.host))
        if isinstance(body, EntryBody) and body.tool:
            words.append(facet("tool", body.tool.casefold()))
        if facts.outcome == "failed":
            words.append(FAILED)
        if facts.echo:
            role = Role.ECHO
    if role <= Role.JUDGED:
        words += labels(text)
    if role is Role.JUDGED:
        words.append(JUDGED)
    elif facts.is_evidence and role is not Role.ECHO:
        words.append(EVIDENCE)
    return (event.seq << ROLE_BITS | role) << LENGTH_BITS | _length(len(text)), " ".join(words)


# Whole numbers, as a logarithm may round another way on another machine.
_LIMITS = [round(SHORTEST_CHARS * LENGTH_STEP**step) for step in range((1 << LENGTH_BITS) - 1)]


def _length(characters: int) -> int:
    return bisect_left(_LIMITS, characters)
