"""Assembles the package: the signed memory that fits in the bytes a host passes to its model."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from aura.daemon.core import inbox, told
from aura.daemon.core.call import Call, Handlers
from aura.daemon.ledger.replica import Rebuilding
from aura.daemon.ledger.writer import refusal_for
from aura.schema.package import Occasion, Package, Packaged, PackageHanded
from aura.schema.sessions import PACKAGE_HEADING

# Below this budget the standing text is cut to its shortest, to leave room for memory.
TERSE_BELOW_BYTES = 1200
# After each part has had its share, this much of the rest is kept for the keys that are left out.
NAMES_SHARE = 0.1

_GUIDANCE = (
    "Propose a memory (aura_remember, or `aura remember`) when a lasting decision, constraint or "
    "correction is settled (layer high), or before you stop with work unfinished (layer mid).\n"
    "Quote the prompt or tool output that shows it, and reuse a key to update it. A person signs "
    "it before it counts."
)
_TERSE_GUIDANCE = "Propose decisions: aura_remember.\nA person signs them."
_REPLACES = "This replaces the package that Aura gave earlier in this conversation.\n"
_NAMES = " Some keys: "


class Item(NamedTuple):
    id: str  # The event that it comes from. Empty for a notice, which quotes none.
    markdown: str
    name: str = ""  # The key by which an agent can ask for it.


class Part(NamedTuple):
    # Lower goes first: pins are 5, decisions 10, progress 20, taste 50 and evidence 90.
    priority: int
    heading: str
    items: Sequence[Item]
    # What the items are and how to fetch them, for the count of those left out.
    noun: str
    fetch: str
    # How many more there are that were never candidates for this package.
    beyond: int = 0
    # The fraction of the room that it gets before the parts above it take the rest.
    share: float = 0
    names_beyond: Sequence[str] = ()


class AlreadyRead(NamedTuple):
    ids: tuple[str, ...] = ()  # The items that the host has word for word.
    # What to tell it instead: a notice, and the items of which it has an older wording.
    parts: Sequence[Part] = ()


# What one feature adds to the package.
PackageSection = Callable[[Call, Package], Awaitable[list[Part]]]


def bullet(text: str) -> str:
    """Make one list item, whose further lines cannot pass for another item or a heading."""
    return "- " + "\n      ".join(line for line in text.splitlines() if line.strip())


def size_of(text: str) -> int:
    return len(text.encode())


def names_within(names: Iterable[str], room: int) -> str:
    taken = []
    for name in filter(None, names):
        if (room := room - size_of(name) - 2) < 0:
            break
        taken.append(name)
    return ", ".join(taken)


def _footer(left_out: Sequence[tuple[Part, int]], names: str, awaiting: int, terse: bool) -> str:
    missing = [(part, count) for part, count in left_out if count]
    lines = []
    if missing and terse:
        lines.append(f"{sum(count for _, count in missing)} left out: aura_state.")
    elif missing:
        counts = "; ".join(f"{count} {part.noun} ({part.fetch})" for part, count in missing)
        lines.append(f"Left out: {counts}.{names and _NAMES}{names}")
    if awaiting:
        note = "" if terse else " and not to be relied on"
        lines.append(f"Awaiting signing{note}: {awaiting} (aura_inbox).")
    return "".join(f"\n{line}" for line in lines) + "\n" * bool(lines)


class _Filling:
    """The items of each part that have been given room."""

    def __init__(self, parts: Sequence[Part], room: int) -> None:
        self.parts, self.room = parts, room
        self.taken: list[set[int]] = [set() for _ in parts]

    def take(self, place: int, most: float, most_for_one: float = 0) -> None:
        """Take a part's items in order, skipping each that would bring it above `most` bytes."""
        part, taken = self.parts[place], self.taken[place]
        for number, item in enumerate(part.items):
            heading = "" if taken else f"\n## {part.heading}\n"
            size = size_of(f"{heading}{item.markdown}\n")
            allowed = most if taken else max(most, most_for_one)
            if number not in taken and size <= min(allowed, self.room):
                taken.add(number)
                most, self.room = most - size, self.room - size

    def items(self, *, are_taken: bool) -> list[list[Item]]:
        return [
            [item for number, item in enumerate(part.items) if (number in taken) == are_taken]
            for part, taken in zip(self.parts, self.taken, strict=True)
        ]


def _fill(parts: Sequence[Part], room: int, names_share: float) -> _Filling:
    """Give each part its share, or one long item, and the rest of the room by priority."""
    filling = _Filling(parts, room)
    for place, part in enumerate(parts):
        if part.share:
            filling.take(place, part.share * filling.room, min(2 * part.share, 1) * filling.room)
    kept = names_share * filling.room
    for place in range(len(parts)):
        filling.take(place, filling.room - kept)
    return filling


