"""Signed memory in the package that a conversation starts from."""

from pathlib import Path

from aura.daemon.core.call import Call
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.index.documents import facet
from aura.daemon.features.index.lookup import find
from aura.daemon.features.index.postings import Filters
from aura.daemon.features.index.query import any_of, read_query
from aura.daemon.features.memory import branches, dependencies, queries
from aura.daemon.features.memory.wording import as_told
from aura.daemon.ledger.view import View
from aura.schema.memory import Layer, MemoryView
from aura.schema.package import Package
from aura.schema.search import QUERY_CHARS_MAX

# An item with its ids is rarely shorter than this, which limits how many can fit a budget.
ITEM_BYTES_MIN = 90
RANKED_MAX = 60


def memory_text(memory: MemoryView) -> str:
    return as_told(memory, memory.valid_to, memory.flag.files if memory.flag else ())


def _memory_item(memory: MemoryView) -> Item:
    source = f", source {memory.sources[0]}" if memory.sources else ""
    return Item(
        memory.id,
        f"{bullet(memory_text(memory))} [{(memory.signed or '')[:10]}, id {memory.id}{source}]",
    )


def _bearing_on(view: View, task: str) -> list[str]:
    """Return the ids of the memories that bear most on a task, best first."""
    if not view.has_table("search_words"):  # It is being rebuilt, so they keep their usual order.
        return []
    query, memories = (
        read_query(task[:QUERY_CHARS_MAX], quotes=False),
        any_of([facet("kind", "memory")]),
    )
    found = find(view, query, Filters((memories,)), RANKED_MAX).best
    return [match.event.id for match in found]


def _chosen(
    view: View, layer: Layer, folder: Path, budget: int, ranked: list[str]
) -> tuple[list[Item], int]:
    """Return as many of a layer's memories as could fit, best first, and how many there are."""
    most, now = max(100, budget // ITEM_BYTES_MIN), queries.moment(view, None)
    branch = branches.names_of(folder)
    found, total = queries.in_force(view, now, layer, branch=branch, first=ranked, limit=most)
    return list(map(_memory_item, dependencies.described(view, folder, found))), total


def _memory_parts(view: View, request: Package, folder: Path) -> list[Part]:
    ranked = _bearing_on(view, request.task) if request.task else []
    decisions, decided = _chosen(view, "high", folder, request.budget, ranked)
    notes, noted = _chosen(view, "mid", folder, request.budget, ranked)
    _, anywhere = queries.in_force(view, queries.moment(view, None), "mid", limit=1)
    return [
        Part(
            10, "Decisions (signed)", decisions, "decisions", "aura_state", decided - len(decisions)
        ),
        Part(
            20,
            "Progress and next steps (signed)",
            notes,
            "progress notes",
            "aura_state",
            noted - len(notes),
        ),
        Part(21, "", [], "progress notes of other branches", "aura_state", anywhere - noted),
    ]


async def package_section(call: Call, request: Package) -> list[Part]:
    return await call.read(lambda view: _memory_parts(view, request, call.folder))
