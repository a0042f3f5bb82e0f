"""Where runs show up elsewhere: the inbox, the context package, memory and the map."""

import asyncio
from typing import NamedTuple

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import InboxSection
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.maps import queries
from aura.daemon.features.maps.board import board_for, board_of
from aura.daemon.features.maps.handlers import editor_for
from aura.daemon.features.maps.run_handlers import drive_run, live_runs
from aura.daemon.features.maps.run_queries import place_of, words_of
from aura.daemon.features.maps.run_tables import RunState
from aura.daemon.features.memory import branches
from aura.daemon.features.memory.deciders import propose
from aura.daemon.features.memory.proposals import cleaned, key_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.maps import ERASED, NodeChange
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.package import Package
from aura.schema.review import SOURCES_MAX, Awaiting, Citation, Review, Reviewed
from aura.schema.runs import DriveRun, Promote, Promoted

_WAITING = "status = 'waiting'"
_AGENTS_PART = {
    "sent": "The person has begun this node. Call aura_run_step to take it.",
    "running": "To carry it on, call aura_run_step for its prompt, then aura_run_report.",
    "waiting": "It waits for the person's approval. Do not go past it.",
}


def _checkpoint(view: View, state: RunState) -> Awaiting:
    board = board_for(view, state.plan, state)
    run = board.run
    assert run
    step = board.plan.graph.nodes[state.progress.current]
    # What the checkpoint covers: the nodes since the one before it.
    lines, evidence = [], []
    for place in reversed(state.progress.path[:-1]):
        if (earlier := board.plan.graph.nodes[place]).kind == "checkpoint":
            break
        for last in run.steps[place].attempts[-1:]:
            lines.append(f"{earlier.title} ({last.status}): {last.summary}")
            evidence += [each.evidence for each in last.evidence]
    return Awaiting(
        kind="checkpoint",
        id=state.version,
        version=state.version,
        title=step.title,
        text="\n".join([step.instruction, *[""] * bool(lines), *reversed(lines)]),
        actions=("accept", "reject"),
        time=run.changed,
        proposer="aura",
        details={"criteria": "\n".join(step.completion_criteria)},
        evidence=sorted(evidence, key=lambda each: not each.failed)[:SOURCES_MAX],
        route=f"run?id={state.id}",
    )


async def _tally(call: Call) -> dict[str, int]:
    sql = f"SELECT count(*) FROM runs WHERE {_WAITING} AND NOT imported"
    return {"checkpoint": await call.read(lambda view: view.db.execute(sql).fetchone()[0])}


async def _load(call: Call, limit: int) -> list[Awaiting]:
    return await call.read(
        lambda view: [_checkpoint(view, run) for run in live_runs(view, _WAITING)[::-1][:limit]]
    )


async def _review(call: Call, request: Review) -> Reviewed | None:
    waiting = await call.read(lambda view: live_runs(view, _WAITING))
    run = next((run for run in waiting if run.version == request.id.strip().lower()), None)
    if run is None:
        return None
    if request.action not in ("accept", "reject"):
        raise Refused("bad_action", "A checkpoint can be accepted or rejected. Choose one.")
    is_approved = request.action == "accept"
    drive = DriveRun(
        "approve" if is_approved else "reject",
        run.id,
        version=request.version or run.version,
        reason=request.reason,
        signer=request.signer,
    )
    await drive_run(call, drive)
    return Reviewed(status="accepted" if is_approved else "rejected", id=run.version)


INBOX_SECTION = InboxSection(30, _tally, _load, _review)


def _item(view: View, run: RunState) -> Item:
    progress = run.progress
    step = words_of(view, run.plan).graph.nodes[progress.current]
    done = f"{progress.states.count('completed')} of {len(progress.states)} nodes done"
    text = (
        f"Run {run.id} of map {run.plan.map}, {queries.frame_of(view, run.plan.map).topic} "
        f"({done}), is {progress.status} at {step.kind} {step.id}: {step.title}\n"
        + _AGENTS_PART.get(progress.status, "The person decides when it goes on.")
    )
    return Item(run.version, bullet(text))


async def package_section(call: Call, request: Package) -> list[Part]:
    items = await call.read(lambda view: [_item(view, run) for run in live_runs(view)])
    return [Part(15, "Active run", items, "active runs", "aura_plan_read")]


class _Finding(NamedTuple):
    map: str
    title: str
    text: str
    next_step: str
    is_lasting: bool
    sources: list[str]  # Events. The first holds these words.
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
        raise queries.unknown_node(map, request.node)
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
