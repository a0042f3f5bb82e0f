"""What a page is, and how one is drawn, live or for a file."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

from markupsafe import Markup

from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import Dispatcher
from aura.daemon.core.rendering import Language, render
from aura.schema.catalog import gather
from aura.schema.daemon import ExportHtml
from aura.schema.operations import Reply, Request

R = TypeVar("R", bound=Reply)


class Visit(NamedTuple):
    call: Call
    dispatcher: Dispatcher
    parameters: Mapping[str, str]
    language: Language
    # Set while an offline file is made. The call is then the agent's, and so sees nothing personal.
    export: ExportHtml | None = None

    async def perform(self, request: Request[R]) -> R:
        request.workspace = str(self.call.folder)
        return await self.dispatcher.perform(self.call.author, request)

    def time(self, name: str) -> str:
        """Return a typed time as the browser's zone reads it, or else as it was typed."""
        return (self.parameters.get(f"{name}.zoned") or self.parameters.get(name, "")).strip()

    def number(self, name: str) -> int:
        text = self.parameters.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 16 else 0


Load = Callable[[Visit], Awaitable[dict[str, Any]]]


async def just_once(visit: Visit) -> list[dict[str, str]]:
    return [{}]


class Page(NamedTuple):
    """`templates/pages/<name>.html`, given what `load` returns, `visit` and `can_sign`."""

    name: str
    title: str  # A phrase to translate.
    load: Load
    order: int | None = None  # Its place in the navigation: Now is 10 and Archive 90.
    under: str = ""  # For a page that is not in the navigation, the one to show as current.
    assets: tuple[str, ...] = ()  # Files in templates/static.
    # The parameters of each copy that goes into the offline file.
    offline: Callable[[Visit], Awaitable[list[dict[str, str]]]] | None = None
    wide: bool = False


class Slot(NamedTuple):
    """A part of the live frame: among the header's `tools`, the `banners`, or the `status` line."""

    place: Literal["tools", "banners", "status"]
    template: str
    load: Load
    assets: tuple[str, ...] = ()
    person_only: bool = False


@cache
def pages() -> dict[str, Page]:
    found = [page for each in gather("aura.daemon.server.views", "PAGES") for page in each]
    return {page.name: page for page in sorted(found, key=lambda page: page.order or 1000)}


def slots() -> list[Slot]:
    return [slot for each in gather("aura.daemon.server.views", "SLOTS") for slot in each]


async def draw(visit: Visit, template: str, context: dict[str, Any]) -> Markup:
    shared = {"visit": visit, "can_sign": visit.call.is_person}
    return await asyncio.to_thread(render, template, visit.language, **(shared | context))


async def draw_page(visit: Visit, page: Page) -> Markup:
    return await draw(visit, f"pages/{page.name}.html", await page.load(visit))
