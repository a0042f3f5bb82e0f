"""What a successful call of a host's own todo tool does to the list."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aura.daemon.features.todos.rules import TodoList
from aura.daemon.hosts.host import ToolKind
from aura.daemon.hosts.records import obj, objects, parsed, string
from aura.daemon.ledger.redact import mask
from aura.schema.todos import SUBJECT_CHARS_MAX, TODOS_PER_CONVERSATION_MAX, TodoStatus

_STATUSES: dict[str, TodoStatus] = {
    "pending": "pending",
    "in_progress": "in_progress",
    "completed": "completed",
    "cancelled": "deleted",
    "deleted": "deleted",
}
_CREATED = re.compile(r"#(\d{1,9})\b")


def _subject(fields: dict[str, Any]) -> str:
    text = fields.get("content") or fields.get("step") or fields.get("subject")
    return mask(string(text).strip())[:SUBJECT_CHARS_MAX]


def _set_status(todos: TodoList, number: int, fields: dict[str, Any]) -> None:
    status = _STATUSES.get(string(fields.get("status")).lower())
    if status and status != todos.get(number).status:
        active_form = string(fields.get("activeForm")) if status == "in_progress" else ""
        todos.set_status(number, status, active_form)


def _replace(todos: TodoList, arguments: dict[str, Any], output: str) -> None:
    """The call gives the whole list. A todo whose subject is still in it keeps its id."""
    given = arguments.get("todos", arguments.get("plan"))
    given = parsed(given) if isinstance(given, str) else given
    if not isinstance(given, list):
        return
    wanted = [
        fields
        for fields in objects(given)
        if _subject(fields) and _STATUSES.get(string(fields.get("status")).lower()) != "deleted"
    ][:TODOS_PER_CONVERSATION_MAX]
    unmatched = defaultdict(list)
    for number in todos.live():
        unmatched[todos.subjects.get(number)].append(number)
    kept = [same.pop(0) if (same := unmatched[_subject(each)]) else None for each in wanted]
    for number in sorted(todos.live().keys() - set(kept)):
        todos.set_status(number, "deleted")
    order = []
    for known, fields in zip(kept, wanted, strict=True):
        order.append(known or todos.add(_subject(fields)))
        _set_status(todos, order[-1], fields)
    todos.arrange(order)


def _numbers(todos: TodoList, tasks: object) -> list[int]:
    """Return our numbers for the host's. A host may use one again, and then the latest counts."""
    ours = {str(item.host_task): n for n, item in todos.live().items() if item.host_task}
    wanted = (str(task).removeprefix("#") for task in (tasks if isinstance(tasks, list) else ()))
    return [ours[task] for task in wanted if task in ours]


def _create_task(todos: TodoList, arguments: dict[str, Any], output: str) -> None:
    created = _CREATED.search(output)
    todos.add(_subject(arguments), int(created[1]) if created else None)


def _update_task(todos: TodoList, arguments: dict[str, Any], output: str) -> None:
    for number in _numbers(todos, [arguments.get("taskId")]):
        if subject := _subject(arguments):
            todos.rename(number, subject)
        waits = [(number, other) for other in _numbers(todos, arguments.get("addBlockedBy"))]
        waits += [(other, number) for other in _numbers(todos, arguments.get("addBlocks"))]
        for waiter, blocker in waits:
            with suppress(ValueError):  # A host may accept a cycle.
                todos.set_blockers(waiter, (*todos.get(waiter).blocked_by, blocker))
        _set_status(todos, number, arguments)


ACTIONS: dict[ToolKind | None, Callable[[TodoList, dict[str, Any], str], None]] = {
    "todo_list": _replace,
    "todo_create": _create_task,
    "todo_update": _update_task,
}


def apply(todos: TodoList, kind: ToolKind | None, arguments: object, output: str) -> None:
    with suppress(ValueError):  # The host has answered the agent, so there is no one to tell.
        ACTIONS[kind](todos, obj(arguments), output)
