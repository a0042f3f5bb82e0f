"""What the index keeps of an event: its words, its facets, and a number that describes it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from hashlib import blake2b
from typing import get_args

from aura.daemon.features.index.words import indexed, label, labels, split
from aura.schema.catalog import event_types
from aura.schema.events import Body, Event
from aura.schema.review import Signature
from aura.schema.sessions import EntryBody, EntryCaptured, Kind, SessionBody, SessionDescribed

# A row's number is the event's sequence number followed by bits of traits. The first pass of
# ranking therefore needs only the numbers that the index lists under a word.
TRAIT_BITS = 8
TRAIT_MASK = 0b1111_1111
FAILURE = 0b1000_0000
ECHO = 0b0100_0000  # Aura's own output, repeated in a conversation.
OWN = 0b0010_0000  # Not evidence.
ROLE_MASK = 0b0001_1100
LENGTH_MASK = 0b0000_0011

JUDGEMENT, NOTE, PROMPT, REPLY, CALL, RESULT, REASONING, ASIDE = range(0, 32, 4)
LENGTH_CHARS = (600, 2400, 10_000)

_OWN_ROLES = {
    "note": NOTE,
    "prompt": PROMPT,
    "reply": REPLY,
    "tool_call": CALL,
    "tool_result": RESULT,
    "reasoning": REASONING,
}
_ROLES = {**_OWN_ROLES, "memory": JUDGEMENT, "taste": JUDGEMENT}


@lru_cache(maxsize=1024)
def facet(name: str, value: str = "") -> str:
    """Return the word that stands for a filter's value. No text yields a word with `§`."""
    return f"§{blake2b(f'{name} {value}'.encode(errors='replace'), digest_size=8).hexdigest()}0"


JUDGED, FAILED, EVIDENCE = facet("judged"), facet("failed"), facet("evidence")

# The facets that a row's number shows as well, each with its mask and value.
SHOWN_BY_TRAITS = {
    EVIDENCE: (OWN, 0),
    **{facet("kind", kind): (ROLE_MASK, role) for kind, role in _OWN_ROLES.items()},
}


def is_echo(row: int) -> bool:
    return bool(row & ECHO)


def kind_of(event: Event) -> str:
    facts = event.facts
    if isinstance(facts, SessionDescribed):
        return "title"
    return facts.kind if isinstance(facts, EntryCaptured) else facts.event_type.partition(".")[0]


@cache
def kinds() -> list[str]:
    """Return every kind that an event with text can have."""
    with_text = [
        name.partition(".")[0]
        for (name, _), facts in event_types().items()
        if facts.body_type.content is not Body.content and facts is not EntryCaptured
    ]
    return sorted({*with_text, *get_args(Kind), "title"} - {"usage"})


def searchable(event: Event) -> str:
    """Return an event's text, followed by the reason that its proposer or reviewer gave."""
    return _text_of(event.body) if event.body else ""


def _text_of(body: Body) -> str:
    if isinstance(body, SessionBody):
        return body.title
    reason = getattr(body, "reason", "")
    return f"{body.content()}\n{reason}".lstrip("\n") if reason else body.content()


def words_by_text(bodies: Iterable[Body]) -> dict[str, str]:
    """Do the slow part of indexing, which needs no ledger. Pass the result to `already_split`."""
    return {text: indexed(text) for text in set(map(_text_of, bodies))}


_split_ahead: dict[str, str] = {}


@contextmanager
def already_split(parts: Iterable[dict[str, str]]) -> Iterator[None]:
    """Spare the writer the splitting of these texts. The index is the same with or without this."""
    words = {text: each for part in parts for text, each in part.items()}
    _split_ahead.update(words)
    try:
        yield
    finally:
        for text in words:
            _split_ahead.pop(text, None)


def documents(event: Event) -> list[tuple[int, str]]:
    """Return an event's rows, each with its number and words."""
    if event.audience != "shared" or not (text := searchable(event)):
        return []
    facts, body, kind = event.facts, event.body, kind_of(event)
    role, is_evidence = _ROLES.get(kind, ASIDE), facts.is_evidence
    if isinstance(body, Signature):  # A reviewer's reason must not rank as memory does.
        role = ASIDE
    row = event.seq << TRAIT_BITS | role | bisect_left(LENGTH_CHARS, len(text))
    words = [_split_ahead.get(text) or indexed(text), facet("kind", kind)]
    if event.conversation:
        words.append(facet("conversation", event.conversation))
    if isinstance(facts, EntryCaptured):
        row, is_evidence = row | ECHO * facts.echo, not facts.echo
        words.append(facet("host", facts.host))
        if isinstance(body, EntryBody) and body.tool:
            words.append(facet("tool", body.tool.casefold()))
        if facts.outcome == "failed":
            row |= FAILURE
            words.append(FAILED)
    if isinstance(facts, SessionDescribed):  # A title is a label from end to end.
        words += [facet("host", facts.host), *map(label, split(text))]
    if role <= NOTE:  # In a conversation, an opening such as `Question:` names no subject.
        words += labels(text)
    if role == JUDGEMENT:
        words.append(JUDGED)
    if is_evidence:
        words.append(EVIDENCE)
    return [(row if is_evidence else row | OWN, " ".join(words))]
