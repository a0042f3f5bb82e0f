"""Operations on maps and projects."""

import os
from collections.abc import Callable

from aura.daemon.core import toolsets
from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.maps import overview, queries
from aura.daemon.features.maps.overview import overview_of
from aura.daemon.features.maps.prompts import request_text
from aura.daemon.features.maps.queries import locks_of, map_of
from aura.daemon.features.maps.rules import Editor, reframed
from aura.daemon.features.maps.tree import Locks, pool_of
from aura.daemon.features.outbox import messages as outbox
from aura.daemon.features.outbox import queries as messages
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_of
from aura.schema.map_events import (
    AgentAsked,
    AskEnded,
    FrameText,
    MapFacts,
    MapFiled,
    NodeAdded,
    ProjectWritten,
)
from aura.schema.maps import (
    MAIN_PROJECT,
    TOOLSET,
    AskAgent,
    CreateMap,
    EndExploration,
    FileMap,
    Map,
    MapChanged,
    Named,
    PersonsChange,
    PlaceNode,
    PoolNodes,
    ReadMap,
    SaveNote,
    UndoChange,
    UpdateMap,
)
from aura.schema.outbox import MessageChange, Purpose
from aura.schema.projects import Overview, ProjectSaved, ReadProject, WriteProject

NEW = "new"


def new_id() -> str:
    return os.urandom(5).hex()


def switch_tools_on(call: Call, conversation: str | None) -> None:
    """The person has asked an agent for something that it needs the map tools for.

    They come on for the whole workspace, since a message may be pasted into any conversation.
    """
    if not toolsets.is_enabled(call, TOOLSET, conversation):
        toolsets.switch(call, TOOLSET, True)


def editor_for(batch: Batch, map: str | None, conversation: str | None = None) -> Editor:
    id = queries.head_of(batch.view, map, conversation).id
    return Editor(batch, id, locks_of(batch.view, id), conversation)


def _reply(map: str, events: list[Event], matched: list[Named]) -> MapChanged:
    reply = MapChanged(map=map, events=len(events), matched=matched)
    for event in events:
        if isinstance(event.facts, NodeAdded):
            reply.created.append(Named(event.facts.node, event.content().partition("\n")[0]))
        elif isinstance(event.facts, AgentAsked):
            reply.message = event.facts.message
    return reply


async def _change(call: Call, decide: Callable[[Batch], Editor]) -> MapChanged:
    def decide_and_reply(batch: Batch) -> MapChanged | Event:
        editor = decide(batch)
        return _reply(editor.map, [event for event, _ in batch.events], editor.matched)

    def earlier(view: View, first: Event) -> MapChanged:
        pages = view.pages("e.batch = ?", [first.batch], after=first.seq - 1)
        events = [event for page in pages for event in page]
        map = next(event.facts.map for event in events if isinstance(event.facts, MapFacts))
        return _reply(map, events, [])

    done = await call.write(decide_and_reply, repeated=lambda first: first)
    return await call.read(lambda view: earlier(view, done)) if isinstance(done, Event) else done


async def _edit(
    call: Call, request: PersonsChange, edit: Callable[[Batch, Editor], object]
) -> MapChanged:
    def decide(batch: Batch) -> Editor:
        edit(batch, editor := editor_for(batch, request.map))
        return editor

    return await _change(call, decide)


async def read_map(call: Call, request: ReadMap) -> Map:
    def read(view: View) -> Map:
        map = map_of(view, request.map, conversation_of(request.session))
        queries.add_notes(view, map.id, map.nodes)
        return queries.narrowed(map, request.node, request.query)

    return await call.read(read)


async def update_map(call: Call, request: UpdateMap) -> MapChanged:
    conversation = conversation_of(request.session)

    def decide(batch: Batch) -> Editor:
        # A conversation's first topic must not rename the map of another conversation.
        is_first = not (request.map or call.is_person) and request.topic is not None
        own = queries.heads(batch.view, "conversation = ? AND NOT archived", conversation)
        if request.map == NEW or (is_first and not own):
            editor = Editor(batch, new_id(), Locks(), conversation)
        else:
            editor = editor_for(batch, request.map, conversation)
        editor.frame(request.topic, request.goal, request.principle, request.version)
        editor.remove(request.remove)
        for change in request.nodes:
            editor.change(change)
        editor.finish()
        return editor

    return await _change(call, decide)


def _send(batch: Batch, map: str, ask: AskAgent, text: str, node: str | None = None) -> None:
    purpose: Purpose = "note" if ask.action == "note" else "map"
    message = outbox.queue(batch, ask.to, text, purpose=purpose, about=map, wakes=True)
    batch.append(AgentAsked(map, ask.action, message, node), conversation=ask.to)


