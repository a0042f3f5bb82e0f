"""Turning a step's result or a map's node into a memory proposal, or a result into a node."""

import asyncio
from typing import NamedTuple

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.maps import queries
from aura.daemon.features.maps.handlers import editor_for, save
from aura.daemon.features.maps.plans.rules import place_of
from aura.daemon.features.maps.runs.queries import (
    board_of,
)
from aura.daemon.features.maps.tree import unknown_node
from aura.daemon.features.memory import branches
from aura.daemon.features.memory.proposals import propose
from aura.daemon.features.memory.wording import cleaned, key_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.maps import ERASED, NodeChange
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.review import SOURCES_MAX, Citation
from aura.schema.runs import Promote, Promoted


class _Finding(NamedTuple):
    map: str
    title: str
    text: str
    next_step: str
    is_lasting: bool
    sources: list[str]  # Event ids. The first is the event that holds the text.
    parent: str | None = None


def _from_run(view: View, request: Promote) -> _Finding:
    board = board_of(view, None, request.run)
    assert board.run
    place = place_of(board.plan, request.node)
    step = board.plan.graph.nodes[place]
    results = [a for a in board.run.steps[place].attempts if a.id and a.summary not in ("", ERASED)]
    if not results:
        raise Refused("no_result", f"Node {step.id} has no result yet. Wait for its report.")
    last = results[-1]
    outcome = f"Chose {last.route}. " if last.route else ""
    outcome += f"{last.status.capitalize()}: " * (last.status != "completed")
    sources = [last.id or "", *(each.evidence.id for each in last.evidence)]
    parent = next(iter(step.source_node_ids), None)
    is_lasting = step.kind != "task"
    return _Finding(board.map, step.title, outcome + last.summary, "", is_lasting, sources, parent)


def _from_map(view: View, request: Promote) -> _Finding:
    map = queries.head_of(view, request.map).id
    (node,) = queries.nodes_named(view, map, [request.node])
    if not node.version:
        raise unknown_node(map, request.node)
    if request.into == "node":
        raise Refused("bad_request", "That is a node already. Name the run whose result you mean.")
    text = "\n".join(filter(None, (node.title, node.understanding)))
    source = view.by_seq([node.version])[node.version].id
    return _Finding(map, node.title, text, node.next_step, True, [source])


async def promote(call: Call, request: Promote) -> Promoted:
    names = await asyncio.to_thread(branches.names_of, call.folder)

    def decide(batch: Batch) -> Promoted:
        found = (_from_run if request.run else _from_map)(batch.view, request)
        title = request.title or found.title
        if request.into == "node":
            editor = editor_for(batch, found.map)
            parent = found.parent if found.parent in editor.rows else None
            change = NodeChange(parent=parent, title=title, understanding=found.text)
            id = editor.add_apart(change, found.sources[0])
            save(batch, editor)
            return Promoted(status="added" if batch.events else "unchanged", id=id, map=found.map)
        layer = request.layer or ("high" if found.is_lasting else "mid")
        text = MemoryText(
            key_of(title),
            cleaned(found.text),
            f"From the map “{queries.frame_of(batch.view, found.map).topic}”.",
            cleaned(found.next_step),
            branch=names[0].name if layer == "mid" else "",
        )
        sources = tuple(map(Citation, dict.fromkeys(found.sources)))[:SOURCES_MAX]
        facts = MemoryProposed(layer, sources=sources, author=batch.view.get(sources[0].id).actor)
        reply = propose(batch, facts, text, names=names)
        return Promoted(status=reply.status, id=reply.id, map=found.map)

    return await call.write(decide)


HANDLERS: Handlers = {Promote: promote}
