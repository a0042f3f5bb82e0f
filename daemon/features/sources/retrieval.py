"""Answering one question: choosing pages, reading them and picking their best passages."""

import asyncio
import time
from collections.abc import Callable, Iterable
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

from msgspec import DecodeError, Struct, json

from aura.daemon.features.sources.addresses import authority
from aura.daemon.features.sources.downloading import checked_url, port_of
from aura.daemon.features.sources.fetching import Fetcher, Got
from aura.daemon.features.sources.links import links_in
from aura.daemon.features.sources.page_copies import Copy
from aura.daemon.features.sources.parse_cache import analysed
from aura.daemon.features.sources.passages import Cut, cut
from aura.daemon.features.sources.ranking import (
    Leads,
    LinkIndex,
    PageIndex,
    best_pages,
    best_passages,
    path_words,
)
from aura.daemon.features.sources.registry import is_on
from aura.daemon.features.sources.robots import require_permission
from aura.daemon.features.sources.terms import Query, query_of, terms_of
from aura.schema.errors import Refused
from aura.schema.failures import Failure
from aura.schema.sources import Attempt, Entity, SearchSources

SITEMAPS_MAX = 5
LEAD_SHARE_MIN = 0.4

T = TypeVar("T")


class Found(NamedTuple):
    got: Got
    title: str
    number: int  # Its place in the page.
    cut: Cut
    score: float


class _Result(Struct):
    url: str = ""


class _Results(Struct):
    results: list[_Result]


def _page_index(copy: Copy) -> PageIndex:
    return PageIndex(*cut(copy))


def _link_index(copy: Copy) -> tuple[LinkIndex, list[str]]:
    pages, sitemaps = links_in(copy)
    return LinkIndex(pages), sitemaps


def interleaved(rankings: Iterable[list[Found]]) -> list[Found]:
    """Take each ranking's best in turn, and no text twice."""
    found: dict[str, Found] = {}
    for each in filter(None, chain.from_iterable(zip_longest(*rankings))):
        found.setdefault(each.cut.text, each)
    return list(found.values())


def _overlap(query: Query, text: str) -> float:
    return sum(query.weights.get(term, 0) for term in set(terms_of(text)))


class Retrieval:
    def __init__(self, fetcher: Fetcher, request: SearchSources, names: Iterable[str]) -> None:
        self._fetcher = fetcher
        self._request = request
        # If the question is only a product's name, search for that name.
        self._query = query_of(request.question, names)
        if not self._query.weights:
            self._query = query_of(request.question)
        self.attempts: dict[str, Attempt] = {}
        self.pages_read = 0

    async def _read_one(self, url: str, analyse: Callable[[Copy], T]) -> tuple[Got, T] | None:
        started, read, failure = time.monotonic(), None, None
        try:
            await require_permission(self._fetcher.downloader, url)
            got = await self._fetcher.get(url)
            read = got, await analysed(got.copy, analyse)
        except Refused as refusal:
            failure = Failure.of(refusal)
        ms = round((time.monotonic() - started) * 1000)
        cached = bool(read and read[0].cached)
        self.attempts.setdefault(url, Attempt(url, bool(read), ms, cached, failure))
        return read

    async def _read(self, urls: Iterable[str], analyse: Callable[[Copy], T]) -> list[tuple[Got, T]]:
        failed = {url for url, attempt in self.attempts.items() if not attempt.ok}
        wanted = [url for url in dict.fromkeys(urls) if url not in failed]
        return list(
            filter(None, await asyncio.gather(*(self._read_one(u, analyse) for u in wanted)))
        )

    def _on_site(self, urls: Iterable[str]) -> list[str]:
        return [url for url in urls if is_on(url, self._request.site)]

    async def _discovered(self, urls: Iterable[str]) -> Leads:
        read = [each for _, each in await self._read(self._on_site(urls), _link_index)]
        sitemaps = [url for _, listed in read for url in listed]
        sitemaps.sort(key=lambda url: -_overlap(self._query, path_words(url)))
        read += [each for _, each in await self._read(sitemaps[:SITEMAPS_MAX], _link_index)]
        return await asyncio.to_thread(best_pages, [index for index, _ in read], self._query)

    async def _passages(self, urls: Iterable[str], leads: Leads) -> list[Found]:
        chosen = list(dict.fromkeys(urls))[: self._request.max_sources]
        pages = await self._read(chosen, _page_index)
        self.pages_read += len(pages)
        indexes = {got.copy.url: index for got, index in pages}
        ranked = await asyncio.to_thread(best_passages, indexes, self._query, leads)
        return [
            Found(got, index.title, number, index.cuts[number], score)
            for score, page, number in ranked
            for got, index in [pages[page]]
        ]

    async def from_entity(self, entity: Entity) -> list[Found]:
        """Read the registered pages that cover the question, and those that an index suggests."""
        covers = {each.url: _overlap(self._query, " ".join(each.covers)) for each in entity.sources}
        ranked = self._on_site(sorted(covers, key=lambda url: -covers[url]))
        leads = await self._discovered(entity.indexes or ranked[: self._request.max_sources])
        found = [url for url, share in leads.pages.items() if share >= LEAD_SHARE_MIN]
        covering = [url for url in ranked if covers[url]]
        # Pages that served as the index are already here, and so cost nothing to read.
        rest = [] if entity.indexes and found else ranked
        in_turn = filter(None, chain.from_iterable(zip_longest(covering, found, rest)))
        return await self._passages(in_turn, leads)

    async def from_web(self, searxng: str) -> list[Found]:
        """Ask SearXNG only for pages, since its own snippets are not verbatim."""
        request = self._request
        words = f"site:{request.site} {request.question}" if request.site else request.question
        base = checked_url(searxng.rstrip("/").removesuffix("/search") + "/search")
        downloader = self._fetcher.downloader.also_allowing(authority(base.host, port_of(base)))
        try:
            answer = await downloader.get(base.copy_merge_params({"q": words, "format": "json"}))
            results = json.decode(answer.text, type=_Results).results
        except (Refused, DecodeError, RecursionError) as error:
            failure = Failure(
                "searxng_failed",
                f"SearXNG gave no results: {str(error).rstrip('.')}. Check `aura config "
                "sources.searxng`, and that the instance lists json under search.formats.",
            )
            self.attempts[str(base)] = Attempt(str(base), False, 0, error=failure)
            return []
        self.attempts[str(base)] = Attempt(str(base), True, 0)
        urls = self._on_site(result.url for result in results)
        return await self._passages(urls, Leads({}, {}))
