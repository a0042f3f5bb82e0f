"""Assembles the package: the signed memory that fits in the bytes a host passes to its model."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from aura.daemon.core import inbox
from aura.daemon.core.call import Call, Handlers
from aura.daemon.ledger.replica import Rebuilding
from aura.daemon.ledger.writer import refusal_for
from aura.schema.errors import Refused
from aura.schema.events import conversation_of
from aura.schema.package import Package, Packaged, PackageHanded, PackageTask
from aura.schema.sessions import PACKAGE_HEADING

# Below this budget the standing text is cut to its shortest, to leave room for memory.
TERSE_BELOW_BYTES = 1200

_GUIDANCE = (
    "Propose a memory (aura_remember, or `aura remember`) when a lasting decision, constraint or "
    "correction is settled (layer high), or before you stop with work unfinished (layer mid).\n"
    "Quote the prompt or tool output that shows it, and reuse a key to update it. A person signs "
    "it before it counts."
)
_TERSE_GUIDANCE = "Propose decisions: aura_remember.\nA person signs them."


class Item(NamedTuple):
    id: str  # The event that it comes from.
    markdown: str


class Part(NamedTuple):
    # Lower goes first: decisions are 10, progress 20, taste 50 and evidence 90.
    priority: int
    heading: str
    items: Sequence[Item]
    # What the items are and how to fetch them, for the count of those left out.
    noun: str
    fetch: str
    # How many more there are that were never candidates for this package.
    beyond: int = 0


# What one feature adds to the package.
PackageSection = Callable[[Call, Package], Awaitable[list[Part]]]


def bullet(text: str) -> str:
    """Make one list item, whose further lines cannot pass for another item or a heading."""
    return "- " + "\n      ".join(line for line in text.splitlines() if line.strip())


def _size(text: str) -> int:
    return len(text.encode())


def _footer(left_out: Sequence[tuple[Part, int]], awaiting: int, terse: bool) -> str:
    missing = [(part, count) for part, count in left_out if count]
    lines = []
    if missing and terse:
        lines.append(f"{sum(count for _, count in missing)} left out: aura_state.")
    elif missing:
        counts = "; ".join(f"{count} {part.noun} ({part.fetch})" for part, count in missing)
        lines.append(f"Left out: {counts}.")
    if awaiting:
        note = "" if terse else " and not to be relied on"
        lines.append(f"Awaiting signing{note}: {awaiting} (aura_inbox).")
    return "".join(f"\n{line}" for line in lines) + "\n" * bool(lines)


def assemble(parts: Sequence[Part], awaiting: int, budget: int, empty: str) -> Packaged:
    """Take whole items in order of priority while they fit, and count the rest."""
    terse = budget < TERSE_BELOW_BYTES
    head = f"{PACKAGE_HEADING}\n{_TERSE_GUIDANCE if terse else _GUIDANCE}\n"
    if not any(part.items or part.beyond for part in parts):
        head += "\nEmpty: nothing is signed.\n" if terse else f"\n{empty}\n"
    everything = [(part, len(part.items) + part.beyond) for part in parts]
    # The first pass assumes that everything fits. The second keeps room for the longest footer.
    for expected in ([(part, part.beyond) for part in parts], everything):
        room = budget - _size(head) - _size(_footer(expected, awaiting, terse))
        body, ids, left_out = _fill(parts, room)
        markdown = head + body + _footer(left_out, awaiting, terse)
        if _size(markdown) <= budget:
            break
    return Packaged(
        markdown=markdown,
        items=ids,
        left_out=sum(count for _, count in left_out),
        awaiting=awaiting,
    )


def _fill(parts: Sequence[Part], room: int) -> tuple[str, list[str], list[tuple[Part, int]]]:
    pieces, ids, left_out = [], [], []
    for part in parts:
        heading, skipped = f"\n## {part.heading}\n", part.beyond
        for item in part.items:
            piece = f"{heading}{item.markdown}\n"
            if _size(piece) > room:
                skipped += 1
                continue
            pieces.append(piece)
            ids.append(item.id)
            heading, room = "", room - _size(piece)
        left_out.append((part, skipped))
    return "".join(pieces), ids, left_out


async def _parts_of(section: PackageSection, call: Call, request: Package) -> list[Part]:
    """Return the parts of one feature, or a note that they are missing during a long rebuild."""
    try:
        return await section(call, request)
    except Rebuilding as refusal:
        if not refusal.is_large:
            raise
        noun = f"section, since the {refusal.projection} index is being rebuilt"
        return [Part(100, "", [], noun, "`aura daemon status`", beyond=1)]


async def package(call: Call, request: Package) -> Packaged:
    for scope in ("workspace", "user"):
        ledger = await call.library.find(call.root_of(scope))
        if ledger and ledger.fault:  # The ledger's content may differ from what was signed.
            raise refusal_for(ledger.fault)
    # The package is for an agent, whoever asks for it.
    agent = Call(call.library, call.author._replace(actor="agent"), str(call.folder))
    sections = call.library.app.all(lambda feature: feature.package)
    found = await asyncio.gather(*(_parts_of(section, agent, request) for section in sections))
    parts = [part for each in found for part in each]
    waiting = await inbox.counts(agent, signed=False)
    has_events = await agent.read(lambda view: view.last_seq())
    packaged = assemble(
        sorted(parts, key=lambda part: part.priority),
        sum(waiting.values()),
        request.budget,
        f"This workspace's {'memory' if has_events else 'ledger'} is empty: nothing is signed yet.",
    )
    if request.session or call.author.channel in ("mcp", "hook", "plugin"):
        with suppress(Refused):  # A full disk must not keep memory from a conversation.
            await _record(call, request, packaged)
    return packaged


async def _record(call: Call, request: Package, packaged: Packaged) -> None:
    facts = PackageHanded(tuple(packaged.items), _size(packaged.markdown), packaged.left_out)
    conversation = conversation_of(request.session)
    await call.write(
        lambda batch: batch.append(facts, PackageTask(request.task), conversation=conversation),
        repeated=lambda first: first,
    )


HANDLERS: Handlers = {Package: package}
