"""Taste in the package that a conversation starts from."""

from aura.daemon.core.call import Call
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.features.taste.handlers import both_scopes
from aura.schema.package import Package
from aura.schema.taste import TasteView


def taste_text(taste: TasteView) -> str:
    extras = (("Example", taste.example), ("Avoid", taste.avoid))
    return "\n".join([taste.attitude, *(f"{name}: {text}" for name, text in extras if text)])


async def active_tastes(call: Call) -> list[TasteView]:
    return await both_scopes(call, "kind = 'taste' AND status = 'active'")


async def package_section(call: Call, request: Package) -> list[Part]:
    tastes = [
        Item(taste.wording, f"{bullet(taste_text(taste))} [{taste.scope}, id {taste.id}]")
        for taste in await active_tastes(call)
    ]
    heading = "Taste (soft preferences, not facts or rules)"
    return [Part(50, heading, tastes, "tastes", "`aura taste list`")]
