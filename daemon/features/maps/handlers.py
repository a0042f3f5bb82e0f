"""Operations on maps and projects."""

import os
from collections.abc import Callable

from aura.daemon.core import toolsets
from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.maps import overview, queries
from aura.daemon.features.maps.overview import overview_of
from aura.daemon.features.maps.prompts import request_text
from aura.daemon.features.maps.queries import map_of
from aura.daemon.features.maps.rules import Editor, MapState, reframed
from aura.daemon.features.maps.tables import other_rows
from aura.daemon.features.outbox import messages as outbox
from aura.daemon.features.outbox import queries as messages
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import Audience, Event, conversation_of
from aura.schema.map_events import (
    AgentAsked,
    AskEnded,
    FrameText,
    MapFacts,
    MapFramed,
    NodeAdded,
    NodeFacts,
    NoteSaved,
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
    """Enable the map tools, which an agent needs for what the person has just asked.

    They come on for the whole workspace, since a message may be pasted into any conversation.
    """
    if not toolsets.is_enabled(call, TOOLSET, conversation):
        toolsets.switch(call, TOOLSET, True)


def editor_for(batch: Batch, map: str | None, conversation: str | None = None) -> Editor:
    state = queries.state_of(batch.view, queries.head_of(batch.view, map, conversation).id)
    return Editor(state, batch.author.actor, batch.as_stored, conversation)


def _new_map(batch: Batch, conversation: str | None) -> Editor:
    return Editor(MapState(new_id()), batch.author.actor, batch.as_stored, conversation)


def save(batch: Batch, editor: Editor) -> None:
    """Append the changes that an editor has collected since it was last saved."""
    for facts, body, earlier, conversation in editor.changes:
        audience: Audience = "personal" if isinstance(facts, NoteSaved) else "shared"
        batch.append(facts, body, conversation=conversation, audience=audience, earlier=earlier)
    editor.changes.clear()


def _reply(map: str, events: list[Event], matched: list[Named]) -> MapChanged:
    reply = MapChanged(map=map, events=len(events), matched=matched)
    for event in events:
        if isinstance(event.facts, NodeFacts | MapFramed) and event.audience == "shared":
            reply.change = event.batch
        if isinstance(event.facts, NodeAdded):
            reply.created.append(Named(event.facts.node, event.content().partition("\n")[0]))
        elif isinstance(event.facts, AgentAsked):
            reply.message = event.facts.message
    return reply


async def _change(call: Call, decide: Callable[[Batch], Editor]) -> MapChanged:
    def decide_and_reply(batch: Batch) -> MapChanged | Event:
        save(batch, editor := decide(batch))
        return _reply(editor.map, [event for event, _ in batch.events], editor.matched)

    def earlier(view: View, first: Event) -> MapChanged:
        events = list(view.every("e.batch = ?", [first.batch], after=first.seq - 1))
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
            editor = _new_map(batch, conversation)
        else:
            editor = editor_for(batch, request.map, conversation)
        editor.frame(request.topic, request.goal, request.principle, request.version)
        editor.remove(request.remove)
        for change in request.nodes:
            editor.change(change)
        editor.finish()
        return editor

    return await _change(call, decide)


def _send(batch: Batch, editor: Editor, ask: AskAgent, text: str, node: str | None = None) -> None:
    purpose: Purpose = "note" if ask.action == "note" else "map"
    message = outbox.queue(batch, ask.to, text, purpose=purpose, about=editor.map, wakes=True)
    editor.asked(ask.action, message, node, ask.to)


async def create_map(call: Call, request: CreateMap) -> MapChanged:
    asks = bool(request.seed or request.source)

    def decide(batch: Batch) -> Editor:
        overview.project_of(overview.projects(batch.view, ""), request.project)
        editor = _new_map(batch, request.source or request.to)
        words = (request.topic, request.goal, request.principle)
        editor.frame(*words, None)
        editor.file((MAIN_PROJECT, False), request.project, False)
        save(batch, editor)
        if asks:
            ask = AskAgent("organise" if request.source else "seed", to=request.to)
            other = request.source if request.source != request.to else None
            text = request_text(
                editor.map, reframed(FrameText(), *words), ask.action, None, "", other
            )
            _send(batch, editor, ask, text)
        return editor

    reply = await _change(call, decide)
    if asks:
        switch_tools_on(call, request.to)
    return reply


async def ask_agent(call: Call, request: AskAgent) -> MapChanged:
    def ask(batch: Batch, editor: Editor) -> None:
        view, map, action = batch.view, editor.map, request.action
        editor.ask(action)
        ids = [editor.row(request.node).node] if request.node else []
        nodes = queries.nodes_named(view, map, ids)
        if action == "note":
            queries.add_notes(view, map, nodes)
        node = next(iter(nodes), None)
        text = request_text(map, editor.state.frame, action, node, request.text, None)
        _send(batch, editor, request, text, node.id if node else None)

    reply = await _edit(call, request, ask)
    switch_tools_on(call, request.to)
    return reply


async def end_exploration(call: Call, request: EndExploration) -> MapChanged:
    def end(batch: Batch, editor: Editor) -> None:
        editor.end_explorations()
        save(batch, editor)
        for each in editor.state.explorations:
            if message := messages.find(batch.view, each.message):
                outbox.withdraw(batch, message)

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
    def undo(batch: Batch, editor: Editor) -> None:
        change = queries.next_change(batch.view, editor.map, redo=request.redo)
        restored = other_rows(batch.view.db, editor.map, change or 0, request.redo)
        editor.undo(request.redo, request.change, change, restored)

    return await _edit(call, request, undo)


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
        editor.file((head.project, head.archived), project, archived)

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
