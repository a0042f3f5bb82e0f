"""Lays out the person's words, and what is known already, for an agent to read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import json

from aura.daemon.features.evidence.citations import QUOTATION_BYTES_MIN, is_evidence
from aura.daemon.features.memory import queries as memory
from aura.daemon.features.sessions.queries import entry_before, typed_between
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import MemoryProposed
from aura.schema.reflection import REFLECT_TOOL
from aura.schema.review import Citation
from aura.schema.sessions import entry_body
from aura.schema.taste import TasteProposed
from aura.schema.times import iso

# These leave room for the instructions within the size of a tool's result.
PAGE_BYTES_MAX = 20_000
KNOWN_BYTES_MAX = 18_000
PROMPT_CHARS_MAX = 800
CONTEXT_CHARS_MAX = 140
KNOWN_CHARS_MAX = 110

# A prompt that objects to something makes little sense without the thing that it objects to.
_OBJECTS = re.compile(
    r"(?i)^\W*(?:no|nope|wait|stop|hmm+|why|actually|but)\b|\b(?:don'?t|instead|wrong|again)\b"
    r"|不要|不对|不是|别|为什么|错|又"
)
_CODE_BLOCK = re.compile(r"```.{200,}?```", re.DOTALL)
_STANDING = {"current": "signed", "rejected": "rejected", "retired": "retired"}
_WAITING = ("pending", "deferred")


def quoted(text: str, chars_max: int) -> str:
    """Put text on one line, in quotes that it cannot close. A long one loses its middle."""
    text = " ".join(text.split())
    if len(text) > chars_max:
        text = f"{text[: chars_max * 2 // 3]} […] {text[-(chars_max // 3) :]}"
    return json.encode(text).decode()


def line_bytes(text: str) -> int:
    """Return the size of a line with its line feed."""
    return len(text.encode()) + 1


class Known:
    """What was proposed before, and the words that it cited."""

    def __init__(self, view: View) -> None:
        events = view.select("e.type = ?", [MemoryProposed.event_type], limit=-1)
        self._statuses = memory.statuses(view, [event.id for event in events])
        self._events = [e for e in events if self._statuses.get(e.id, "withdrawn") != "withdrawn"]
        self.cited: defaultdict[str, list[Citation]] = defaultdict(list)
        tastes = view.select("e.type = ?", [TasteProposed.event_type], limit=-1)
        for event in (*self._events, *tastes):
            assert isinstance(event.facts, MemoryProposed | TasteProposed)
            for source in event.facts.sources:
                self.cited[source.id].append(source)

    def lines(self) -> list[str]:
        """List the lasting ones, newest first, as far as there is room.

        Rejected ones lead, since nothing else tells the agent of them.
        """
        lines: list[str] = []
        room = KNOWN_BYTES_MAX
        ordered = sorted(self._events, key=lambda e: (self._statuses[e.id] != "rejected", -e.seq))
        for event in ordered:
            status, text = self._statuses[event.id], memory.text_of(event)
            label = "waiting" if status in _WAITING else _STANDING.get(status)
            if label and text.text and memory.proposal(event).layer == "high":
                line = f"- {label} {quoted(text.key, 60)}: {quoted(text.text, KNOWN_CHARS_MAX)}"
                if (room := room - line_bytes(line)) < 0:
                    return [*lines, "There are more. aura_remember says when one is alike."]
                lines.append(line)
        return lines

    def uncited(self, event: Event) -> str:
        """Return what is left of a prompt without the sentences that a proposal rests on."""
        text, citations = event.content(), self.cited.get(event.id, ())
        if not citations:
            return text
        return "".join(
            sentence[0]
            for sentence in re.finditer(r"(?s).+?(?:[.!?]\s|[\n。！？]|$)", text)
            if all(
                each.end and (each.end <= sentence.start() or each.start >= sentence.end())
                for each in citations
            )
        )


class Words(NamedTuple):
    """One page of prompts."""

    lines: list[str]
    prompts: int
    through: int  # Everything up to this event is on this page or an earlier one.


def _context(view: View, prompt: Event, text: str) -> str:
    label = entry_body(prompt).label
    is_in_result = label in ("rejection", "answer")
    if not (is_in_result or (len(text) < PROMPT_CHARS_MAX // 2 and _OBJECTS.search(text))):
        return ""
    before = entry_before(view, prompt, "tool_call" if is_in_result else "reply")
    if not (before and is_evidence(before) and (said := " ".join(before.content().split()))):
        return ""
    shown = said[:CONTEXT_CHARS_MAX] if is_in_result else said[-CONTEXT_CHARS_MAX:]
    return f" after {quoted(shown, CONTEXT_CHARS_MAX)}"


def pages_of_words(view: View, known: Known, after: int, until: int) -> Iterator[Words]:
    """Yield the pages of what the person typed between two events. None is empty."""
    lines: list[str] = []
    prompts, room, conversation = 0, PAGE_BYTES_MAX, None
    for event in typed_between(view, after, until):
        text = _CODE_BLOCK.sub("[…]", known.uncited(event)).strip()
        is_request = REFLECT_TOOL in text
        if len(text.encode()) < QUOTATION_BYTES_MIN or is_request or not is_evidence(event):
            continue
        line = f"[{event.id}] {quoted(text, PROMPT_CHARS_MAX)}{_context(view, event, text)}"
        heading = f"### A conversation on {iso(event.occurred_ms)[:10]}"
        if lines and line_bytes(line) + line_bytes(heading) > room:
            yield Words(lines, prompts, event.seq - 1)
            lines, prompts, room = [], 0, PAGE_BYTES_MAX
        added = [line] if lines and event.conversation == conversation else [heading, line]
        lines += added
        prompts, room = prompts + 1, room - sum(map(line_bytes, added))
        conversation = event.conversation
    if lines:
        yield Words(lines, prompts, until)
