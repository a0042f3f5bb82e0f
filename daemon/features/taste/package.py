"""Taste in the package that a conversation starts from, and its changes afterwards."""

from aura.daemon.core.call import Call
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.core.updates import Change, Turn, Update
from aura.daemon.features.taste.handlers import LEDGER_OF, both_scopes
from aura.schema.package import Package
from aura.schema.taste import TasteProposed, TasteText, TasteView
from aura.schema.times import iso

TASTE_SHARE = 0.2
QUOTED_CHARS_MAX = 200


def taste_text(taste: TasteView) -> str:
    extras = (("Example", taste.example), ("Avoid", taste.avoid))
    return "\n".join([taste.attitude, *(f"{name}: {text}" for name, text in extras if text)])


async def active_tastes(call: Call) -> list[TasteView]:
    return await both_scopes(call, "kind = 'taste' AND status = 'active'")


async def package_section(call: Call, request: Package) -> list[Part]:
    tastes = [Item(each.wording, bullet(taste_text(each))) for each in await active_tastes(call)]
    heading = "Taste (soft preferences, not facts or rules)"
    return [Part(50, heading, tastes, "tastes", "`aura taste list`", share=TASTE_SHARE)]


async def update_section(call: Call, turn: Turn) -> Update:
    """Tell a running conversation of the taste that was adopted or given up since it last heard."""
    if turn.told.ms is None or turn.parent:
        return Update()
    held, since = turn.told.ids, iso(turn.told.ms)
    active = {taste.wording: taste for taste in await active_tastes(call)}
    changes = [
        Change(bullet(f"Taste, a soft preference: {taste_text(taste)}"), adds=id)
        for id, taste in active.items()
        if id not in held and taste.confirmed >= since
    ]
    for scope in LEDGER_OF.values():
        events = await call.read(lambda view: view.by_id(held - active.keys()), scope)
        for id, event in events.items():
            if isinstance(event.facts, TasteProposed):
                text = event.body_as(TasteText)
                said = text.attitude[:QUOTED_CHARS_MAX] if text else "(one that was erased)"
                changes.append(Change(bullet(f"No longer a taste: {said}"), withdraws=id))
    return Update(changes)
