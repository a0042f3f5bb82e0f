"""What a running conversation is told with a prompt, and a subagent when it starts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from aura.daemon.core import told
from aura.daemon.core.call import Call
from aura.daemon.core.package import Item, names_within, require_sound_ledgers, size_of
from aura.schema.events import conversation_id, conversation_of
from aura.schema.package import PINNED_BYTES_MAX, PackageHanded
from aura.schema.sessions import CONTEXT_MARK

RELEVANT_ITEMS_MAX = 5
RELEVANT_BYTES_MAX = 2000
CHANGES_BYTES_MAX = PINNED_BYTES_MAX + 800
NAMES_BYTES_MAX = 400

_CHANGES = "Aura: what is signed has changed."
_PINNED = "Aura: a person signed these, and they hold for your work too."
_RELEVANT = "Aura: signed memory that may bear on this."


class Turn(NamedTuple):
    """One prompt of a conversation, or the start of a subagent."""

    conversation: str
    parent: str | None  # The conversation that started this one as a subagent.
    prompt: str
    told: told.Told
    is_start: bool


class Change(NamedTuple):
    markdown: str | None  # None if the change is only to be counted.
    name: str = ""  # What to call it if there is no room for it.
    adds: str | None = None
    withdraws: str | None = None


class Update(NamedTuple):
    changes: Sequence[Change] = ()
    relevant: Sequence[Item] = ()  # Best first.
    hint: str = ""  # One line that asks something of the agent, and tells no memory.


UpdateSection = Callable[[Call, Turn], Awaitable[Update]]


def _changes(heading: str, changes: Sequence[Change], room: int) -> tuple[list[str], list[Change]]:
    """Return the lines and the changes that they tell in full. The others are counted."""
    room -= size_of(heading) + NAMES_BYTES_MAX + 100
    lines, taken, rest = [], [], []
    # What takes something back goes first, since acting on that would do most harm.
    for change in sorted(changes, key=lambda change: not change.withdraws):
        if change.markdown and size_of(change.markdown) < room:
            taken.append(change)
            lines.append(change.markdown)
            room -= size_of(change.markdown) + 1
        else:
            rest.append(change.name)
    if rest:
        names = names_within(rest, NAMES_BYTES_MAX)
        lines.append(f"{len(rest)} more (aura_state){names and ': '}{names}.")
    return [heading, *lines] if lines else [], taken


def _relevant(items: Sequence[Item], room: int) -> tuple[list[str], list[str]]:
    whole = room = room - size_of(f"{_RELEVANT}\n{CONTEXT_MARK}\n")
    lines: list[str] = []
    ids: list[str] = []
    for item in items:
        line = item.markdown
        if size_of(line) >= whole:
            line = f"- **{item.name}** is too long to repeat here. Read it with aura_state."
        if size_of(line) < room and len(ids) < RELEVANT_ITEMS_MAX:
            lines.append(line)
            ids.append(item.id)
            room -= size_of(line) + 1
    return [_RELEVANT, *lines] if lines else [], ids


async def update_for(
    call: Call, session: str, parent: str | None, prompt: str, room: int, *, is_start: bool
) -> str:
    """Return the text for a prompt or for a subagent's start, and record it."""
    if room < RELEVANT_BYTES_MAX // 2:
        return ""  # Nothing is recorded, so the next prompt brings the changes.
    await require_sound_ledgers(call)
    agent, conversation = call.as_agent(), conversation_id(session)
    as_of, held = await agent.read(lambda view: (view.last_seq(), told.told_to(view, conversation)))
    if is_start:
        held = told.Told(frozenset(), None, None, ())
    turn = Turn(conversation, conversation_of(parent), prompt, held, is_start)
    sections = call.library.app.all(lambda feature: feature.updates)
    updates = await asyncio.gather(*(section(agent, turn) for section in sections))
    changes = [change for update in updates for change in update.changes]
    heading = _PINNED if held.seq is None else _CHANGES
    lines, taken = _changes(heading, changes, min(room, CHANGES_BYTES_MAX))
    added = [change.adds for change in taken if change.adds]
    items = [item for update in updates for item in update.relevant if item.id not in added]
    room -= size_of("\n".join(lines)) + 1
    more, relevant = _relevant(items, min(room, RELEVANT_BYTES_MAX))
    room -= size_of("\n".join([*more, CONTEXT_MARK])) + 2
    hints = [update.hint for update in updates if update.hint and size_of(update.hint) < room][:1]
    if not (lines or more):
        return "".join(hints)
    text = "\n".join([*lines, *more, *hints])
    facts = PackageHanded(
        (*added, *relevant),
        size_of(text),
        len(changes) - len(taken),
        "subagent" if is_start else "prompt",
        as_of,
        tuple(relevant),
        tuple(change.withdraws for change in taken if change.withdraws),
    )
    await told.record(call, session, facts)
    return text
