"""Signed memory and taste as Markdown: in the package, and in `aura export markdown`."""

from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.index.documents import facet
from aura.daemon.features.index.lookup import find
from aura.daemon.features.index.postings import Filters
from aura.daemon.features.index.query import any_of, read_query
from aura.daemon.features.memory import branches, dependencies, queries
from aura.daemon.features.memory.state import state
from aura.daemon.features.taste.handlers import both_scopes
from aura.daemon.ledger.view import View
from aura.schema.memory import Layer, MemoryView, State
from aura.schema.package import ExportMarkdown, Markdown, Package
from aura.schema.search import QUERY_CHARS_MAX
from aura.schema.taste import TasteView
from aura.schema.times import local_time, zoned_time

# With its ids, hardly an item is shorter, so a budget bounds how many are worth describing.
ITEM_BYTES_MIN = 90
RANKED_MAX = 60

_ACTIVE_TASTE = "kind = 'taste' AND status = 'active'"


def _memory_text(memory: MemoryView) -> str:
    lines = [f"**{memory.key}**: {memory.text}"]
    if memory.next_step:
        lines.append(f"Next step: {memory.next_step}")
    if memory.valid_to:
        # A date alone could be a day off, unless the memory ends with the day in this zone.
        day, _, hour = local_time(memory.valid_to).partition(" ")
        lines.append(f"Holds until {day if hour == '23:59' else zoned_time(memory.valid_to)}.")
    if memory.flag:
        lines.append(f"Check first: {', '.join(memory.flag.files)} changed since this was signed.")
    return "\n".join(lines)


def _memory_item(memory: MemoryView) -> Item:
    source = f", source {memory.sources[0]}" if memory.sources else ""
    return Item(
        memory.id,
        f"{bullet(_memory_text(memory))} [{(memory.signed or '')[:10]}, id {memory.id}{source}]",
    )


def _taste_text(taste: TasteView) -> str:
    extras = (("Example", taste.example), ("Avoid", taste.avoid))
    return "\n".join([taste.attitude, *(f"{name}: {text}" for name, text in extras if text)])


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


async def _parts(call: Call, request: Package) -> list[Part]:
    parts = await call.read(lambda view: _memory_parts(view, request, call.folder))
    tastes = [
        Item(taste.wording, f"{bullet(_taste_text(taste))} [{taste.scope}, id {taste.id}]")
        for taste in await both_scopes(call, _ACTIVE_TASTE)
    ]
    heading = "Taste (soft preferences, not facts or rules)"
    return [*parts, Part(50, heading, tastes, "tastes", "`aura taste list`")]


async def export_markdown(call: Call, request: ExportMarkdown) -> Markdown:
    memories = (await state(call, State(layer=request.layer))).memories
    # Sorted by key, a committed copy changes only where memory did.
    memories.sort(key=lambda memory: (memory.key.casefold(), memory.branch))
    sections = {
        heading: [
            _memory_text(memory) + (memory.branch and f"\nOn branch {memory.branch}.")
            for memory in memories
            if memory.layer == layer
        ]
        for layer, heading in (("high", "Decisions"), ("mid", "Progress"))
    }
    # The user's own taste is not the project's to publish.
    tastes = [] if request.layer else await both_scopes(call, _ACTIVE_TASTE)
    sections["Preferences (soft)"] = [_taste_text(t) for t in tastes if t.scope == "project"]
    body = "".join(
        f"\n## {heading}\n\n" + "".join(f"{bullet(text)}\n" for text in texts)
        for heading, texts in sections.items()
        if texts
    )
    return Markdown(markdown="# Project memory\n" + (body or "\nNothing is signed yet.\n"))


HANDLERS: Handlers = {ExportMarkdown: export_markdown}
PACKAGE_SECTION = _parts
