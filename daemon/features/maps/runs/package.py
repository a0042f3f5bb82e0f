"""The section of the context package that tells a conversation about active runs."""

from aura.daemon.core.call import Call
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.maps import queries
from aura.daemon.features.maps.runs.queries import live_runs, plan_text
from aura.daemon.features.maps.runs.state import RunState
from aura.daemon.ledger.view import View
from aura.schema.package import Package

_AGENTS_PART = {
    "sent": "The person has begun this node. Call aura_run_step to take it.",
    "running": "To carry it on, call aura_run_step for its prompt, then aura_run_report.",
    "waiting": "It waits for the person's approval. Do not go past it.",
}


def _item(view: View, run: RunState) -> Item:
    progress = run.progress
    step = plan_text(view, run.plan).graph.nodes[progress.current]
    done = f"{progress.states.count('completed')} of {len(progress.states)} nodes done"
    text = (
        f"Run {run.id} of map {run.plan.map}, {queries.frame_of(view, run.plan.map).topic} "
        f"({done}), is {progress.status} at {step.kind} {step.id}: {step.title}\n"
        + _AGENTS_PART.get(progress.status, "The person decides when it goes on.")
    )
    return Item(run.version, bullet(text))


async def package_section(call: Call, request: Package) -> list[Part]:
    items = await call.read(lambda view: [_item(view, run) for run in live_runs(view)])
    return [Part(15, "Active run", items, "active runs", "aura_plan_read", share=0.15)]
