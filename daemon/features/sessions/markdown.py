"""A replay as Markdown. Recorded text is fenced or escaped, so it cannot pass as structure."""

from collections.abc import Iterator

from msgspec import json

from aura.daemon.features.sessions.folding import Item, Turn, duration, one_line
from aura.daemon.features.sessions.replay import Replay
from aura.daemon.features.sessions.session import Session
from aura.daemon.features.sessions.summaries import summarise
from aura.schema.fences import fenced
from aura.schema.markdown import escaped
from aura.schema.times import iso

_HEADINGS = {"prompt": "Prompt", "reply": "Reply", "other": "Error"}


def _inline(text: str) -> str:
    return escaped(one_line(text, 400))


def as_markdown(replay: Replay) -> str:
    blocks = [block for session, turns in replay.sessions for block in _session(session, turns)]
    if errors := [found for found in replay.findings if found.severity == "error"]:
        blocks.insert(
            1, f"**The log is damaged, first on line {errors[0].line}. Parts may be missing.**"
        )
    return "\n\n".join(blocks) + "\n"


def _session(session: Session, turns: list[Turn]) -> Iterator[str]:
    yield f"# {'Subagent: ' if session.parent else ''}{_inline(session.title or session.name)}"
    facts = [
        session.host,
        _inline(session.model),
        iso(session.first_ms) if session.first_ms else "",
    ]
    facts.append(f"tool calls: {session.calls:,}, failed: {session.failures:,}")
    facts.append(f"tokens in: {session.tokens_in:,}, out: {session.tokens_out:,}")
    yield " · ".join(filter(None, facts))
    for number, turn in enumerate(turns, 1):
        is_withdrawn = turn.prompt and turn.prompt.facts.withdrawn
        yield f"## Turn {number}{' (withdrawn)' if is_withdrawn else ''}"
        yield from _turn(turn)


def _turn(turn: Turn) -> Iterator[str]:
    steps = {step.id: step for step in turn.steps}
    spoken = {item.id for item in (turn.prompt, *turn.answers) if item}
    for item in turn.items:
        if step := steps.get(item.id):
            summary = summarise(step, ["en"])["en"]
            yield f"### {_inline(summary.title)}\n\n{_inline(summary.text)}"
        if item.facts.kind == "tool_call":
            yield from _call(item)
        elif item.id in spoken:
            occasion = item.body.label if item.facts.kind == "prompt" else ""
            yield f"### {_HEADINGS[item.facts.kind]}{occasion and f' ({_inline(occasion)})'}"
            yield fenced(item.body.content() or item.body.label, "markdown")
        else:
            name = f"{item.facts.kind.capitalize()} {item.body.label}".strip()
            yield f"**{_inline(name)}**\n\n{fenced(item.body.content())}"
        for attachment in item.last.body.attachments:
            yield f"Attachment: {_inline(str(attachment))}"
        if images := len(item.last.body.images):
            yield f"Images, which only the HTML replay shows: {images}"


def _call(call: Item) -> Iterator[str]:
    outcome = f"failed ({call.reason})" if call.outcome == "failed" else call.outcome
    took = f", {duration(call.duration_ms)}" if call.results else ""
    yield f"**{_inline(call.body.tool)}**: {_inline(outcome)}{took}"
    arguments = call.body.arguments
    if type(arguments) is str:
        yield fenced(arguments)
    else:
        yield fenced(json.format(json.encode(arguments)).decode(), "json")
    for result in call.results:
        if text := result.body.content():
            yield fenced(text)
        if result.body.diff:
            yield fenced(result.body.diff.rstrip(), "diff")
