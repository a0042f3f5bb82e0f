"""Arrange a conversation's entries for reading: turns, their steps, and a row for each tool."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from typing import get_args

from msgspec import Struct

from aura.daemon.features.sessions.explaining import explaining_line
from aura.daemon.hosts.records import as_json, obj
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured, Outcome

BRIEF_CHARS_MAX = 140
REASON_CHARS_MAX = 160
# A shorter reply that comes with tool calls is a remark on the way, and folds with its step.
ANSWER_CHARS_MIN = 400

_TELLING_ARGUMENTS = (
    *("command", "cmd", "pattern", "query", "path", "file_path", "filePath", "url"),
    *("description", "prompt", "name", "text"),
)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_OUTCOMES = get_args(Outcome)
_ERASED = EntryBody()


def one_line(text: str, limit: int) -> str:
    line = text[: limit * 3].strip()
    if "  " in line or not line.isprintable():
        line = " ".join(line.split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def duration(ms: int) -> str:
    if ms < 1000:
        return f"{ms}ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return (
        f"{days}d{hours}h" if days else f"{hours}h{minutes}m" if hours else f"{minutes}m{seconds}s"
    )


class Item(Struct, gc=False):
    """An entry. A call also has its results, of which the last is its outcome."""

    id: str
    seq: int
    time_ms: int
    facts: EntryCaptured
    body: EntryBody
    results: list["Item"] = []
    number: int = 0  # A call's place among the calls of its turn.
    _brief: str = ""
    _reason: str = ""

    @property
    def is_erased(self) -> bool:
        return self.body is _ERASED

    @property
    def last(self) -> "Item":
        return self.results[-1] if self.results else self

    @property
    def outcome(self) -> Outcome:
        return self.last.facts.outcome or "unknown"

    @property
    def duration_ms(self) -> int:
        last = self.last
        measured = last.facts.duration_ms
        return max(0, last.time_ms - self.time_ms if measured is None else measured)

    @property
    def verdict(self) -> str:
        """How the host says that a call failed, if it does."""
        last = self.last
        return f"exit {last.facts.exit_code}" if last.facts.exit_code else last.body.label

    @property
    def explanation(self) -> str:
        line = explaining_line(self.last.body.content(), bool(self.last.facts.exit_code))
        return one_line(line, REASON_CHARS_MAX)

    @property
    def reason(self) -> str:
        self._reason = self._reason or ": ".join(filter(None, (self.verdict, self.explanation)))
        return self._reason

    @property
    def brief(self) -> str:
        self._brief = self._brief or self._shortened()
        return self._brief

    def _shortened(self) -> str:
        arguments = self.body.arguments
        if type(arguments) is str:
            return one_line(
                ", ".join(_PATCHED_FILE.findall(arguments)) or arguments, BRIEF_CHARS_MAX
            )
        fields = obj(arguments)
        for name in _TELLING_ARGUMENTS:
            if value := fields.get(name):
                text = " ".join(map(str, value)) if type(value) is list else str(value)
                return one_line(text, BRIEF_CHARS_MAX)
        return one_line(as_json(arguments) if arguments else self.body.content(), BRIEF_CHARS_MAX)


class Step(Struct, gc=False):
    """One response of the model: what it thought, said and called."""

    id: str
    words: list[Item] = []
    calls: list[Item] = []


class Row(Struct, gc=False):
    """A turn's calls of one tool, or its entries of one kind."""

    name: str
    is_tool: bool
    items: list[Item] = []

    def outcomes(self) -> list[tuple[str, int]]:
        each = [item.outcome for item in self.items]
        return [(name, each.count(name)) for name in _OUTCOMES if name in each]

    @property
    def duration_ms(self) -> int:
        return sum(item.duration_ms for item in self.items)

    def reasons(self) -> list[tuple[str, int]]:
        """Return the reasons of the failures and their numbers, commonest first."""
        reasons = [item.reason for item in self.items if item.outcome == "failed"]
        return Counter(reasons).most_common() if reasons else []


class Turn(Struct, gc=False):
    items: list[Item] = []  # All but the results that are paired with a call.
    prompt: Item | None = None
    steps: list[Step] = []
    rows: dict[tuple[str, bool], Row] = {}
    answers: list[Item] = []  # Replies and errors, which stay open.
    calls: int = 0
    drawn: dict[object, str] = {}  # Its HTML, by language and reader. A folded turn never changes.

    @property
    def last_seq(self) -> int:
        return max(item.last.seq for item in self.items)

    @property
    def failures(self) -> list[Item]:
        return [item for item in self.items if item.last.facts.failed]


