"""The Todos page, and its count in the status line."""

from typing import Any

from aura.daemon.core.pages import Page, Slot, Visit
from aura.daemon.features.sessions.queries import find
from aura.daemon.features.todos import queries
from aura.schema.todos import ListMarkers, ListTodos

LISTS_AT_FIRST = 6
LISTS_SHOWN_MAX = 1000


async def load_todos(visit: Visit) -> dict[str, Any]:
    session, asked = visit.parameters.get("session"), visit.parameters.get("limit", "")[:9]
    limit = min(int(asked), LISTS_SHOWN_MAX) if asked.isdecimal() else LISTS_AT_FIRST
    latest = await visit.call.read(lambda view: queries.latest_conversations(view, limit + 1))
    shown = [session] if session else latest[:limit]
    lists = [await visit.perform(ListTodos(session=each)) for each in shown]
    lists = [each for each in lists if each.todos or each.states]
    return {
        "lists": await visit.call.read(
            lambda view: [(each, find(view, each.conversation or "")) for each in lists]
        ),
        "more": not session and limit < min(len(latest), LISTS_SHOWN_MAX) and limit * 4,
        "kinds": await visit.perform(ListMarkers()),
    }


async def _count(visit: Visit) -> dict[str, Any]:
    todos = (await visit.perform(ListTodos())).todos
    return {"done": sum(not todo.is_open for todo in todos), "total": len(todos)}


PAGES = [Page("todos/todos.html", "Todos", load_todos, under="now")]
SLOTS = [Slot("status", "todos/count.html", _count, assets=("todos/todos.css",))]
