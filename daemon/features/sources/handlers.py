"""The source tools. Every passage that they return is first recorded as evidence."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.sources.page_copies import Copies, Copy
from aura.daemon.features.sources.parse_cache import (
    analysed,
    drop_parsed_pages,
    drop_parsed_pages_when_idle,
)
from aura.daemon.features.sources.registry import USER_FILE, Registry, load_registry
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.codec import draft
from aura.schema.errors import Refused
from aura.schema.events import origin_key
from aura.schema.extras import require_extra
from aura.schema.failures import Failure
from aura.schema.ledger import Forget
from aura.schema.settings import load_settings
from aura.schema.sources import (
    Evidence,
    Evidences,
    Fetched,
    FetchSource,
    ListSources,
    Passage,
    PassageRetrieved,
    PassageText,
    Routed,
    RouteQuestion,
    SearchSources,
    SearchSourcesBatch,
    Sources,
    SourceSettings,
)
from aura.schema.times import iso

if TYPE_CHECKING:
    from aura.daemon.features.sources.fetching import Fetcher
    from aura.daemon.features.sources.retrieval import Found

ENTITIES_PER_QUESTION_MAX = 4
BATCH_SECONDS_MAX = 35.0
# Hosts cut the middle out of a longer result, and the next page would then skip that part.
MODEL_PAGE_BYTES_MAX = 22_000

Via = Literal["registry", "web", "fetch"]


class _Quotation(NamedTuple):
    copy: Copy
    place: str  # The position in the page's copy, so that quoting it again gives the same id.
    body: PassageText


async def _registry(call: Call) -> Registry:
    return await asyncio.to_thread(load_registry, call.library.home.root / USER_FILE)


def _unknown(call: Call) -> str:
    return (
        "The question names no product that the registry knows, so there is no evidence. See "
        f"`aura source list`, or add the product to {call.library.home.root / USER_FILE}."
    )


async def route(call: Call, request: RouteQuestion) -> Routed:
    entities = (await _registry(call)).route(request.question)
    return Routed(entities=entities, note=None if entities else _unknown(call))


async def list_sources(call: Call, request: ListSources) -> Sources:
    registry, path = await _registry(call), call.library.home.root / USER_FILE
    return Sources(version=registry.version, path=str(path), entities=registry.entities)


async def _fetcher(call: Call) -> "Fetcher":
    require_extra("sources", "Reading web pages", "html_to_markdown", "lxml", "protego")
    await asyncio.to_thread(import_module, f"{__package__}.retrieval")  # This import is slow.
    from aura.daemon.features.sources.downloading import Downloader
    from aura.daemon.features.sources.fetching import Fetcher

    drop_parsed_pages_when_idle()
    allowed = load_settings(call.library.home, SourceSettings).allowed_hosts
    return Fetcher(Downloader(allowed), Copies((await call.ledger()).files.database))


async def _record(call: Call, quotations: Sequence[_Quotation], via: Via) -> list[str]:
    origins = [origin_key("passage", copy.name, place) for copy, place, _ in quotations]

    def decide(batch: Batch) -> list[str]:
        seqs = batch.origins(origins)
        earlier = batch.view.by_seq(seqs.values())
        ids = []
        for origin, (copy, _, body) in zip(origins, quotations, strict=True):
            sealed = draft(PassageRetrieved(copy.name, copy.fetched_ms, via), body, origin=origin)
            event = earlier.get(seqs.get(origin, 0))
            ids.append((event if event and event.body == sealed.body else batch.add(sealed)).id)
        return ids

    return await call.write(decide) if quotations else []


async def _passages(call: Call, found: Sequence["Found"], via: Via) -> list[Passage]:
    quotations = []
    for each in found:
        url = each.got.copy.final_url + (f"#{quote(each.cut.anchor)}" if each.cut.anchor else "")
        body = PassageText(url, each.title, " > ".join(each.cut.headings), each.cut.text)
        quotations.append(_Quotation(each.got.copy, str(each.number), body))
    ids = await _record(call, quotations, via)
    return [
        Passage(
            id,
            body.url,
            body.title,
            body.heading,
            body.text,
            round(each.score, 2),
            iso(copy.fetched_ms),
            each.got.stale,
        )
        for id, each, (copy, _, body) in zip(ids, found, quotations, strict=True)
    ]


def _note(evidence: Evidence, via: Via) -> str | None:
    failed = [attempt.error.message for attempt in evidence.attempts if attempt.error]
    notes = [f"Not every page could be read. {failed[0]}"] if failed else []
    if not evidence.passages:
        notes.insert(0, "No passage fits the question. Use the documentation's own words.")
    elif via == "web":
        notes.insert(0, "These come from a web search, and may not be official.")
    if skipped := evidence.entities[ENTITIES_PER_QUESTION_MAX:]:
        notes.append(f"Ask about {', '.join(skipped)} in another question.")
    return " ".join(notes) or None


async def search(call: Call, request: SearchSources) -> Evidence:
    registry = await _registry(call)
    entities = registry.route(request.question) or registry.on_site(request.site)
    evidence = Evidence(question=request.question, entities=entities, mode="none")
    searxng = load_settings(call.library.home, SourceSettings).searxng
    if not entities and not searxng:
        evidence.note = _unknown(call)
        return evidence
    fetcher = await _fetcher(call)
    from aura.daemon.features.sources.retrieval import Retrieval, interleaved

    retrieval = Retrieval(fetcher, request, [n for id in entities for n in registry.names_of(id)])
    asked = [registry.entities[id] for id in entities[:ENTITIES_PER_QUESTION_MAX]]
    found = interleaved(await asyncio.gather(*map(retrieval.from_entity, asked)))
    via: Literal["registry", "web"] = "web" if searxng and not found else "registry"
    if via == "web":
        found = interleaved([await retrieval.from_web(searxng)])
    evidence.attempts = list(retrieval.attempts.values())
    failures = [attempt.error for attempt in evidence.attempts if attempt.error]
    if failures and not retrieval.pages_read:
        raise Refused("all_sources_failed", f"No page could be read. {failures[0].message}")
    evidence.passages = await _passages(call, found[: request.limit], via)
    evidence.mode, evidence.note = via if found else "none", _note(evidence, via)
    return evidence


async def search_batch(call: Call, request: SearchSourcesBatch) -> Evidences:
    registry, turns = await _registry(call), asyncio.Semaphore(request.concurrency)
    deadline = asyncio.get_running_loop().time() + BATCH_SECONDS_MAX

    async def answer(question: str) -> Evidence:
        one = SearchSources(
            question=question,
            limit=request.limit,
            max_sources=request.max_sources,
            site=request.site,
        )
        failed = Evidence(question=question, entities=registry.route(question), mode="error")
        try:
            async with asyncio.timeout_at(deadline), turns:
                return await search(call, one)
        except Refused as refusal:
            failed.error = Failure.of(refusal)
        except TimeoutError:
            message = f"The batch's {BATCH_SECONDS_MAX:.0f} s ran out. Ask this question again."
            failed.mode, failed.error = "timeout", Failure("batch_budget_exceeded", message)
        return failed

    return Evidences(results=await asyncio.gather(*map(answer, request.questions)))


def _page_end(markdown: str, request: FetchSource, *, for_model: bool) -> int:
    page = markdown[request.offset : request.offset + request.max_chars]
    if for_model:
        page = page.encode()[:MODEL_PAGE_BYTES_MAX].decode(errors="ignore")
    # Cut at a line's end, if there is one in the second half.
    if request.offset + len(page) < len(markdown):
        page = page[: page.rfind("\n", len(page) // 2) + 1 or None]
    return request.offset + len(page)


async def fetch(call: Call, request: FetchSource) -> Fetched:
    got = await (await _fetcher(call)).get(request.url, refresh=request.refresh)
    from aura.daemon.features.sources.markup import page_markdown

    copy = got.copy
    title, markdown = await analysed(copy, page_markdown)
    end = _page_end(markdown, request, for_model=call.author.channel in ("mcp", "plugin"))
    body = PassageText(copy.final_url, title, "", markdown[request.offset : end])
    quotations = [_Quotation(copy, f"{request.offset}-{end}", body)] if body.text.strip() else []
    return Fetched(
        id=next(iter(await _record(call, quotations, "fetch")), None),
        url=request.url,
        final_url=copy.final_url,
        content_type=copy.content_type,
        title=title,
        text=body.text,
        chars=len(markdown),
        next_offset=end if end < len(markdown) else None,
        fetched_at=iso(copy.fetched_ms),
        cached=got.cached,
        stale=got.stale,
    )


async def on_forget(call: Call, request: Forget) -> None:
    """Delete the cached pages that hold the text, including those that no event ever quoted."""
    drop_parsed_pages()
    files = call.library.links.files(call.root_of(request.scope))
    if files and (request.matching or request.all):
        await asyncio.to_thread(Copies(files.database).drop_holding, request.matching or "")


HANDLERS: Handlers = {
    RouteQuestion: route,
    ListSources: list_sources,
    SearchSources: search,
    SearchSourcesBatch: search_batch,
    FetchSource: fetch,
}
