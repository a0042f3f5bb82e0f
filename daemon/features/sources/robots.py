"""Keeps a search, which chooses pages by itself, out of those that a site closes to crawlers."""

import asyncio
import time

import httpx
from protego import Protego

from aura.daemon.core.recent import Recent
from aura.daemon.features.sources.downloading import AGENT, Downloader, Unreachable, checked_url
from aura.schema.errors import Refused

RULES_CHARS_MAX = 500 << 10  # As much as RFC 9309 asks a crawler to read.
FRESH_SECONDS = 600
SITES_MAX = 32

_known: Recent[httpx.URL, tuple[float, "asyncio.Task[Protego]"]] = Recent(SITES_MAX)


async def _rules(downloader: Downloader, url: httpx.URL) -> Protego:
    text = ""
    try:
        text = (await downloader.get(url, tries=1)).text
    except Refused as refusal:
        # Only the site's own answer shows that it has no rules. Otherwise ask again next time.
        if isinstance(refusal, Unreachable) or refusal.code == "private_address":
            _known.pop(url, None)
    return await asyncio.to_thread(Protego.parse, text[:RULES_CHARS_MAX])


async def require_permission(downloader: Downloader, written: str) -> None:
    page = checked_url(written)
    url, now = page.join("/robots.txt"), time.monotonic()
    if url not in _known or now - _known[url][0] > FRESH_SECONDS:
        _known[url] = (now, asyncio.create_task(_rules(downloader, url)))
    rules = await asyncio.shield(_known[url][1])
    if not await asyncio.to_thread(rules.can_fetch, str(page), AGENT):
        raise Refused(
            "robots_disallowed", f"{url} closes {page} to crawlers. Look for another source."
        )
