"""Gets a page from a recent copy or from its site, and from an old copy when offline."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

import httpx

from aura.daemon.features.sources.downloading import TRIES_MAX, Downloader, Unreachable, checked_url
from aura.daemon.features.sources.page_copies import Copies, Copy
from aura.daemon.ledger.redact import mask
from aura.schema.times import now_ms

FRESH_MS = 10 * 60_000

_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class Got(NamedTuple):
    copy: Copy
    cached: bool = False
    stale: bool = False


_in_flight: dict[tuple[Path, str], "asyncio.Task[Got]"] = {}


class Fetcher:
    def __init__(self, downloader: Downloader, copies: Copies) -> None:
        self.downloader = downloader
        self._copies = copies

    async def get(self, written: str, *, refresh: bool = False) -> Got:
        """Callers who want one page at the same time share one download."""
        url = checked_url(written)
        if refresh:
            return await self._get(url, refresh)
        key = (self._copies.folder, str(url))

        def done(task: "asyncio.Task[Got]") -> None:
            del _in_flight[key]
            # Every caller may have stopped waiting for the result.
            _ = task.cancelled() or task.exception()

        if key not in _in_flight:
            _in_flight[key] = asyncio.create_task(self._get(url, refresh))
            _in_flight[key].add_done_callback(done)
        return await asyncio.shield(_in_flight[key])

    async def _get(self, url: httpx.URL, refresh: bool) -> Got:
        kept = await asyncio.to_thread(self._copies.find, str(url))
        if kept and not refresh and 0 <= now_ms() - kept.fetched_ms < FRESH_MS:
            return Got(kept, cached=True)
        try:
            got = await self.downloader.get(
                url, kept.conditions if kept else {}, 1 if kept else TRIES_MAX
            )
            if kept and got.status == 304 and got.url != kept.final_url:
                got = await self.downloader.get(url)  # The 304 reply was about a different page.
        except Unreachable:
            if kept:
                return Got(kept, cached=True, stale=True)
            raise
        text = await asyncio.to_thread(mask, got.text)
        if kept and (got.status == 304 or (got.url, text) == (kept.final_url, kept.text)):
            copy = kept
        else:
            copy = Copy(os.urandom(8).hex(), str(url), got.url, got.content_type, text, 0, {})
        copy.fetched_ms = now_ms()
        for header, condition in _VALIDATORS.items():
            if (value := got.headers.get(header)) and value.isascii():
                copy.conditions[condition] = value
        is_secret = any(mask(each) != each for each in (copy.url, copy.final_url))
        if is_secret or "no-store" in got.headers.get("cache-control", "").lower():
            await asyncio.to_thread(self._copies.drop, copy.url)
        else:
            await asyncio.to_thread(self._copies.keep, copy)
        return Got(copy, cached=got.status == 304)
