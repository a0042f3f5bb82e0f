"""Turning one conversation's newly captured entries into todo and marker events."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from aura.daemon.features.sessions.folding import one_line
from aura.daemon.features.sessions.queries import unanswered_call
from aura.daemon.features.todos import extensions, host_tools, marker, queries
from aura.daemon.features.todos.rules import TodoList
from aura.daemon.features.todos.scanning import OPENING, markers_in
from aura.daemon.hosts.host import ToolKind
from aura.daemon.hosts.known import tool_kind
from aura.daemon.ledger.batch import Batch
from aura.schema.events import Body, Event, origin_key
from aura.schema.sessions import EntryBody, EntryCaptured, SessionDescribed
from aura.schema.todos import (
    Marker,
    MarkerApplied,
    MarkerSettings,
    MarkerState,
    TodoChange,
    TodoText,
)

MARKERS_PER_REPLY_MAX = 500
FEEDBACK_CHARS_MAX = 240


class Reading:
    """Applies a conversation's new entries to its todos and marker states.

    Those are loaded on first use, because most batches have no entry that changes them.
    """

    def __init__(
        self,
        batch: Batch,
        conversation: str,
        load_settings: Callable[[], MarkerSettings],
        *,
        imported: bool,
    ) -> None:
        self._batch = batch
        self._conversation = conversation
        self._load_settings = load_settings
        self._imported = imported
        self._calls: dict[str | None, Event] = {}
        self.feedback: dict[str, list[str]] = {}  # By the id of the reply that it answers.

    @cached_property
    def _todos(self) -> TodoList:
        return queries.todo_list(self._batch.view, self._conversation)

    @cached_property
    def _states(self) -> dict[str, dict[str, Any]]:
        return queries.states(self._batch.view, self._conversation)

    @cached_property
    def _names(self) -> set[str]:
        settings = self._load_settings()
        return set(filter(settings.allows, ("todo", *extensions.installed())))

    def take(self, events: Sequence[Event]) -> None:
        for event in events:
            facts, body = event.facts, event.body
            if isinstance(facts, SessionDescribed) and facts.forked_from:
                self._inherit(event, facts.forked_from)
            if not isinstance(facts, EntryCaptured) or facts.supersedes:
                continue
            assert isinstance(body, EntryBody)
            kind = tool_kind(facts.host, body.tool)
            if facts.kind == "reply" and OPENING.search(body.text):
                self._read_reply(event, body.text)
            elif kind in host_tools.ACTIONS and facts.kind == "tool_call":
                self._calls[facts.call] = event
            elif kind in host_tools.ACTIONS and not facts.failed and facts.call:
                self._read_result(event, facts.call, kind, body.text)

    def _read_reply(self, reply: Event, text: str) -> None:
        found, lines = markers_in(text, self._names, imported=self._imported), []
        for each in islice(found, MARKERS_PER_REPLY_MAX):
            try:
                lines.append(self._apply(reply, each))
            except ValueError as error:
                lines.append(f"Refused {str(each)[:100]}: {error}.")
        if next(found, None):
            lines.insert(0, f"Refused all but the first {MARKERS_PER_REPLY_MAX} markers.")
        if said := [one_line(line, FEEDBACK_CHARS_MAX) for line in lines if line]:
            self.feedback[reply.id] = said

    def _apply(self, reply: Event, found: Marker) -> str | None:
        if found.name == "todo":
            self._todos.source = reply.id
            feedback = marker.apply(self._todos, found)
            self._append_changes(reply)
            return feedback
        before = self._states.get(found.name, {})
        after, feedback = extensions.extension(found.name).apply(found, before)
        if after != before:
            self._states[found.name] = after
            facts = MarkerApplied(origin_key(found.name).hex(), reply.id)
            self._append(facts, MarkerState(found.name, after), reply)
        return feedback and f"{found.name}: {feedback}"

    def _read_result(self, result: Event, reference: str, kind: ToolKind | None, text: str) -> None:
        call = self._calls.pop(reference, None)
        call = call or unanswered_call(self._batch.view, self._conversation, reference)
        if call and (asked := call.body_as(EntryBody)):
            self._todos.source = call.id
            host_tools.apply(self._todos, kind, asked.arguments, text)
            self._append_changes(result)

    def _inherit(self, opening: Event, parent: str) -> None:
        """A fork remembers its parent's ids, so it starts with the list as it was then."""
        for event in () if self._todos.items else queries.changes(self._batch.view, parent):
            if event.occurred_ms <= opening.occurred_ms and isinstance(event.facts, TodoChange):
                self._todos.record(event.facts, event.content())
        self._append_changes(opening)

    def _append_changes(self, cause: Event) -> None:
        changes, self._todos.changes = self._todos.changes, []
        for change, text in changes:
            self._append(change, TodoText(text) if change.body_type is TodoText else Body(), cause)

    def _append(self, facts: TodoChange | MarkerApplied, body: Body, cause: Event) -> None:
        self._batch.append(
            facts, body, occurred_ms=cause.occurred_ms, conversation=self._conversation
        )
