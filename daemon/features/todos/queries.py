"""Reading todos and markers' states."""

from typing import Any

from msgspec import json

from aura.daemon.features.sessions.queries import is_subagent
from aura.daemon.features.todos.rules import Item, TodoList
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.todos import MarkerState, Todo

ERASED = "(erased)"


def _items(view: View, conversation: str) -> dict[int, Item]:
    sql = """SELECT number, item FROM todos WHERE conversation = ?
        ORDER BY json_extract(item, '$.place'), number"""
    rows = view.db.execute(sql, [bytes.fromhex(conversation)])
    return {number: json.decode(item, type=Item) for number, item in rows}


def todo_list(view: View, conversation: str) -> TodoList:
    found = TodoList(_items(view, conversation), {})
    numbers = {item.named_seq: number for number, item in found.live().items()}
    found.subjects = {numbers[seq]: event.content() for seq, event in view.by_seq(numbers).items()}
    return found


def todos(view: View, conversation: str, *, include_deleted: bool = False) -> list[Todo]:
    everything = TodoList(_items(view, conversation), {})
    items = everything.items if include_deleted else everything.live()
    active = [item.status_seq for item in items.values() if item.status == "in_progress"]
    events = view.by_seq([*active, *(item.named_seq for item in items.values())])

    def described(number: int, item: Item) -> Todo:
        named, doing = events[item.named_seq], events.get(item.status_seq)
        subject, active_form = named.content() or ERASED, doing.content() if doing else ""
        source = named.facts.cited()[0]
        return Todo(number, subject, item.status, list(item.blocked_by), active_form, source)

    return [described(number, item) for number, item in items.items()]


def states(view: View, conversation: str) -> dict[str, dict[str, Any]]:
    sql = "SELECT seq FROM marker_states WHERE conversation = ?"
    rows = view.db.execute(sql, [bytes.fromhex(conversation)]).fetchall()
    bodies = (event.body_as(MarkerState) for event in view.by_seq(s for (s,) in rows).values())
    return {body.name: body.state for body in bodies if body}


def latest_conversations(view: View, limit: int) -> list[str]:
    """Return the conversations whose todos changed last, leaving out subagents."""
    rows = view.db.execute("SELECT conversation FROM todos ORDER BY changed_ms DESC, seq DESC")
    found: dict[str, None] = {}
    for (conversation,) in rows:
        if conversation.hex() not in found and not is_subagent(view, conversation.hex()):
            found[conversation.hex()] = None
        if len(found) >= limit:
            break
    return list(found)


def changes(view: View, conversation: str) -> list[Event]:
    """Return the events that made a conversation's todos and marker states, in order."""
    where = "e.conversation = ? AND (e.type LIKE 'todo.%' OR e.type LIKE 'marker.%')"
    return list(view.every(where, [bytes.fromhex(conversation)]))