async def create_map(call: Call, request: CreateMap) -> MapChanged:
    asks = bool(request.seed or request.source)

    def decide(batch: Batch) -> Editor:
        overview.project_of(overview.projects(batch.view, ""), request.project)
        editor = Editor(batch, new_id(), Locks(), request.source or request.to)
        words = (request.topic, request.goal, request.principle)
        editor.frame(*words, None)
        if request.project != MAIN_PROJECT:
            batch.append(MapFiled(editor.map, request.project))
        if asks:
            ask = AskAgent("organise" if request.source else "seed", to=request.to)
            other = request.source if request.source != request.to else None
            text = request_text(
                editor.map, reframed(FrameText(), *words), ask.action, None, "", other
            )
            _send(batch, editor.map, ask, text)
        return editor

    reply = await _change(call, decide)
    if asks:
        switch_tools_on(call, request.to)
    return reply


async def ask_agent(call: Call, request: AskAgent) -> MapChanged:
    def ask(batch: Batch, editor: Editor) -> None:
        view, map, action = batch.view, editor.map, request.action
        changes_map = action in ("seed", "organise", "explore", "tidy", "plan")
        if changes_map and (run := locks_of(view, map).run):
            raise Refused("run_active", f"Run {run} is active. Finish or cancel it first.")
        if action == "plan":
            require_pool(editor.map, pool_of(editor.rows.values()))
        ids = [editor.row(request.node).node] if request.node else []
        nodes = queries.nodes_named(view, map, ids)
        if action == "note":
            queries.add_notes(view, map, nodes)
        node = next(iter(nodes), None)
        text = request_text(map, queries.frame_of(view, map), action, node, request.text, None)
        _send(batch, map, request, text, node.id if node else None)
        if node and action == "explore":
            editor.mark(node.id, "exploring")

    reply = await _edit(call, request, ask)
    switch_tools_on(call, request.to)
    return reply


def require_pool(map: str, pool: list[str]) -> list[str]:
    if not pool:
        raise Refused(
            "empty_pool",
            f"The decision pool of map {map} is empty. The person chooses its directions, on the "
            "Maps page or with `aura map pool`.",
        )
    return pool


async def end_exploration(call: Call, request: EndExploration) -> MapChanged:
    def end(batch: Batch, editor: Editor) -> None:
        for each in queries.explorations(batch.view, editor.map):
            batch.append(AskEnded(editor.map, each.message))
            if message := messages.find(batch.view, each.message):
                outbox.withdraw(batch, message)
            if editor.rows[each.node].mark == "exploring":
                editor.mark(each.node, "unexplored")

    return await _edit(call, request, end)


def on_message(batch: Batch, change: MessageChange) -> None:
    message = change.message
    if message.purpose == "map" and message.about and change.state == "cancelled":
        batch.append(AskEnded(message.about, message.id))


async def pool_nodes(call: Call, request: PoolNodes) -> MapChanged:
    return await _edit(call, request, lambda _, map: map.pool(request.nodes, request.pooled))


async def save_note(call: Call, request: SaveNote) -> MapChanged:
    note = (request.node, request.text, request.version)
    return await _edit(call, request, lambda _, map: map.note(*note))


async def undo_change(call: Call, request: UndoChange) -> MapChanged:
    return await _edit(call, request, lambda _, map: map.undo(request.redo, request.change))


async def place_node(call: Call, request: PlaceNode) -> MapChanged:
    def place(batch: Batch, editor: Editor) -> None:
        if request.node:
            size = (request.width or 0, request.height or 0)
            editor.place(request.node, request.dx, request.dy, *size)
        for id in () if request.node else list(editor.rows):
            editor.place(id)

    return await _edit(call, request, place)


async def file_map(call: Call, request: FileMap) -> MapChanged:
    def file(batch: Batch, editor: Editor) -> None:
        head = queries.head_of(batch.view, editor.map)
        project = request.project or head.project
        overview.project_of(overview.projects(batch.view, ""), project)
        archived = head.archived if request.archived is None else request.archived
        if (project, archived) != (head.project, head.archived):
            batch.append(MapFiled(head.id, project, archived))

    return await _edit(call, request, file)


async def read_project(call: Call, request: ReadProject) -> Overview:
    title, conversation = call.root.name, conversation_of(request.session)
    return await call.read(lambda view: overview_of(view, request.project, title, conversation))


async def write_project(call: Call, request: WriteProject) -> ProjectSaved:
    title = call.root.name

    def decide(batch: Batch) -> Event:
        old = FrameText()
        if request.project:
            project = overview.project_of(overview.projects(batch.view, title), request.project)
            old = FrameText(project.title, project.goal)
        text = reframed(old, request.title, request.goal, None)
        return batch.append(ProjectWritten(request.project or new_id()), text)

    facts = (await call.write(decide, repeated=lambda first: first)).facts
    assert isinstance(facts, ProjectWritten)
    return ProjectSaved(id=facts.project)


HANDLERS: Handlers = {
    ReadMap: read_map,
    UpdateMap: update_map,
    CreateMap: create_map,
    AskAgent: ask_agent,
    EndExploration: end_exploration,
    PoolNodes: pool_nodes,
    SaveNote: save_note,
    UndoChange: undo_change,
    PlaceNode: place_node,
    FileMap: file_map,
    ReadProject: read_project,
    WriteProject: write_project,
}
