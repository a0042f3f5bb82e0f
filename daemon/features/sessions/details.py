"""What opens under a turn's rows, as JSON. A page draws it only when it is asked for."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, json

from aura.daemon.features.sessions.folding import Item, Step, Turn, duration
from aura.daemon.features.sessions.summaries import Language, Summary, summarise
from aura.schema.sessions import Cut, Image

# Not SVG, which can hold scripts and links.
_SHOWN_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class _Entry(Struct, omit_defaults=True, gc=False):
    ids: list[str]  # Its own, then its results'.
    time: int
    text: str
    brief: str = ""
    label: str = ""
    number: int = 0
    arguments: Any = None
    outcome: str = ""
    exit: int | None = None
    reason: str = ""
    took: str = ""
    diff: str = ""
    images: list[str] = []
    cut: Cut | None = None
    child: str | None = None
    echo: bool = False
    erased: bool = False


class _Step(Struct, gc=False):
    id: str
    summaries: dict[str, Summary]
    words: list[_Entry]
    calls: list[tuple[str, str, str]]  # The id, tool and outcome of each.


def image_url(image: Image) -> str:
    """Return a data URL, or nothing for an image that was not kept or cannot be shown safely."""
    if image.media_type not in _SHOWN_TYPES or not image.data:
        return ""
    return f"data:{image.media_type};base64,{b64encode(image.data).decode()}"


def _entry(item: Item) -> _Entry:
    last = item.last
    entry = _Entry([item.id], item.time_ms, "", echo=item.facts.echo, erased=last.is_erased)
    if item.facts.kind == "tool_call":
        entry.ids += [result.id for result in item.results]
        entry.text = "\n\n".join([result.body.content() for result in item.results])
        entry.number, entry.arguments = item.number, item.body.arguments
        entry.outcome, entry.exit = item.outcome, last.facts.exit_code
        entry.reason = item.reason if last.facts.failed else ""
        entry.took = duration(item.duration_ms) if item.results else ""
        entry.child = next((r.facts.child for r in item.results if r.facts.child), None)
    else:
        entry.text, entry.label = item.body.content(), item.body.label or item.facts.kind
    if item.facts.kind not in ("reply", "reasoning"):
        entry.brief = item.brief
    entry.diff, entry.cut = last.body.diff, last.body.cut
    if last.body.attachments:
        entry.text = "\n".join([entry.text, *map(str, last.body.attachments)]).strip()
    if last.body.images:
        entry.images = [image_url(image) for image in last.body.images]
    return entry


def _step(step: Step, answers: set[str], languages: Sequence[Language]) -> _Step:
    return _Step(
        step.id,
        summarise(step, languages),
        [_entry(item) for item in step.words if item.id not in answers],
        [(call.id, call.body.tool, call.outcome) for call in step.calls],
    )


def matches(turn: Turn, text: str) -> list[Item]:
    """Return the entries whose words, arguments, output or diff hold a lower-case text."""

    def holds(item: Item) -> bool:
        bodies = (each.body for each in (item, *item.results))
        return any(text in f"{body.content()}\n{body.diff}".lower() for body in bodies)

    return list(filter(holds, turn.items))


def details_json(turn: Turn, languages: Sequence[Language]) -> bytes:
    """Return `{steps, rows}`, safe to place inside a `<script>` element."""
    answers = {item.id for item in turn.answers}
    details = {
        "steps": [_step(step, answers, languages) for step in turn.steps],
        "rows": [list(map(_entry, row.items)) for row in turn.rows.values()],
    }
    return json.encode(details).replace(b"<", rb"\u003c")
