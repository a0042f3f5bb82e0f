"""Signed memory in the package that a conversation starts from."""

from collections.abc import Sequence
from pathlib import Path

from aura.daemon.core import repository, told
from aura.daemon.core.call import Call
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory import branches, dependencies, queries, relevance
from aura.daemon.features.memory.wording import as_told
from aura.daemon.ledger.view import View
from aura.schema.memory import MemoryView
from aura.schema.package import Package
from aura.schema.times import iso

# An item is rarely shorter than this, which limits how many can fit a budget.
ITEM_BYTES_MIN = 50
PROGRESS_SHARE = 0.25


def memory_text(memory: MemoryView) -> str:
    return as_told(memory, memory.valid_to, memory.flag.files if memory.flag else ())


def items_of(view: View, folder: Path, ids: Sequence[str]) -> list[Item]:
    """A package weighs hundreds, so only those that may be marked are described in full."""
    memories, items = queries.among(view, ids), []
    watching = dependencies.described(view, folder, [m for m in memories if m.watches_files])
    changed = {each.id: each.flag.files for each in watching if each.flag}
    for memory, _, text, _ in queries.worded(view, memories):
        ends = None if memory.valid_to_ms is None else iso(memory.valid_to_ms)
        items.append(
            Item(memory.id, bullet(as_told(text, ends, changed.get(memory.id, ()))), text.key)
        )
    return items


def _memory_parts(view: View, request: Package, call: Call) -> list[Part]:
    catalogue = relevance.catalogue_of(view, call.root)
    files = repository.branch_files(call.folder) if catalogue.by_path else []
    meanings = Meanings(call.library, view)
    ranked = [
        *relevance.bearing_on(catalogue, meanings, request.task, least=relevance.SCORE_MIN / 2),
        *relevance.by_standing(catalogue, told.uses(view), files),
    ]
    lapsed, pinned = queries.outside_their_dates(view), queries.pinned_ids(view)
    lapsed.update(request.without)
    elsewhere = set(queries.of_other_branches(view, branches.names_of(call.folder))) - lapsed
    groups: dict[str, list[str]] = {"pinned": [], "high": [], "mid": [], "away": []}
    for id in dict.fromkeys(ranked):
        if id not in lapsed:
            layer = catalogue.entries[id].layer
            groups["away" if id in elsewhere else "pinned" if id in pinned else layer] += [id]

    def part(priority: int, heading: str, noun: str, group: str, share: float = 0) -> Part:
        ids = groups[group]
        most = len(ids) if group == "pinned" else max(100, request.budget // ITEM_BYTES_MIN)
        items, rest = items_of(view, call.folder, ids[:most]), ids[most:]
        names = [catalogue.entries[id].key for id in rest[:most]]
        return Part(priority, heading, items, noun, "aura_state", len(rest), share, names)

    return [
        part(5, "Pinned (signed)", "pinned memories", "pinned", 1),
        part(10, "Decisions (signed)", "decisions", "high"),
        part(20, "Progress and next steps (signed)", "progress notes", "mid", PROGRESS_SHARE),
        Part(21, "", [], "progress notes of other branches", "aura_state", len(groups["away"])),
    ]


async def package_section(call: Call, request: Package) -> list[Part]:
    return await call.read(lambda view: _memory_parts(view, request, call))
