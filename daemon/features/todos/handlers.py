"""Todos in capture, in the outbox, in the package and at the start of a conversation."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.configuration import set_config
from aura.daemon.core.library import Library
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.outbox import messages as outbox
from aura.daemon.features.outbox import queries as messages
from aura.daemon.features.sessions.queries import is_subagent, known_conversation
from aura.daemon.features.todos import extensions, marker, queries
from aura.daemon.features.todos.reading import Reading
from aura.daemon.hosts.known import HOSTS
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.home import Home
from aura.schema.hosts import HostStarted
from aura.schema.ledger import Forget
from aura.schema.operations import AnyRequest
from aura.schema.package import Package
from aura.schema.settings import SetConfig, load_settings
from aura.schema.todos import (
    ListMarkers,
    ListTodos,
    MarkerKind,
    MarkerKinds,
    MarkerSettings,
    SwitchMarker,
    Todos,
)

FEEDBACK_BYTES_MAX = 4000
DESCRIPTION_CHARS_MAX = 400
PACKAGE_TODOS_MAX = 20

_TEACHING = (
    "Keep your todo list with inline markers, anywhere in a reply but outside code. They need no "
    "tool call. New ids and errors come with the next prompt, and aura_markers_list shows the list."
)


def _settings() -> MarkerSettings:
    """Use the defaults if the settings file is invalid, so that todos are still recorded."""
    try:
        return load_settings(Home(), MarkerSettings)
    except Refused:
        return MarkerSettings()


def _feedback_text(lines: list[str]) -> str:
    text = "Aura read your inline markers. No answer is needed."
    for line in sorted(lines, key=lambda line: not line.startswith("Refused")):
        if len(f"{text}{line}".encode()) > FEEDBACK_BYTES_MAX:
            return f"{text}\nThere is more; `aura todo list` shows the list."
        text += f"\n{line}"
    return text


def on_captured(batch: Batch, events: Sequence[Event], *, imported: bool) -> None:
    readings: dict[str, Reading] = {}
    for conversation, run in groupby(events, lambda event: event.conversation or ""):
        if conversation not in readings:
            readings[conversation] = Reading(batch, conversation, _settings, imported=imported)
        readings[conversation].take(list(run))
    for conversation, reading in () if imported else readings.items():
        for reply, lines in reading.feedback.items():
            if not _is_subagent(batch.view, conversation, events):
                with suppress(Refused):  # The todos are kept even if the outbox is full.
                    text = _feedback_text(lines)
                    outbox.queue(batch, conversation, text, purpose="marker", about=reply)


def _is_subagent(view: View, conversation: str, news: Sequence[Event]) -> bool:
    """A subagent gets no further prompt, so a message to it would wait for ever."""
    is_new = any(getattr(event.facts, "parent", None) for event in news)
    return is_new or is_subagent(view, conversation)


def _conversation(view: View, session: str | None) -> str | None:
    if session is None:
        return next(iter(queries.latest_conversations(view, 1)), None)
    return known_conversation(view, session)


async def list_todos(call: Call, request: ListTodos) -> Todos:
    def query(view: View) -> Todos:
        if not (conversation := _conversation(view, request.session)):
            return Todos(todos=[], conversation=None)
        todos = queries.todos(view, conversation, include_deleted=request.include_deleted)
        states = queries.states(view, conversation)
        return Todos(todos=todos, conversation=conversation, states=states)

    return await call.read(query)


def _kinds(settings: MarkerSettings) -> MarkerKinds:
    kinds = [MarkerKind("todo", marker.DESCRIPTION, "todo" not in settings.off)]
    for name in extensions.installed():
        kinds.append(kind := MarkerKind(name, "", name not in settings.off))
        if settings.allows(name):  # The code of one that is off is not even imported.
            loaded = extensions.extension(name)
            kind.description = loaded.description[:DESCRIPTION_CHARS_MAX]
            kind.problem = loaded.problem
    return MarkerKinds(enabled=settings.enabled, teach=settings.teach, markers=kinds)


async def list_markers(call: Call, request: AnyRequest) -> MarkerKinds:
    return await asyncio.to_thread(_kinds, load_settings(call.library.home, MarkerSettings))


async def switch_marker(call: Call, request: SwitchMarker) -> MarkerKinds:
    change = SetConfig(key="markers.enabled", value=str(request.enabled).lower())
    if request.name:
        names = ["todo", *await asyncio.to_thread(extensions.installed)]
        if request.name not in names:
            message = f"There is no marker {request.name!r}. Use one of: {', '.join(names)}."
            raise Refused("not_found", message)
        off = set(load_settings(call.library.home, MarkerSettings).off) - {request.name}
        off |= set() if request.enabled else {request.name}
        change = SetConfig(key="markers.off", value=",".join(sorted(off)))
    await set_config(call, change)
    return await list_markers(call, request)


async def teaching(call: Call, started: HostStarted) -> str:
    settings = load_settings(call.library.home, MarkerSettings)
    if not (settings.teach and settings.enabled):
        return ""
    kinds = (await list_markers(call, started)).markers
    lines = [f"- {k.description}" for k in kinds if k.enabled and k.description and not k.problem]
    lead = _TEACHING if settings.allows("todo") else "Write these in a reply, outside code."
    return "\n".join(["## Inline markers", lead, *lines]) if lines else ""


def is_taught(library: Library) -> bool:
    settings = load_settings(library.home, MarkerSettings)
    return settings.teach and settings.allows("todo")


async def hidden_tools(call: Call, started: HostStarted) -> list[str]:
    return list(HOSTS[started.host].replaced_todo_tools) if is_taught(call.library) else []


def _package_parts(view: View, session: str | None) -> list[Part]:
    """Another conversation's todos are its transcript, which only a handoff passes on."""
    if not (session and (conversation := _conversation(view, session))):
        return []
    todos = [
        t for t in queries.todos(view, conversation) if t.is_open and t.subject != queries.ERASED
    ]
    items = [Item(todo.source, bullet(todo.line())) for todo in todos[:PACKAGE_TODOS_MAX]]
    fetch = f"aura todo list --session {conversation}"
    beyond = len(todos) - len(items)
    return [Part(60, "Your open todos (unsigned)", items, "todos", fetch, beyond, share=0.05)]


async def package_section(call: Call, request: Package) -> list[Part]:
    return await call.read(lambda view: _package_parts(view, request.session))


def _copies_of(view: View, id: str) -> list[str]:
    if not ((source := view.find(id)) and source.conversation):
        return []
    where = "e.type IN ('todo.added', 'todo.renamed', 'todo.status_set', 'marker.applied')"
    copies = view.every(f"{where} AND instr(e.facts, ?)", [source.id])
    feedback = [each.id for each in messages.about(view, source.id) if each.purpose == "marker"]
    return [*(event.id for event in copies), *feedback]


async def on_forget(call: Call, request: Forget) -> None:
    """Todos and feedback repeat a reply's words, so they are erased with it."""
    id = request.id
    if id and (copies := await call.read(lambda view: _copies_of(view, id))):
        ledger = await call.ledger()
        async with ledger.upkeep:
            await call.write(partial(Batch.erase, ids=copies))
            await ledger.scrub()


HANDLERS: Handlers = {ListTodos: list_todos, ListMarkers: list_markers, SwitchMarker: switch_marker}
