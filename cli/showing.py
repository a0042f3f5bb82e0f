"""Showing a person what a signature covers, and tying the request to what was shown."""

from contextlib import suppress

from aura.cli import describing
from aura.cli.invocation import Invocation
from aura.cli.walk import everything
from aura.schema.errors import Refused
from aura.schema.memory import Version, Why
from aura.schema.review import Review
from aura.schema.taste import ListTaste


def _memory_named(aura: Invocation, request: Review) -> Version | None:
    """Return the one version of a memory that a review's id or key means."""
    versions: list[Version] = []
    with suppress(Refused):
        versions = [v for each in aura.call(Why(key=request.id)).histories for v in each.versions]
    named = request.id.strip().lower()
    waiting = [v for v in versions if v.memory.status in ("pending", "deferred")]
    holding = [v for v in versions if v.memory.status in ("current", "expired", "upcoming")]
    found = (
        [v for v in versions if named in (v.memory.id, v.memory.id[-8:])]
        or (holding if request.action in ("retire", "confirm") else waiting or holding)
        or sorted(versions, key=lambda v: v.memory.proposed)[-1:]
    )
    if len(found) > 1:
        ids = ", ".join(v.memory.id for v in found)
        raise Refused("ambiguous_key", f"The key {request.id!r} could mean {ids}. Use one id.")
    if found and request.action == "undo" and found[0].memory.status == "edited":
        id = found[0].memory.id  # What is undone is the edit, which is another version.
        return next((v for v in holding if v.origin and v.origin.id == id), found[0])
    return next(iter(found), None)


def show(aura: Invocation, request: Review) -> None:
    """Show what a review is about, and make it fail if that changes before it is sent."""
    if version := _memory_named(aura, request):
        request.id, request.version = version.memory.id, version.memory.version
    named = request.id.strip().casefold()
    items = [i for i in everything(aura) if named in (i.id, i.id[-8:], i.title.casefold())]
    if len(items) == 1 and request.action in items[0].actions:
        request.id, request.version = items[0].id, items[0].version
        aura.tell(describing.awaiting(items[0], full=True))
    elif version:
        memory = version.memory
        aura.tell(
            f"Memory {memory.id}  {memory.key} ({memory.status})\n{describing.memory(memory)}"
        )
        for each in version.restores if request.action == "undo" else ():
            aura.tell(describing.field(f"This brings back {each.title!r}", each.text))
    else:
        listed = aura.call(ListTaste(retired=True))
        for taste in (*listed.tastes, *listed.cards):
            if named in (taste.id, taste.id[-8:]):
                aura.tell(describing.taste(taste))
                if request.action == "undo" and taste.restores:
                    before = taste.restores
                    aura.tell(describing.field(f"This brings back ({before.title})", before.text))
