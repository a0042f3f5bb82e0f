"""The built-in `todo` marker."""

import re
from typing import cast

from aura.daemon.features.todos.rules import TodoList
from aura.schema.todos import Marker, TodoStatus

DESCRIPTION = (
    "[[todo:new:SUBJECT]] adds a todo; ids count from 1. "
    "[[todo:set:ID,pending|in_progress|completed]] sets its status, [[todo:title:ID:TEXT]] renames "
    "it, [[todo:remove:ID]] drops it, and [[todo:dep:ID,OTHER,...]] makes it wait for the others."
)
STATUSES = ("pending", "in_progress", "completed")

_ID_AND_REST = re.compile(r"(?:id\s*=\s*)?#?(\d{1,9})\s*(?:[,，:：]\s*(.*))?")
_STATUS = re.compile(r"(?:status\s*=\s*)?([^,，]*)(?:[,，]\s*(?:activeForm\s*=)?(.*))?", re.I)
_DEPENDENCY = re.compile(r"^(?:blocks|blocked_?by)\s*=", re.I)


def _set(todos: TodoList, number: int, rest: str) -> None:
    found = _STATUS.fullmatch(rest)
    status = re.sub(r"[ -]", "_", found[1].strip().lower()) if found else ""
    if not found or status not in STATUSES:
        raise ValueError("the status must be pending, in_progress or completed")
    if todos.get(number).status == "completed" and status != "completed":
        raise ValueError(f"#{number} is completed and stays so; add a new todo instead")
    active_form = (found[2] or "").strip() if status == "in_progress" else ""
    todos.set_status(number, cast(TodoStatus, status), active_form)


def _depend(todos: TodoList, number: int, rest: str) -> None:
    pieces = re.findall(r"[^\s,，、#]+", _DEPENDENCY.sub("", rest))
    if not all(piece.isdecimal() and len(piece) < 10 for piece in pieces):
        raise ValueError("list the ids that it waits for, as in [[todo:dep:3,1,2]]")
    todos.set_blockers(number, map(int, pieces))


def apply(todos: TodoList, marker: Marker) -> str | None:
    """Return what the agent needs to be told. A refusal is a ValueError."""
    op = marker.op.lower()
    if op == "new":
        return f"Added todo #{todos.add(marker.body)}: {marker.body}"
    if op not in ("set", "remove", "dep", "title"):
        raise ValueError("use new, set, remove, dep or title")
    if not (found := _ID_AND_REST.fullmatch(marker.body)):
        raise ValueError("start with the todo's id, then a comma before anything else")
    number, rest = int(found[1]), found[2] or ""
    if op == "set":
        _set(todos, number, rest)
    elif op == "dep":
        _depend(todos, number, rest)
    elif op == "title":
        todos.rename(number, rest)
    elif rest:
        raise ValueError("remove one todo with each marker")
    else:
        todos.set_status(number, "deleted")
    return None
