"""The page that erases a text or stored secrets everywhere, and the banner that leads to it."""

from typing import Any

from aura.daemon.core.pages import Page, Slot, Visit
from aura.schema.ledger import FindSecrets


async def _secrets(visit: Visit) -> dict[str, Any]:
    return {"secrets": sum((await visit.perform(FindSecrets())).found.values())}


PAGES = (
    Page(
        "erasing/erase.html",
        "Erase",
        _secrets,
        under="archive",
        assets=("erasing/erase.js", "erasing/erase.css"),
    ),
)
SLOTS = (Slot("banners", "erasing/stored_secrets.html", _secrets, person_only=True),)
