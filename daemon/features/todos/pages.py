"""The Todos page, and its count in the status line."""

from typing import Any

from aura.daemon.core.pages import Page, Slot, Visit
from aura.daemon.features.todos import queries
from aura.schema.outbox import ListOutbox
from aura.schema.todos import ListMarkers, ListTodos

CONVERSATIONS_SHOWN_MAX = 6


async def load_todos(visit: Visit) -> dict[str, Any]:
    session = visit.parameters.get("session")
    latest = await visit.call.read(
        lambda view: queries.latest_conversations(view, CONVERSATIONS_SHOWN_MAX)
    )
    lists = [
        await visit.perform(ListTodos(session=each)) for each in ([session] if session else latest)
    ]
    return {
        "lists": [each for each in lists if each.todos or each.states],
        "kinds": await visit.perform(ListMarkers()),
        "outbox": await visit.perform(ListOutbox()),
    }


async def _count(visit: Visit) -> dict[str, Any]:
    todos = (await visit.perform(ListTodos())).todos
    return {"done": sum(not todo.is_open for todo in todos), "total": len(todos)}


PAGES = [Page("todos/todos.html", "Todos", load_todos, under="now")]
SLOTS = [Slot("status", "todos/count.html", _count, assets=("todos/todos.css",))]
