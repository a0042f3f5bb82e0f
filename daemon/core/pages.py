"""What a page is, and how one is drawn, live or for a file."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import perform
from aura.daemon.core.rendering import Language, render
from aura.daemon.core.wording import reword
from aura.schema.daemon import ExportHtml
from aura.schema.operations import Reply, Request

R = TypeVar("R", bound=Reply)


class Visit(NamedTuple):
    call: Call
    parameters: Mapping[str, str]
    language: Language
    # Set while an offline file is made. The call is then the agent's, and so sees nothing personal.
    export: ExportHtml | None = None

    async def perform(self, request: Request[R]) -> R:
        request.workspace = str(self.call.folder)
        return await perform(self.call.library, self.call.author, request)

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
    """A template, which is given what `load` returns, `visit` and `can_sign`."""

    template: str
    title: str  # A phrase to translate.
    load: Load
    order: int | None = None  # Its place in the navigation: Now is 10 and Archive 90.
    under: str = ""  # For a page that is not in the navigation, the one to show as current.
    assets: tuple[str, ...] = ()  # Styles and scripts, by their paths in templates/.
    # The parameters of each copy that goes into the offline file.
    offline: Callable[[Visit], Awaitable[list[dict[str, str]]]] | None = None
    wide: bool = False
    person_only: bool = False  # Its operations refuse others, so their navigation leaves it out.

    @property
    def name(self) -> str:
        return PurePosixPath(self.template).stem


class Slot(NamedTuple):
    """A part of the live frame: among the header's `tools`, the `banners`, or the `status` line."""

    place: Literal["tools", "banners", "status"]
    template: str
    load: Load
    assets: tuple[str, ...] = ()
    person_only: bool = False


class Endpoint(NamedTuple):
    """A route for a page's scripts. The server checks the caller and the workspace first."""

    path: str
    respond: Callable[[Visit, HttpRequest], Awaitable[Response]]
    method: Literal["GET", "POST"] = "GET"
    person_only: bool = False


def page_url(origin: str, workspace: str | None, route: str = "", **query: str) -> str:
    """Return a page's address. Unless `query` adds one, it holds no credential."""
    path = "/" if "token" in query else "/review"
    query = {"workspace": workspace, **query} if workspace else query
    return f"{origin}{path}?{urlencode(query, safe='/')}{route and f'#/{route}'}"


async def draw(visit: Visit, template: str, context: dict[str, Any]) -> Markup:
    shared: dict[str, Any] = {"visit": visit, "can_sign": visit.call.is_person}
    shared["reworded"] = lambda message: reword(message, visit.language).message
    return await asyncio.to_thread(render, template, visit.language, **(shared | context))


async def draw_page(visit: Visit, page: Page) -> Markup:
    return await draw(visit, page.template, await page.load(visit))
