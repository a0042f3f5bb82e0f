"""Captured tool calls that bear on a process or on a file."""

from pathlib import Path
from typing import NamedTuple

from aura.daemon.features.sessions.file_changes import FileChanges, command_of
from aura.daemon.features.sessions.queries import calls_under_way
from aura.daemon.ledger.view import View
from aura.schema.events import Event, conversation_id
from aura.schema.sessions import EntryBody, EntryCaptured
from aura.schema.workbench import ToolCall

# A process's start time is known to about a second, and `command &` returns before it starts.
CLOCK_SLACK_MS = 2000
CALLS_NEAR_A_START_MAX = 30
CALLS_SEARCHED_MAX = 1500
CALLS_PER_PAGE = 200
CALLS_LISTED_MAX = 20
COMMAND_CHARS_MAX = 600

READING_TOOLS = ("read", "grep", "glob")


def _described(event: Event, body: EntryBody) -> ToolCall:
    assert isinstance(event.facts, EntryCaptured) and event.conversation
    command = command_of(event, body)[:COMMAND_CHARS_MAX]
    host, time = event.facts.host, event.occurred_ms
    return ToolCall(event.id, event.conversation, host, body.tool, command, time)


def shell_calls_at(view: View, session: str, time_ms: int) -> list[ToolCall]:
    """Return the shell calls of a host's session that were under way at a time."""
    window = time_ms - CLOCK_SLACK_MS, time_ms + CLOCK_SLACK_MS
    events = calls_under_way(view, conversation_id(session), *window, CALLS_NEAR_A_START_MAX)
    return [
        _described(event, body)
        for event in events
        if (body := event.body_as(EntryBody)) and command_of(event, body)
    ]


class Place(NamedTuple):
    """A file in the working tree where a change was made, and when it was committed."""

    top: Path
    name: Path
    committed_ms: int | None = None

    def is_among(self, paths: set[str], began_in: Path) -> bool:
        """A commit may also come from a tree that is gone, such as a removed worktree."""
        is_gone = self.committed_ms and not (began_in.is_relative_to(self.top) or began_in.exists())
        if is_gone and str(began_in / self.name) in paths:
            return True
        named = (self.top / path for path in paths if Path(path).name == self.name.name)
        return any(path.parent.resolve() == self.top / self.name.parent for path in named)


def calls_that_changed(view: View, place: Place, suspects: list[int]) -> list[ToolCall]:
    """`suspects` are the sequence numbers of calls that may name the file, newest first."""
    changes, found = FileChanges(view), list[ToolCall]()
    for start in range(0, len(suspects), CALLS_PER_PAGE):
        for event in view.by_seq(suspects[start : start + CALLS_PER_PAGE]).values():
            body = event.body_as(EntryBody)
            if body is None or event.occurred_ms > (place.committed_ms or event.occurred_ms):
                continue
            began_in = Path(changes.first_folder(event.conversation or ""))
            if place.is_among(changes.changed_by(event), began_in):
                found.append(_described(event, body))
        if len(found) >= CALLS_LISTED_MAX:
            break
    return sorted(found, key=lambda call: -call.time_ms)[:CALLS_LISTED_MAX]
