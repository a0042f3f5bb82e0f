"""Summaries by the configured model, made only for what a person is looking at."""

import asyncio
import time
from functools import partial
from pathlib import Path

from blake3 import blake3
from msgspec import json

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.recent import Recent
from aura.daemon.features.sessions import summary_cache
from aura.daemon.features.sessions.folding import Item, Step
from aura.daemon.features.sessions.queries import step_at
from aura.daemon.features.sessions.summaries import Summary, summarise_thinking
from aura.daemon.features.sessions.summary_limits import Allowance, Thinking
from aura.daemon.features.sessions.summary_model import ask, clipped, material_of, size_of
from aura.daemon.hosts.records import Record
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.operations import Reply
from aura.schema.settings import load_settings
from aura.schema.summaries import ForwardReasoning, StepSummary, SummariseStep, SummarySettings

PROMPT_VERSION = 2
THINKING_SECONDS_MAX = 60  # After this long without an update, the host is assumed to have gone.
THINKERS_MAX = 64

_allowance = Allowance()
_running: dict[str, asyncio.Task[Summary]] = {}
_thinking: Recent[tuple[Path, str], Thinking] = Recent(THINKERS_MAX)


def _key(settings: SummarySettings, material: Record, language: str) -> str:
    model = settings.url, settings.model, settings.max_chars, settings.max_output_tokens
    return blake3(json.encode([PROMPT_VERSION, model, language, material])).hexdigest()


async def _generated(settings: SummarySettings, material: Record, language: str) -> Summary:
    """Return the model's summary. Identical requests share one call to the model."""
    key = _key(settings, material, language)
    if key not in _running:
        if not _allowance.take(time.monotonic(), len(_running)):
            raise Refused("too_many_summaries", "The model is busy. Try again in a few seconds.")
        _running[key] = asyncio.create_task(ask(settings, material, language))
        _running[key].add_done_callback(lambda _: _running.pop(key))
    return await asyncio.shield(_running[key])


def _sources(step: Step, prompt: Item | None) -> list[str]:
    items = [*step.words, *step.calls, *(r for call in step.calls for r in call.results)]
    return [item.id for item in (*items, prompt) if item and not item.is_erased]


async def _of_step(call: Call, id: str, settings: SummarySettings, language: str) -> StepSummary:
    def read(view: View) -> tuple[Record, list[str], Summary | None]:
        step, prompt = step_at(view, id)
        material = material_of(step, prompt.body.text if prompt else "", settings)
        known = summary_cache.cached(view, _key(settings, material, language))
        return material, _sources(step, prompt), known

    material, sources, known = await call.read(read)
    if size_of(material) < settings.min_input_chars:
        return StepSummary()
    summary = known or await _generated(settings, material, language)
    if not known:
        key, size = _key(settings, material, language), settings.cache_size
        keep = partial(summary_cache.keep, key=key, sources=sources, summary=summary, size=size)
        if not await call.write(keep):
            return StepSummary()
    return StepSummary(
        title=summary.title, summary=summary.text, model=settings.model, cached=bool(known)
    )


async def _of_thinking(
    thinking: Thinking | None, settings: SummarySettings, language: str
) -> StepSummary:
    now = time.monotonic()
    if thinking is None or now - thinking.heard_at > THINKING_SECONDS_MAX:
        return StepSummary()
    if settings.is_configured and thinking.take_turn(now):
        material = {"reasoning": clipped(thinking.text, settings.max_input_chars), "live": True}
        thinking.summary = await _generated(settings, material, language)
    title, text = thinking.summary or summarise_thinking(thinking.text, language)
    return StepSummary(title=title, summary=text, model=settings.model if thinking.summary else "")


async def summarise_step(call: Call, request: SummariseStep) -> StepSummary:
    settings = load_settings(call.library.home, SummarySettings)
    language = settings.language or request.language
    if request.conversation:
        thinking = _thinking.get((call.root, request.conversation))
        return await _of_thinking(thinking, settings, language)
    if not settings.is_configured:
        raise Refused("no_summary_model", "Set `summaries.url` and `summaries.model` first.")
    return await _of_step(call, request.id or "", settings, language)


async def forward_reasoning(call: Call, request: ForwardReasoning) -> Reply:
    key = call.root, conversation_id(request.session)
    thinking = _thinking.pop(key, None) or Thinking()
    if not request.done:
        thinking.hear(await asyncio.to_thread(mask, request.text), time.monotonic())
        _thinking[key] = thinking
    return Reply()


HANDLERS: Handlers = {SummariseStep: summarise_step, ForwardReasoning: forward_reasoning}