def fold(events: Iterable[Event]) -> list[Turn]:
    folder = _Folder()
    for item in _current(events):
        folder.take(item)
    folder.close_step()
    return [turn for turn in folder.turns if turn.items]


def refold(turns: list[Turn], events: list[Event], after_seq: int) -> list[Turn]:
    """Fold `events`, of which those up to `after_seq` gave `turns`. Settled turns are reused."""

    def since(seq: int) -> list[Event]:
        return events[bisect_left(events, seq, key=lambda event: event.seq) :]

    def facts(events: list[Event]) -> list[EntryCaptured]:
        return [event.facts for event in events if isinstance(event.facts, EntryCaptured)]

    answered = {each.call for each in facts(since(after_seq + 1)) if each.call}
    start = len(turns) - 1
    for index in reversed(range(start)):
        # A command that ran in the background is answered in a later turn.
        calls = (item for item in turns[index].items if item.facts.call)
        first = turns[start].items[0].seq
        if any(call.facts.call in answered or call.last.seq > first for call in calls):
            start = index
    tail = since(turns[start].items[0].seq) if start > 0 else events
    if start <= 0 or any(each.supersedes for each in facts(tail)):
        return fold(events)
    return turns[:start] + fold(tail)


def _current(events: Iterable[Event]) -> Iterable[Item]:
    """Return the entries, with each later reading in the place of the one that it supersedes."""
    items: dict[str, Item] = {}
    places: dict[str, str] = {}
    for event in events:
        facts, place = event.facts, event.id
        if isinstance(facts, EntryCaptured) and facts.kind != "usage":
            if facts.supersedes:
                place = places[event.id] = places.get(facts.supersedes, facts.supersedes)
            body = event.body_as(EntryBody) or _ERASED
            seq = items[place].seq if place in items else event.seq
            items[place] = Item(event.id, seq, event.occurred_ms, facts, body)
    return items.values()


class _Folder:
    def __init__(self) -> None:
        self.turns = [Turn()]
        self._calls: dict[str | None, Item] = {}
        self._step: Step | None = None
        self._is_answered = False  # Whether the model has ended its turn.

    def take(self, item: Item) -> None:
        kind = item.facts.kind
        if kind == "tool_result":
            if call := self._calls.get(item.facts.call):
                call.results.append(item)
            elif not item.body.tool:  # Otherwise its call is in an earlier part of the session.
                self._file(item, kind, False)
        elif kind == "prompt":
            self.close_step()
            if self.turns[-1].prompt or self.turns[-1].steps or self.turns[-1].answers:
                self.turns.append(Turn())
            self.turns[-1].prompt, self._is_answered = item, False
            self.turns[-1].items.append(item)
        elif kind in ("tool_call", "reply", "reasoning"):
            self._respond(item)
        else:
            if self._step and not self._step.calls:
                self.close_step()
            self._file(item, kind, False)

    def close_step(self) -> None:
        step, self._step = self._step, None
        if step is None:
            return
        turn = self.turns[-1]
        answers = [
            item
            for item in step.words
            if item.facts.kind == "reply"
            and (not step.calls or len(item.body.text) >= ANSWER_CHARS_MIN)
        ]
        turn.answers += answers
        self._is_answered = bool(answers) and not step.calls
        if step.calls or len(answers) < len(step.words):
            turn.steps.append(step)

    def _respond(self, item: Item) -> None:
        is_call = item.facts.kind == "tool_call"
        if self._step and self._step.calls:
            # A call joins the step while an earlier one still runs, unless it opens a response.
            calls = self._step.calls
            is_running = not (calls[0].results and calls[-1].results)
            if item.facts.tokens_in or not (is_running and is_call):
                self.close_step()
        if self._step is None:
            if self._is_answered:  # Something other than a prompt has set the model going again.
                self.turns.append(Turn())
            self._step, self._is_answered = Step(item.id), False
        turn = self.turns[-1]
        if is_call:
            turn.calls = item.number = turn.calls + 1
            self._calls[item.facts.call] = item
            self._step.calls.append(item)
            self._file(item, item.body.tool or "erased", not item.is_erased)
        else:
            self._step.words.append(item)
            turn.items.append(item)

    def _file(self, item: Item, name: str, is_tool: bool) -> None:
        turn = self.turns[-1]
        turn.items.append(item)
        if item.facts.kind == "other" and item.facts.failed:
            turn.answers.append(item)
        elif row := turn.rows.get((name, is_tool)):
            row.items.append(item)
        else:
            turn.rows[name, is_tool] = Row(name, is_tool, [item])