def assemble(
    parts: Sequence[Part], awaiting: int, budget: int, empty: str, *, replaces: bool = False
) -> Packaged:
    """Take whole items while they fit, then count the rest and name as many as room allows."""
    terse = budget < TERSE_BELOW_BYTES
    head = f"{PACKAGE_HEADING}\n{_REPLACES * replaces}{_TERSE_GUIDANCE if terse else _GUIDANCE}\n"
    if not any(part.beyond or any(item.id for item in part.items) for part in parts):
        head += "\nEmpty: nothing is signed.\n" if terse else f"\n{empty}\n"
    room = budget - size_of(head)
    # The first try assumes that everything fits. The second keeps room for the longest footer.
    least = [(part, part.beyond) for part in parts]
    filling = _fill(parts, room - size_of(_footer(least, "", awaiting, terse)), 0)
    if any(filling.items(are_taken=False)):
        most = [(part, len(part.items) + part.beyond) for part in parts]
        room -= size_of(_footer(most, "", awaiting, terse))
        filling = _fill(parts, room, 0 if terse else NAMES_SHARE)
    taken = list(zip(parts, filling.items(are_taken=True), strict=True))
    skipped = list(zip(parts, filling.items(are_taken=False), strict=True))
    body = "".join(
        f"\n## {part.heading}\n" + "".join(f"{item.markdown}\n" for item in items)
        for part, items in taken
        if items
    )
    left_out = [(part, len(items) + part.beyond) for part, items in skipped]
    names = (n for part, items in skipped for n in (*(i.name for i in items), *part.names_beyond))
    spare = budget - size_of(head + body + _footer(left_out, "", awaiting, terse) + _NAMES)
    return Packaged(
        markdown=head + body + _footer(left_out, names_within(names, spare), awaiting, terse),
        items=[item.id for _, items in taken for item in items if item.id],
        left_out=sum(count for _, count in left_out),
        awaiting=awaiting,
    )


async def _parts_of(section: PackageSection, call: Call, request: Package) -> list[Part]:
    """Return the parts of one feature, or a note that they are missing during a long rebuild."""
    try:
        return await section(call, request)
    except Rebuilding as refusal:
        if not refusal.is_large:
            raise
        noun = f"section, since the {refusal.projection} index is being rebuilt"
        return [Part(100, "", [], noun, "`aura daemon status`", beyond=1)]


async def require_sound_ledgers(call: Call) -> None:
    """Tell an agent nothing from a ledger with a fault: it may differ from what was signed."""
    for scope in ("workspace", "user"):
        ledger = await call.library.find(call.root_of(scope))
        if ledger and ledger.fault:
            raise refusal_for(ledger.fault)


async def package_for(
    call: Call, request: Package, occasion: Occasion | None, read: Sequence[AlreadyRead] = ()
) -> Packaged:
    """Assemble a package and, unless there is no occasion, record that it was handed over."""
    await require_sound_ledgers(call)
    agent = call.as_agent()
    as_of = await agent.read(lambda view: view.last_seq())
    held, instead = [id for r in read for id in r.ids], [part for r in read for part in r.parts]
    skipped = {*held, *(item.id for part in instead for item in part.items if item.id)}
    request = replace(request, without=sorted(skipped))
    sections = call.library.app.all(lambda feature: feature.package)
    # In turn, since threads that pass the GIL back and forth for each row take half as long again.
    found = [await _parts_of(section, agent, request) for section in sections]
    parts = instead + [
        part._replace(items=[item for item in part.items if item.id not in skipped])
        for each in found
        for part in each
    ]
    empty = f"This workspace's {'memory' if as_of else 'ledger'} is empty: nothing is signed yet."
    waiting = await inbox.counts(agent, signed=False)
    packaged = assemble(
        sorted(parts, key=lambda part: part.priority),
        sum(waiting.values()),
        request.budget,
        "Nothing else is signed." if held else empty,
        replaces=occasion == "resume",
    )
    packaged.items += held  # So that no prompt repeats them, and their changes are told.
    if occasion:
        items, size = tuple(packaged.items), size_of(packaged.markdown)
        facts = PackageHanded(items, size, packaged.left_out, occasion, as_of)
        await told.record(call, request.session, facts, request.task)
    return packaged


async def package(call: Call, request: Package) -> Packaged:
    is_handed = request.session or call.author.channel in ("mcp", "hook", "plugin")
    return await package_for(call, request, "asked" if is_handed else None)


HANDLERS: Handlers = {Package: package}
